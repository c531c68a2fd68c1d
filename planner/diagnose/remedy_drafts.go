package diagnose

import (
	"slices"
	"strconv"

	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
)

const (
	draftsKnob     = "num_speculative_tokens"
	acceptanceKnob = "acceptance_length"
)

// drafterKnobs describe the drafter, and mean something only beside a number of drafts.
func drafterKnobs() []string { return []string{"speculative_method", acceptanceKnob} }

// followsDrafts reports whether a knob changed only because the number of drafts did.
func followsDrafts(knob string, changes []Change) bool {
	return slices.Contains(drafterKnobs(), knob) &&
		slices.ContainsFunc(changes, func(c Change) bool { return c.Knob == draftsKnob })
}

// restore copies a knob from another scenario. The number of drafts brings its drafter with it.
func restore(k *scenario.Knob, to, from *scenario.Scenario) error {
	if k.Name == draftsKnob {
		to.SpeculativeMethod = from.SpeculativeMethod
		to.AcceptanceLength = from.AcceptanceLength
	}
	return k.Copy(to, from)
}

// fewerDrafts tries one draft fewer, half as many, one, and none.
func (r *remedies) fewerDrafts() {
	now := r.v.used.NumSpeculativeTokens
	for _, drafts := range []int{now - 1, now / 2, 1, 0} {
		if drafts >= 0 && drafts < now {
			s := r.given.Clone()
			search.SetDrafts(&s, drafts)
			r.adopt(Knob, s)
		}
	}
}

// roomForDrafts tries what makes the streams and their drafts fit the budget: fewer drafts, more budget or fewer slots.
func (r *remedies) roomForDrafts() {
	s := r.v.used
	if s.NumSpeculativeTokens == 0 {
		return
	}
	each := 1 + s.NumSpeculativeTokens
	r.fewerDrafts()
	r.largerBudget()
	r.budget(each * s.MaxNumBatchedTokens)
	fit := (s.MaxNumBatchedTokens - s.PrefillFloor) / each
	for _, seqs := range []int{fit, fit * 3 / 4, fit / 2} {
		if seqs > 0 && seqs < s.MaxNumSeqs {
			r.slots(seqs)
		}
	}
}

func (r *remedies) forStarvedStreams() {
	r.roomForDrafts()
	if floor := r.v.used.PrefillFloor; floor > 0 {
		r.try("prefill_floor", strconv.Itoa(floor/2))
		r.try("prefill_floor", "")
	}
}
