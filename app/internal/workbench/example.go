package workbench

import (
	"strings"

	"tailroom/app/internal/input"
	"tailroom/replay/fromlog"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// example says that the knobs came with a sample or a lesson. They were chosen
// to make a point, so neither they nor experiments on them suit the user's traffic.
type example struct {
	knobs  scenario.Scenario // as it brought them
	own    scenario.Scenario // the user's, from before
	origin *fromlog.Import   // the workbench's, from before
}

// exampleFor is the example that a trace and its knobs are, or nil for the user's own.
func (w *Workbench) exampleFor(tr *trace.Trace, knobs scenario.Scenario) *example {
	if tr == nil || tr != w.lentTo && !strings.HasPrefix(tr.Source, sample.Prefix) {
		return nil
	}
	if brought, err := input.SampleKnobs(tr.Source); err == nil && tr != w.lentTo {
		knobs = brought
	}
	return &example{knobs: knobs, own: w.KnobsForNewTraffic(), origin: w.Origin}
}

// OnExample reports whether the knobs came with a sample or a lesson.
func (w *Workbench) OnExample() bool { return w.example != nil }

// KnobsForNewTraffic are the present knobs, unless those are an example's. Then they are
// the user's earlier ones, with any deployment that the user has chosen or pasted since.
func (w *Workbench) KnobsForNewTraffic() scenario.Scenario {
	e := w.example
	if e == nil {
		return w.Scenario()
	}
	s, pasted := e.own.Clone(), scenario.Scenario{}
	if w.Origin != nil && w.Origin != e.origin {
		if filled, _, err := w.Origin.Replace(s); err == nil {
			s = filled
		}
		pasted, _, _ = w.Origin.Replace(scenario.Scenario{}) // if that fails, only what was chosen is carried
	}
	for _, k := range scenario.Knobs() {
		isChosen := k.Group == scenario.GroupDeployment && k.Get(&w.knobs) != k.Get(&e.knobs)
		if isChosen || k.Get(&pasted) != "" {
			_ = k.Copy(&s, &w.knobs) // the knob has taken this value before
		}
	}
	return s
}
