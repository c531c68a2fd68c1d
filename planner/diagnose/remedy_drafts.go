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
	methodKnob     = "speculative_method"
	poolKnob       = "num_gpu_blocks_override"
)

// drafterKnobs describe the drafter, and mean something only beside a number of drafts.
func drafterKnobs() []string { return []string{methodKnob, acceptanceKnob} }

// followsDrafts reports whether a knob changed only because the drafts did.
func followsDrafts(knob string, changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool {
		if knob == poolKnob {
			return c.Knob == draftsKnob || c.Knob == methodKnob
		}
		return c.Knob == draftsKnob && slices.Contains(drafterKnobs(), knob)
	})
}

// liftsPool reports whether a fix changes a given pool by more than the memory of a draft model.
func (f *Fix) liftsPool() bool { return f.changes(poolKnob) && !followsDrafts(poolKnob, f.Changes) }

// keptBesideDrafts is the given values that a fix leaves as they are while it changes the
// drafts. A command line must repeat them, or it would adapt them to the new drafts.
func (f *Fix) keptBesideDrafts() (kept []Change) {
	if !f.changes(draftsKnob) && !f.changes(methodKnob) {
		return nil
	}
	if blocks := f.Scenario.NumGPUBlocksOverride; blocks > 0 && !f.changes(poolKnob) {
		kept = append(kept, Change{Knob: poolKnob, To: strconv.Itoa(blocks)})
	}
	if length := f.Scenario.AcceptanceLength; length > 0 && !f.changes(acceptanceKnob) {
		kept = append(kept, Change{Knob: acceptanceKnob, To: strconv.FormatFloat(length, 'f', -1, 64)})
	}
	return kept
}

// restore copies a knob from another scenario. The number of drafts brings
// its drafter with it, and a drafter brings the pool that it stood beside.
func restore(k *scenario.Knob, to, from *scenario.Scenario) error {
	if k.Name == draftsKnob {
		to.SpeculativeMethod = from.SpeculativeMethod
		to.AcceptanceLength = from.AcceptanceLength
	}
	if k.Name == draftsKnob || k.Name == methodKnob {
		to.NumGPUBlocksOverride = from.NumGPUBlocksOverride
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
			if s.CarryPool(&r.given.Config) == nil {
				r.adopt(Knob, s)
			}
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
