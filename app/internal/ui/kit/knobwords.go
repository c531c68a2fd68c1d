package kit

import (
	"path/filepath"
	"regexp"
	"strings"

	"tailroom/replay/scenario"
)

// KnobName is a knob's label with its flag, as in "Budget (--max-num-batched-tokens)".
func KnobName(knob *scenario.Knob) string { return knob.Label + " (--" + knob.Flag() + ")" }

// KnobHelp names a knob, and says what it does and what its default is.
func KnobHelp(knob *scenario.Knob) string {
	return KnobName(knob) + ": " + knob.Help + " Default: " + KnobText(knob, knob.Default) + "."
}

// plainChoices are the words for choices whose own names say little, by "key=value".
var plainChoices = map[string]string{
	"executor=model":             "simulator",
	"executor=fixed":             "fixed steps",
	"executor=cuda":              "this GPU",
	"executor=server":            "a server",
	"executor=local":             "your engine",
	"scheduling_policy=fcfs":     "first come",
	"kv_admission=chunk":         "first chunk",
	"kv_admission=prompt":        "whole prompt",
	"kv_admission=estimate":      "likely output",
	"kv_admission=max":           "most output",
	"kv_admission=ratio":         "SGLang's rule",
	"retraction_policy=length":   "least output",
	"retraction_policy=priority": "worst priority",
	"autoscale_metric=kv":        "KV in use",
}

// KnobText is a knob's value as a control shows it.
func KnobText(knob *scenario.Knob, value string) string {
	switch plain := plainChoices[knob.Name+"="+value]; {
	case plain != "":
		return plain
	case knob.Kind == scenario.KindBool && value == "true":
		return "on"
	case knob.Kind == scenario.KindBool && value == "false":
		return "off"
	case knob.Kind == scenario.KindSource && filepath.IsAbs(value):
		return filepath.Base(value)
	}
	return value
}

// mention matches a run of text that may be a key. Quotations, suggested spellings, paths, flags and
// assignments match whole, so that a key inside one is not found by itself.
var mention = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" +
	`|did you mean \w+|(?:--)?executor (?:model|fixed|cuda|server|local)\b|[\w./\\=~-]*[\w/=]`)

// KnobWords rewrites the knobs' keys in a message as the window's names for them, with the flag beside the first
// mention. A key that is an ordinary word, such as load, is rewritten only where it heads the message.
func KnobWords(message string) string {
	named := map[*scenario.Knob]bool{}
	name := func(knob *scenario.Knob) string {
		if named[knob] {
			return knob.Label
		}
		named[knob] = true
		return KnobName(knob)
	}
	head := ""
	if key, rest, found := strings.Cut(message, ": "); found && knobOfKey(key) != nil {
		head, message = name(knobOfKey(key))+": ", rest
	}
	return head + mention.ReplaceAllStringFunc(message, func(text string) string {
		key, value, _ := strings.Cut(text, " ")
		switch knob := knobOfKey(key); {
		case knob != nil && value != "":
			return "“" + knob.Label + " " + KnobText(knob, value) + "” (--" + text + ")"
		case knob != nil && strings.Contains(key, "_"):
			return name(knob)
		}
		return text
	})
}

// knobOfKey also finds a key that has got a capital by beginning a sentence.
func knobOfKey(key string) *scenario.Knob {
	for _, knob := range scenario.Knobs() {
		if strings.EqualFold(knob.Name, key) && (key == knob.Name || strings.Contains(key, "_")) {
			return knob
		}
	}
	return nil
}
