package bench

import (
	"errors"
	"slices"

	"tailroom/replay/scenario"
)

// knobs is the scenario with its history.
type knobs struct {
	given      scenario.Scenario
	setup      *scenario.Setup // nil when given does not resolve
	problem    error
	undo, redo []scenario.Scenario
}

const mostUndo = 200

func (k *knobs) resolve() { k.setup, k.problem = scenario.Resolve(k.given) }

func same(a, b scenario.Scenario) bool { return len(scenario.Diff(&a, &b)) == 0 }

// set changes the scenario. With again, the change joins the last one in the history.
func (k *knobs) set(s scenario.Scenario, again bool) {
	if !again && !same(s, k.given) {
		k.undo, k.redo = append(k.undo[max(0, len(k.undo)+1-mostUndo):], k.given), nil
	}
	k.given = s.Clone()
	k.resolve()
}

// Scenario is a copy of the knobs as the user gave them.
func (b *Bench) Scenario() scenario.Scenario { return b.knobs.given.Clone() }

// Setup is the knobs with their defaults, or nil when they contradict one another.
func (b *Bench) Setup() *scenario.Setup { return b.knobs.setup }

// Problem is why the knobs cannot be replayed, or nil. A *scenario.Error names those at fault.
func (b *Bench) Problem() error { return b.knobs.problem }

// Blames reports whether the Problem is first of all with a knob, "slo" or "classes".
func (b *Bench) Blames(name string) bool {
	var refusal *scenario.Error
	return errors.As(b.knobs.problem, &refusal) && slices.Index(refusal.Knobs, name) == 0
}

// SetScenario replaces the knobs, as one step of undo, and replays.
func (b *Bench) SetScenario(s scenario.Scenario) { b.setScenario(s, false) }

func (b *Bench) setScenario(s scenario.Scenario, again bool) {
	if before := b.knobs.given; !same(s, before) {
		b.knobs.set(s, again)
		b.knobsChanged(before)
	}
}

func (b *Bench) knobsChanged(before scenario.Scenario) {
	now := &b.knobs.given
	if (now.Seed != before.Seed || now.HashBlockSize != before.HashBlockSize) && len(b.traffic.sources) > 0 {
		b.reread()
	} else {
		b.replay()
	}
	b.Announce(ScenarioChanged)
}

// Edit changes a copy of the knobs, and takes it unless change fails.
func (b *Bench) Edit(change func(*scenario.Scenario) error) error {
	s := b.Scenario()
	if err := change(&s); err != nil {
		return err
	}
	b.SetScenario(s)
	return nil
}

// SetKnob sets one knob from text; "" unsets it. The error is for text that the
// knob cannot take. A value that only contradicts other knobs is taken, and becomes the Problem.
func (b *Bench) SetKnob(name, text string) error { return b.DragKnob(name, text, false) }

// DragKnob is SetKnob for a slider: with again, one undo takes back this change and the last.
func (b *Bench) DragKnob(name, text string, again bool) error {
	s := b.Scenario()
	if err := SetKnobIn(&s, name, text); err != nil {
		return err
	}
	b.setScenario(s, again)
	return nil
}

// CanUndo reports whether there is a change of the knobs to take back.
func (b *Bench) CanUndo() bool { return len(b.knobs.undo) > 0 }

// Undo takes back the last change of the knobs.
func (b *Bench) Undo() { b.travel(&b.knobs.undo, &b.knobs.redo) }

// Redo takes back the last Undo.
func (b *Bench) Redo() { b.travel(&b.knobs.redo, &b.knobs.undo) }

func (b *Bench) travel(from, to *[]scenario.Scenario) {
	if last := len(*from) - 1; last >= 0 {
		before := b.knobs.given
		b.knobs.given, *from, *to = (*from)[last], (*from)[:last], append(*to, before)
		b.knobs.resolve()
		b.knobsChanged(before)
	}
}
