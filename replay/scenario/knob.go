package scenario

import (
	"strings"

	"tailroom/internal/spelling"
)

// Kind is the type of a knob's value.
type Kind uint8

// The kinds of knob.
const (
	KindInt      Kind = iota
	KindFloat         // a share may also be written as a percentage
	KindDuration      // written 500ms or 2s; Min and Max are in seconds
	KindBool
	KindChoice // one of Choices
	KindText
	KindSource // one of Choices, or the path of a file
)

// Group is the heading under which a knob is listed.
type Group string

// The groups, in the order of the list.
const (
	GroupDeployment Group = "Deployment"
	GroupEngine     Group = "Engine"
	GroupPolicy     Group = "Policy"
	GroupTraffic    Group = "Traffic"
	GroupFleet      Group = "Fleet"
	GroupExecutor   Group = "Executor"
)

// RealFlags are a knob's flags in real engines. An empty one has none.
type RealFlags struct {
	VLLM, SGLang, TRTLLM, LlamaCpp string
}

// Knob declares one setting.
type Knob struct {
	Name     string // the scenario key; Flag gives the command line's spelling
	Group    Group
	Label    string // short, for a control
	Unit     string
	Default  string // in words; a Setup has the value that was used
	Help     string // one sentence
	Kind     Kind
	Min, Max float64
	Choices  func() []string
	Real     RealFlags

	value value
}

// value connects a knob to its field of a Scenario.
type value interface {
	// get returns text that set accepts, or "" for an unset knob.
	get(*Scenario) string
	// set unsets the knob when text is "".
	set(k *Knob, s *Scenario, text string) error
}

// Flag is the knob's name on the command line, without dashes in front.
func (k *Knob) Flag() string { return strings.ReplaceAll(k.Name, "_", "-") }

// Get returns the knob's value as text, or "" if it is unset. A knob for which
// 0 means off reads "" when off. A file is given by its name.
func (k *Knob) Get(s *Scenario) string { return k.value.get(s) }

// Set parses and checks text, and leaves s as it was on an error, which is an
// *Error. The empty text unsets the knob. A path is read at once.
func (k *Knob) Set(s *Scenario, text string) error {
	if err := k.value.set(k, s, strings.TrimSpace(text)); err != nil {
		return refuse(k.Name, "%s: %v", k.Name, err)
	}
	return nil
}

// Copy gives the knob in dst the value it has in src.
func (k *Knob) Copy(dst, src *Scenario) error {
	if field, ok := k.value.(sourceValue); ok {
		*field(dst) = *field(src)
		return nil
	}
	return k.Set(dst, k.Get(src))
}

// Lookup finds a knob by key or flag name. The error suggests the nearest one.
func Lookup(name string) (*Knob, error) {
	key := keyOf(name)
	names := []string{keySLO, keyClasses}
	for _, k := range Knobs() {
		if k.Name == key {
			return k, nil
		}
		names = append(names, k.Name)
	}
	return nil, refuse("", "unknown key %q; did you mean %s?", name, spelling.Nearest(key, names))
}

func keyOf(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Set sets a knob by name, as Knob.Set does.
func (s *Scenario) Set(name, text string) error {
	k, err := Lookup(name)
	if err != nil {
		return err
	}
	return k.Set(s, text)
}
