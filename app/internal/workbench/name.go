package workbench

import (
	"cmp"
	"path/filepath"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/replay/scenario"
)

// SuggestedName is a name to save the run under: what sets it apart from the pinned run, from a sample's
// knobs or from the defaults, and then its trace's name, since a narrow place loses the end.
func (w *Workbench) SuggestedName() string {
	const maxKnobs = 3
	var usual scenario.Scenario
	switch {
	case w.pinned.Run != nil && !Same(w.pinned.Run.Setup.Given, w.knobs):
		usual = w.pinned.Run.Setup.Given
	case w.example != nil:
		usual = w.example.knobs
	}
	var name string
	if tr := w.traffic.trace; tr != nil {
		name = tr.Name
	} else if w.current.Run != nil {
		name = w.current.Run.Trace.Name
	}
	var words []string
	for _, d := range scenario.Diff(&usual, &w.knobs) {
		if k, err := scenario.Lookup(d.Name); err == nil && len(words) < maxKnobs {
			value := filepath.Base(cmp.Or(d.Values[1], "default"))
			words = append(words, strings.ToLower(k.Label)+" "+text.Shorten(text.Line(value), 24))
		}
	}
	return strings.Join(append(words, text.Shorten(text.Line(name), 40)), ", ")
}
