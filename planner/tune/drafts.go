package tune

import (
	"context"
	"fmt"
	"slices"

	"tailroom/engine"
	"tailroom/internal/drafters"
	"tailroom/planner/internal/search"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
)

// isDrafts reports whether the range is of the number of drafts.
func (r Range) isDrafts() bool { return r.Knob == draftsKnob }

// names reports whether the user holds or varies a knob. It then does not follow the drafts.
func (o *Options) names(knob string) bool {
	varies := func(r Range) bool { return r.Knob == knob }
	return slices.Contains(o.Hold, knob) || slices.ContainsFunc(o.Ranges, varies)
}

// withMostDrafts is the setup as the default SLOs must see it: speculating, if any setting of the search does.
func withMostDrafts(setup scenario.Setup, ranges []Range) *scenario.Setup {
	if i := slices.IndexFunc(ranges, Range.isDrafts); i >= 0 {
		for _, value := range ranges[i].Values {
			drafts, _, _ := parseAmount(value)
			setup.Used.NumSpeculativeTokens = max(setup.Used.NumSpeculativeTokens, int(drafts))
		}
	}
	return &setup
}

// carryDrafter keeps the base's drafter in a scenario whose number of drafts the search has set,
// and has a given pool share its memory with the draft model.
func (sp *space) carryDrafter(s *scenario.Scenario) error {
	drafts := s.NumSpeculativeTokens
	if sp.axis(draftsKnob) >= 0 && (drafts == 0 || sp.carriesAcceptance) {
		s.NumSpeculativeTokens = sp.base.NumSpeculativeTokens
		search.SetDrafts(s, drafts)
	}
	if !sp.carriesPool {
		return nil
	}
	return s.CarryPool(&sp.base.Config)
}

// hasIdleFloor reports whether the search has itself set a floor that prompts would get anyway. Under speculation
// that depends on the drafts as well as the budget and the slots, and such a replay would repeat that without a floor.
func (sp *space) hasIdleFloor(p point, used *scenario.Scenario) bool {
	axis := sp.axis(floorKnob)
	if !sp.skipsIdleFloors || axis < 0 || p[axis] == sp.start[axis] {
		return false
	}
	return used.PrefillFloor > 0 && used.PrefillFloor <= used.FreeFloor() && used.StepTimeTarget == 0
}

// drafterChecks replay a winner whose acceptance is assumed with the worst and the best of the published drafters.
func (t *tuner) drafterChecks(ctx context.Context, s scenario.Scenario) (jobs []func() (*trial.Check, error)) {
	if !search.AssumesAcceptance(t.whole, &s) {
		return nil
	}
	add := func(which string, length float64) {
		other := search.WithDrafter(s, length)
		about := fmt.Sprintf("a %s drafter, acceptance length %g", which, other.AcceptanceLength)
		jobs = append(jobs, func() (*trial.Check, error) {
			return t.runner.Check(ctx, which+"_drafter", about, t.whole, other)
		})
	}
	low, high := drafters.Range(s.HasDraftModel())
	add("worse", low)
	add("better", high)
	return jobs
}

const sameAcceptanceNote = "Every speculative_method was replayed at the same acceptance. That favours ngram, " +
	"whose drafts cost no GPU time, but which is accepted as often only on text that repeats its prompt. " +
	"Compare the methods in separate searches, each with its own acceptance_length."

// comparesNGram reports whether the search sets n-gram drafts against a draft model's.
func (sp *space) comparesNGram() bool {
	axis := sp.axis(methodKnob)
	if axis < 0 {
		return false
	}
	methods := sp.ranges[axis].Values
	if sp.start[axis] < 0 && sp.base.NumSpeculativeTokens > 0 {
		methods = append(slices.Clip(methods), string(sp.base.SpeculativeMethod))
	}
	return len(methods) > 1 && slices.Contains(methods, string(engine.NGram))
}

// noteAcceptance says what the best setting with drafts takes for granted. Where
// that is no winner, and so has no checks, it says what a better drafter would do.
func (t *tuner) noteAcceptance(ctx context.Context) error {
	r := &t.report
	place := slices.IndexFunc(r.Trials, func(t Trial) bool { return t.Scenario.NumSpeculativeTokens > 0 })
	if place < 0 {
		return nil
	}
	if t.space.comparesNGram() {
		r.Notes = append(r.Notes, sameAcceptanceNote)
	}
	s, base := r.Trials[place].Scenario, &t.space.base
	if !search.AssumesAcceptance(t.whole, &s) {
		isCarried := t.space.carriesAcceptance && s.AcceptanceLength != base.AcceptanceLength
		if place == 0 && isCarried && !t.whole.ListsAcceptance() {
			const words = "The acceptance length of %g at %s %d is an estimate, from the %g that was given at %d."
			r.Notes = append(r.Notes, fmt.Sprintf(words, s.AcceptanceLength, draftsKnob, s.NumSpeculativeTokens,
				base.AcceptanceLength, base.NumSpeculativeTokens))
		}
		return nil
	}
	setup, err := scenario.Resolve(s)
	if err != nil {
		return err
	}
	r.Notes = append(r.Notes, search.AcceptanceNote(t.whole, setup))
	if place == 0 && r.Best != nil {
		return nil
	}
	_, high := drafters.Range(s.HasDraftModel())
	better := search.WithDrafter(s, high)
	check, err := t.runner.Check(ctx, "", "", t.whole, better)
	if err != nil {
		return err
	}
	const words = "The best setting with drafts, at %s %d, was also replayed with a better drafter, " +
		"of acceptance length %g. Its result: %s."
	r.Notes = append(r.Notes, fmt.Sprintf(words,
		draftsKnob, s.NumSpeculativeTokens, better.AcceptanceLength, check.Score))
	return nil
}
