package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tailroom/internal/userfile"
	"tailroom/internal/usertext"
)

// ApplyFile sets the knobs that a YAML or JSON file names, and leaves the rest.
// Paths in it are relative to the file. On an error, an *Error, s is unchanged.
func (s *Scenario) ApplyFile(path string) error {
	data, err := userfile.ReadSmall(path)
	if err != nil {
		return refuse("", "scenario: %v", err)
	}
	return s.Apply(path, filepath.Dir(path), data)
}

// Apply is ApplyFile for text in memory. Errors begin with name, and paths are relative to dir.
func (s *Scenario) Apply(name, dir string, data []byte) error {
	return s.apply(&fileReader{name: name, dir: dir, opensFiles: true}, data)
}

// UnmarshalJSON reads what MarshalJSON wrote. It opens no file, and takes
// models, GPUs and profiles as they are, so a stored scenario always opens.
func (s *Scenario) UnmarshalJSON(data []byte) error {
	*s = Scenario{}
	return s.apply(&fileReader{name: "scenario"}, data)
}

func (s *Scenario) apply(r *fileReader, data []byte) error {
	root, err := parseDocument(data)
	if err != nil {
		return refuse("", "%s: %s", r.name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if root == nil {
		return nil
	}
	r.into = s.Clone()
	if err := r.eachKey(root, r.key); err != nil {
		return err
	}
	*s = r.into
	return nil
}

// parseDocument returns nil for an empty document.
func parseDocument(data []byte) (*yaml.Node, error) {
	data = usertext.Bytes(data)
	if json.Valid(data) {
		return jsonNode(data)
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil || len(doc.Content) == 0 {
		return nil, err
	}
	return doc.Content[0], nil
}

type fileReader struct {
	name, dir  string
	opensFiles bool
	into       Scenario
}

// at puts the file and line in front of an error.
func (r *fileReader) at(n *yaml.Node, err error) error {
	located := &Error{Message: fmt.Sprintf("%s:%d: %v", r.name, n.Line, err)}
	if cause := (*Error)(nil); errors.As(err, &cause) {
		if strings.HasPrefix(cause.Message, r.name+":") {
			return cause
		}
		located.Knobs = cause.Knobs
	}
	return located
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (r *fileReader) eachKey(n *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if n = unalias(n); n.Kind != yaml.MappingNode {
		return r.at(n, errors.New("expected keys with values, such as max_num_seqs: 256"))
	}
	var seen []string
	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		if slices.Contains(seen, keyOf(key.Value)) {
			return r.at(key, fmt.Errorf("%q is given twice", key.Value))
		}
		seen = append(seen, keyOf(key.Value))
		if err := visit(key.Value, unalias(n.Content[i+1])); err != nil {
			return r.at(key, err)
		}
	}
	return nil
}

func scalar(key string, n *yaml.Node) (string, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", refuse(keyOf(key), "%s takes a single value", key)
	case n.Tag == "!!null":
		return "", nil
	}
	return n.Value, nil
}

// items returns a list's items, or a lone value as a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case n.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{n}
}

func (r *fileReader) key(key string, n *yaml.Node) error {
	switch key {
	case keySLO:
		return r.slos("", n)
	case keyClasses:
		return r.classes(n)
	}
	k, err := Lookup(key)
	if err != nil {
		return err
	}
	if field, ok := k.value.(sourceValue); ok {
		if err := r.source(k, field, n); err != nil {
			return refuse(k.Name, "%s: %v", k.Name, err)
		}
		return nil
	}
	values := []*yaml.Node{n}
	if k.Name == keyKVGroups {
		values = items(n)
	}
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i], err = scalar(key, unalias(value)); err != nil {
			return err
		}
	}
	return k.Set(&r.into, strings.Join(texts, ","))
}

// source reads a name, a path, or a file's name and content written in place.
func (r *fileReader) source(k *Knob, field sourceValue, n *yaml.Node) error {
	var inline inlineSource
	var err error
	if n.Kind != yaml.MappingNode {
		inline.Name, err = scalar(k.Name, n)
	} else if n.Decode(&inline) != nil || inline.Content == "" {
		err = errors.New("give a name, a path, or a file's name and content as two texts")
	}
	src := Source{Name: inline.Name, Data: inline.Content}
	switch {
	case err != nil:
		return err
	case !r.opensFiles:
		*field(&r.into) = src
		return nil
	case src.Data != "":
		return field.setData(k, &r.into, src)
	}
	return field.setIn(r.dir, k, &r.into, src.Name)
}

func (r *fileReader) slos(class string, n *yaml.Node) error {
	for _, item := range items(n) {
		text, err := scalar(keySLO, unalias(item))
		if err != nil {
			return r.at(item, err)
		}
		slo, err := ParseSLO(text)
		if err != nil {
			return r.at(item, err)
		}
		if class != "" && slo.Class != "" && slo.Class != class {
			return r.at(item, refuse(keySLO, "slo %q is listed under class %q", text, class))
		}
		if class != "" {
			slo.Class = class
		}
		r.into.AddSLO(slo)
	}
	return nil
}

func (r *fileReader) classes(n *yaml.Node) error {
	r.into.Classes = nil
	for _, item := range items(n) {
		var class Class
		// The name comes first, wherever it is written, since SLOs and errors carry it.
		if err := r.eachKey(item, func(key string, value *yaml.Node) (err error) {
			if key == "name" {
				class.Name, err = scalar(key, value)
			}
			return err
		}); err != nil {
			return err
		}
		if class.Name == "" {
			return r.at(item, refuse(keyClasses, "classes: every class needs a name"))
		}
		if err := r.eachKey(item, func(key string, value *yaml.Node) error { return r.classKey(&class, key, value) }); err != nil {
			return err
		}
		r.into.Classes = append(r.into.Classes, class)
	}
	return nil
}

func (r *fileReader) classKey(class *Class, key string, n *yaml.Node) error {
	switch key {
	case "name":
		return nil
	case keySLO:
		return r.slos(class.Name, n)
	}
	text, err := scalar(key, n)
	if err != nil {
		return err
	}
	return class.Set(key, text)
}
