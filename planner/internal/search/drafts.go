package search

import (
	"fmt"

	"tailroom/engine"
	"tailroom/internal/drafters"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// SetDrafts gives a scenario another number of drafts from the same drafter. An acceptance length
// that was given is carried to that number, and one that was assumed stays so. With 0 no drafter is left.
func SetDrafts(s *scenario.Scenario, drafts int) {
	before := s.Config
	s.NumSpeculativeTokens = drafts
	s.CarryAcceptance(&before)
	if drafts == 0 {
		s.SpeculativeMethod, s.AcceptanceLength = "", 0
	}
}

// AssumesAcceptance reports whether replays draw accepted drafts around a length that nobody gave. tr may be nil.
func AssumesAcceptance(tr *trace.Trace, given *scenario.Scenario) bool {
	return given.NumSpeculativeTokens > 0 && given.AcceptanceLength == 0 && (tr == nil || !tr.ListsAcceptance())
}

// WithDrafter returns a scenario whose drafter has, at three drafts, some acceptance length.
func WithDrafter(s scenario.Scenario, length float64) scenario.Scenario {
	drafter := engine.Config{NumSpeculativeTokens: drafters.Drafts, AcceptanceLength: length}
	s.AcceptanceLength = drafter.AcceptanceLengthWith(s.NumSpeculativeTokens)
	return s
}

// AcceptanceNote is the sentence for a report whose replays assume acceptance, and is otherwise empty.
func AcceptanceNote(tr *trace.Trace, setup *scenario.Setup) string {
	if !AssumesAcceptance(tr, &setup.Given) {
		return ""
	}
	const words = "The replays assume an acceptance length of %g; give your server's with acceptance_length."
	return fmt.Sprintf(words, setup.Used.AcceptanceLength)
}
