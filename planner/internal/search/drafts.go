package search

import (
	"fmt"
	"slices"

	"tailroom/engine"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// SetDrafts gives a scenario another number of drafts from the same drafter. An acceptance length
// that was given is carried to that number, and one that was assumed stays so. With 0 no drafter is left.
func SetDrafts(s *scenario.Scenario, drafts int) {
	switch {
	case drafts == 0:
		s.SpeculativeMethod = ""
		s.AcceptanceLength = 0
	case s.AcceptanceLength > 0 && s.NumSpeculativeTokens > 0 && drafts != s.NumSpeculativeTokens:
		s.AcceptanceLength = s.AcceptanceLengthWith(drafts)
	}
	s.NumSpeculativeTokens = drafts
}

// AssumesAcceptance reports whether replays draw accepted drafts around a length that nobody gave. tr may be nil.
func AssumesAcceptance(tr *trace.Trace, given *scenario.Scenario) bool {
	drawn := func(q trace.Request) bool { return q.Acceptance == 0 }
	return given.NumSpeculativeTokens > 0 && given.AcceptanceLength == 0 &&
		(tr == nil || slices.ContainsFunc(tr.Requests, drawn))
}

// At three drafts, the worst and the best of the published drafters
// have about these multiples of the acceptance length that is assumed.
const (
	WorseDrafter  = 0.85
	BetterDrafter = 1.15
)

// WithDrafter returns a scenario whose drafter has, at three drafts, a multiple of the usual acceptance length.
func WithDrafter(s scenario.Scenario, factor float64) scenario.Scenario {
	const drafts = 3
	drafter := engine.Config{NumSpeculativeTokens: drafts}
	drafter.AcceptanceLength = factor * engine.UsualAcceptanceLength(drafts)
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
