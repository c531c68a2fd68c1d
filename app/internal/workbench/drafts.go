package workbench

import "tailroom/replay/scenario"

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
