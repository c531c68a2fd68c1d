package workbench

import (
	"cmp"
	"strings"

	"tailroom/app/internal/input"
	"tailroom/app/internal/lesson"
	"tailroom/replay/fromlog"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// example says that the knobs came with a sample or a lesson. They were chosen to make a
// point, so neither they nor experiments on them suit the user's traffic. Steps of the history share one.
type example struct {
	knobs scenario.Scenario // as it brought them
	own   scenario.Scenario // the user's
	lent  *step             // the workbench before it was borrowed; nil for a sample
}

// exampleFor is the example that some traffic and its knobs are, or nil for the user's own.
// A part of a sample, and the trace of a stored run, which may be nil, are known only by their names.
func (w *Workbench) exampleFor(tr *trace.Trace, name string, knobs scenario.Scenario) *example {
	e := &example{knobs: knobs, own: w.KnobsForNewTraffic()}
	switch {
	case tr != nil && tr == w.borrowedFor:
		e.lent = cmp.Or(w.lent(), new(w.snapshot()))
	case tr != nil && input.IsSample([]string{tr.Source}):
		if brought, err := input.SampleKnobs(tr.Source); err == nil {
			e.knobs = brought
		}
	case !strings.HasPrefix(name, sample.Prefix) && !strings.HasPrefix(name, lesson.TracePrefix):
		return nil
	}
	return e
}

// OnExample reports whether the traffic is a sample's or a lesson's, with experiments on its knobs.
func (w *Workbench) OnExample() bool { return w.example != nil }

// KnobsForNewTraffic are the present knobs, unless those are an example's. Then they are
// the user's earlier ones, with any deployment that the user has chosen or pasted since.
func (w *Workbench) KnobsForNewTraffic() scenario.Scenario {
	e := w.example
	if e == nil {
		return w.Scenario()
	}
	if e.lent != nil { // a lesson's exercise may be to turn such knobs
		return e.own.Clone()
	}
	return WithChoices(e.own, &w.knobs, func(k *scenario.Knob) bool {
		return k.Group == scenario.GroupDeployment && !IsOfThePool(k) && k.Get(&w.knobs) != k.Get(&e.knobs)
	})
}

// IsOfThePool reports whether a knob describes one server's KV pool, and so does not carry over to another.
func IsOfThePool(k *scenario.Knob) bool {
	return k.Name == "num_gpu_blocks_override" || k.Name == "kv_groups"
}

// SetOwnScenario is SetScenario for knobs that owe nothing to the present ones, such as a file's.
// They stay for new traffic, even if a sample is open.
func (w *Workbench) SetOwnScenario(s scenario.Scenario) { w.setOwn(s, s) }

// SetDeployment is SetScenario for knobs that were filled in from a command, file or log, which may be nil.
// What it changes stays for new traffic, even if a sample is open.
func (w *Workbench) SetDeployment(s scenario.Scenario, origin *fromlog.Import) {
	own, pasted := w.KnobsForNewTraffic(), scenario.Scenario{}
	if origin != nil && origin != w.Origin {
		if filled, _, err := origin.Replace(own); err == nil {
			own = filled
		}
		pasted, _, _ = origin.Replace(scenario.Scenario{}) // if that fails, only what changes is carried
	}
	w.setOwn(s, WithChoices(own, &s, func(k *scenario.Knob) bool {
		return k.Get(&s) != k.Get(&w.knobs) || k.Get(&pasted) != ""
	}))
	w.Origin = origin
}

// setOwn changes the knobs, and says which stay for new traffic if the present is an example.
func (w *Workbench) setOwn(s, own scenario.Scenario) {
	w.SetScenario(s)
	if w.example != nil {
		w.example = &example{knobs: w.example.knobs, own: own.Clone(), lent: w.example.lent}
	}
}

// Borrow is called before a screen opens a trace of its own, such as a lesson's.
// While that trace is there, it is the user's earlier work that is remembered.
func (w *Workbench) Borrow(tr *trace.Trace) { w.borrowedFor = tr }

func (w *Workbench) lent() *step {
	if w.example == nil {
		return nil
	}
	return w.example.lent
}

// GiveBack puts a borrowed workbench back as it was, as one step of undo.
func (w *Workbench) GiveBack() {
	lent := w.lent()
	if lent == nil || lent.traffic.trace == nil && lent.run.Run == nil || w.refuseWhileLive() {
		return
	}
	w.record()
	w.goTo(*lent)
}
