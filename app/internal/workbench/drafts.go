package workbench

import (
	"slices"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// WithChoices is s with some knobs of another scenario. If they make it another
// deployment, a KV pool that it was given goes, as that was measured on the old one.
func WithChoices(s scenario.Scenario, from *scenario.Scenario, isChosen func(*scenario.Knob) bool) scenario.Scenario {
	s = s.Clone()
	if slices.ContainsFunc(scenario.Knobs(), func(k *scenario.Knob) bool {
		return isChosen(k) && k.Group == scenario.GroupDeployment && k.Get(&s) != k.Get(from)
	}) {
		s.NumGPUBlocksOverride, s.KVGroups = 0, engine.KVGroups{}
	}
	for _, k := range scenario.Knobs() {
		if isChosen(k) {
			_ = k.Copy(&s, from) // the knob has taken this value before
		}
	}
	return s
}

// SetKnobIn sets one knob of a scenario as a control does. An acceptance length that was given belongs to
// a number of drafts, so when that changes, it becomes the length that the same drafter would then have.
// A pool that was given makes room for a draft model, or gets its memory back.
func SetKnobIn(s *scenario.Scenario, name, text string) error {
	before := s.Config
	if err := s.Set(name, text); err != nil {
		return err
	}
	if err := s.CarryPool(&before); err != nil {
		s.Config = before
		return err
	}
	switch drafts := s.NumSpeculativeTokens; {
	case s.AcceptanceLength != before.AcceptanceLength:
	case drafts == 0: // a slider passes through 0, so it is kept for when the drafts come back
	case before.NumSpeculativeTokens > 0:
		s.CarryAcceptance(&before)
	case s.AcceptanceLength > float64(drafts+1):
		s.AcceptanceLength = 0 // it was for more drafts, and nothing says how many
	}
	return nil
}
