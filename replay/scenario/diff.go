package scenario

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Difference is a setting on which scenarios disagree.
type Difference struct {
	Name   string   // a knob, slo or classes
	Values []string // one for each scenario; "" is unset or off
}

// Diff lists the settings that are not the same in all the scenarios.
func Diff(scenarios ...*Scenario) []Difference {
	var diffs []Difference
	add := func(name string, get func(*Scenario) string) bool {
		values := make([]string, len(scenarios))
		for i, s := range scenarios {
			values[i] = get(s)
		}
		differs := slices.ContainsFunc(values, func(v string) bool { return v != values[0] })
		if differs {
			diffs = append(diffs, Difference{Name: name, Values: values})
		}
		return differs
	}
	for _, k := range Knobs() {
		field, isSource := k.value.(sourceValue)
		if !add(k.Name, k.Get) && isSource {
			// Files of one name can hold different things.
			add(k.Name, func(s *Scenario) string {
				return fmt.Sprintf("%s (%.4x)", field(s).Name, sha256.Sum256([]byte(field(s).Data)))
			})
		}
	}
	add(keySLO, func(s *Scenario) string { return join(s.SLOs, " ") })
	add(keyClasses, func(s *Scenario) string { return join(s.Classes, "; ") })
	return diffs
}

// String gives the class's name and the settings it has.
func (c Class) String() string {
	words := []string{c.Name}
	for _, key := range ClassKeys() {
		if text := c.Get(key); text != "" {
			words = append(words, key+"="+text)
		}
	}
	return strings.Join(words, " ")
}

func join[T fmt.Stringer](values []T, separator string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.String()
	}
	return strings.Join(texts, separator)
}
