package searches

import (
	"cmp"
	"slices"

	"tailroom/app/internal/text"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Inputs are all that the answer of a search in the window depends on.
type Inputs struct {
	Trace    *trace.Trace
	Digest   string // of Trace, if it is known
	Scenario scenario.Scenario
	Fields   []Field // of the screen's own form, always in one order
}

// Field is one control of a form, with its value in words.
type Field struct{ Label, Value string }

// Changed names what differs between the inputs of a search and the present ones, as in "Budget (1024 to 2048)".
// Answers are the scenarios that the user took from that search. To have applied one changes nothing.
func (then Inputs) Changed(now Inputs, answers ...scenario.Scenario) (changes []string) {
	if now.Trace != then.Trace && (now.Digest == "" || now.Digest != then.Digest) {
		changes = append(changes, "the trace")
	}
	differences := scenario.Diff(&then.Scenario, &now.Scenario)
	for _, answer := range answers {
		if others := scenario.Diff(&answer, &now.Scenario); len(others) < len(differences) {
			differences = others
		}
	}
	for _, d := range differences {
		changes = append(changes, knobChange(d))
	}
	for i, field := range now.Fields {
		if before := then.Fields[i]; field != before {
			changes = append(changes, fromTo(field.Label, before.Value, field.Value, "none"))
		}
	}
	return slices.Compact(changes)
}

func knobChange(d scenario.Difference) string {
	k, err := scenario.Lookup(d.Name)
	switch {
	case err == nil:
		return fromTo(k.Label, d.Values[0], d.Values[1], "default")
	case d.Name == "slo":
		return "the SLOs"
	}
	return "the " + d.Name
}

func fromTo(label, before, after, unset string) string {
	const longest = 28
	short := func(value string) string { return text.Shorten(text.Line(cmp.Or(value, unset)), longest) }
	return label + aside(short(before)+" to "+short(after))
}
