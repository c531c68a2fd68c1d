package workbench

import (
	"errors"
	"slices"

	"tailroom/replay/scenario"
)

// Same reports whether two scenarios agree in every knob, SLO and class.
func Same(a, b scenario.Scenario) bool { return len(scenario.Diff(&a, &b)) == 0 }

func (w *Workbench) setKnobs(s scenario.Scenario) {
	w.knobs = s.Clone()
	w.setup, w.problem = scenario.Resolve(w.knobs)
}

// Scenario is a copy of the knobs as the user gave them.
func (w *Workbench) Scenario() scenario.Scenario { return w.knobs.Clone() }

// Setup is the knobs with their defaults, or nil when they contradict one another.
func (w *Workbench) Setup() *scenario.Setup { return w.setup }

// Problem is why the knobs cannot be replayed, or nil. A *scenario.Error names those at fault.
func (w *Workbench) Problem() error { return w.problem }

// Blames reports whether the Problem is first of all with a knob, "slo" or "classes".
func (w *Workbench) Blames(name string) bool { return Blames(w.problem, name) }

// Blames is the workbench's, for any problem.
func Blames(problem error, name string) bool {
	var refusal *scenario.Error
	return errors.As(problem, &refusal) && slices.Index(refusal.Knobs, name) == 0
}

// SetScenario replaces the knobs, as one step of undo, and replays.
func (w *Workbench) SetScenario(s scenario.Scenario) { w.setScenario(s, false) }

// setScenario changes the knobs. With again, the change joins the last one, if that was of the knobs too.
func (w *Workbench) setScenario(s scenario.Scenario, again bool) {
	w.history.isOpen = w.history.isOpen && again
	if Same(s, w.knobs) {
		return
	}
	if !w.history.isOpen {
		w.record()
	}
	w.history.isOpen = true
	w.setKnobs(s)
	w.replay()
	w.Announce(ScenarioChanged)
}

// Edit changes a copy of the knobs, and takes it unless change fails.
func (w *Workbench) Edit(change func(*scenario.Scenario) error) error {
	s := w.Scenario()
	if err := change(&s); err != nil {
		return err
	}
	w.SetScenario(s)
	return nil
}

// SetKnob sets one knob from text; "" unsets it. The error is for text that the
// knob cannot take. A value that only contradicts other knobs is taken, and becomes the Problem.
func (w *Workbench) SetKnob(name, text string) error { return w.DragKnob(name, text, false) }

// DragKnob is SetKnob for a slider: with again, one undo takes back this change and the last.
func (w *Workbench) DragKnob(name, text string, again bool) error {
	s := w.Scenario()
	if err := SetKnobIn(&s, name, text); err != nil {
		return err
	}
	w.setScenario(s, again)
	return nil
}
