// Package sample offers the built-in traffic that a TRACE argument names as
// sample:NAME. A sample is one file in assets/samples, holding a recipe and the
// knobs that it is meant to be replayed with.
package sample

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"

	"tailroom/assets/samples"
	"tailroom/replay/generate"
	"tailroom/replay/trace"
)

const (
	// Prefix starts a TRACE argument that names a sample.
	Prefix = "sample:"
	// Default is the sample that the window opens on.
	Default = "starved-prompts"
)

// Sample is seeded traffic and a deployment that shows something about it.
type Sample struct {
	Name        string
	Title       string
	Description string // one line
	Recipe      *generate.Recipe
	Scenario    []byte // a scenario file in YAML; empty for the defaults
}

// Source returns the TRACE argument that names the sample.
func (s *Sample) Source() string { return Prefix + s.Name }

// Trace generates the sample's traffic.
func (s *Sample) Trace(ctx context.Context) (*trace.Trace, error) {
	t, err := s.Recipe.Generate(ctx, generate.Options{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Source(), err)
	}
	t.Name, t.Source = s.Source(), s.Source()
	return t, nil
}

// Names lists the samples: the default, then the rest in alphabetical order.
func Names() []string {
	names := []string{Default}
	files, _ := fs.Glob(samples.Files, "*.yaml") // fails only on a bad pattern
	for _, file := range files {
		if name := strings.TrimSuffix(file, ".yaml"); name != Default {
			names = append(names, name)
		}
	}
	return names
}

// All returns every sample, in the order of Names.
func All() ([]*Sample, error) {
	var all []*Sample
	for _, name := range Names() {
		s, err := Get(name)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// Get returns a sample by its name, with or without the Prefix.
func Get(name string) (*Sample, error) {
	name = strings.TrimPrefix(name, Prefix)
	data, err := samples.Files.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no sample %q; the samples are %s", name, strings.Join(Names(), ", "))
	}
	s, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s%s: %w", Prefix, name, err)
	}
	s.Name = name
	return s, nil
}

func parse(data []byte) (*Sample, error) {
	var file struct {
		Title       string
		Description string
		Recipe      *generate.Recipe
		Scenario    yaml.Node
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	if file.Title == "" || file.Description == "" || file.Recipe == nil {
		return nil, errors.New("a sample needs a title, a description and a recipe")
	}
	s := &Sample{Title: file.Title, Description: file.Description, Recipe: file.Recipe}
	if !file.Scenario.IsZero() {
		var err error
		if s.Scenario, err = yaml.Marshal(&file.Scenario); err != nil {
			return nil, err
		}
	}
	return s, s.Recipe.Check()
}
