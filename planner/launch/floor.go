package launch

import (
	"fmt"
	"slices"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// standIn is a budget and a number of slots that take the place of a prefill floor.
type standIn struct{ budget, seqs int }

// keepsFloor reports whether decodes come out of the budget, so that the budget and the slots set what prompts get.
func (d *dialect) keepsFloor(asked *scenario.Setup) bool {
	return d.engine != engine.SGLang || asked.Used.EnableMixedChunk == engine.On && asked.Used.NumSpeculativeTokens == 0
}

// standIns lists the stock settings that could replace the floor, the smallest change first, and says
// which of them to take when there is no trace to judge by. The first is no change. bare is the setup
// with the floor left out.
//
// A prompt that has a slot gets at least what the other slots' streams and their drafts leave of each step, so a
// larger budget or fewer slots can promise it the floor. Slots are seldom all in use, so less of a rise may do; and
// the floor also takes tokens from streams for a prompt that is still waiting, so more may be needed.
func (d *dialect) standIns(asked, bare *scenario.Setup) (all []standIn, usual standIn) {
	floor := asked.Used.PrefillFloor
	unchanged := standIn{bare.Used.MaxNumBatchedTokens, bare.Used.MaxNumSeqs}
	all, usual = []standIn{unchanged}, unchanged
	streamTokens := 1 + bare.Used.NumSpeculativeTokens
	shortfall := streamTokens*(unchanged.seqs-1) + floor - unchanged.budget
	if floor == 0 || shortfall <= 0 || d.hasPlugin() || !d.keepsFloor(asked) {
		return all, usual
	}
	offer := func(c standIn) bool {
		_, err := scenario.Resolve(c.applyTo(bare)) // a larger budget may not fit in memory
		if err == nil && !slices.Contains(all, c) {
			all = append(all, c)
		}
		return err == nil
	}
	for _, rise := range []int{shortfall / 4, shortfall / 2, shortfall, 2 * shortfall, 4 * shortfall} {
		larger := standIn{roundUp(unchanged.budget+rise, d.budgetStep(bare)), unchanged.seqs}
		if offer(larger) && rise == shortfall {
			usual = larger
		}
	}
	if fewer := unchanged.seqs - roundUp(shortfall, streamTokens)/streamTokens; fewer > 0 {
		offer(standIn{unchanged.budget, fewer})
	}
	return all, usual
}

// applyTo returns the scenario of a setup with the stand-in's budget and slots.
func (c standIn) applyTo(bare *scenario.Setup) scenario.Scenario {
	s, used := bare.Given.Clone(), &bare.Used
	if c.budget == used.MaxNumBatchedTokens && c.seqs == used.MaxNumSeqs {
		return s
	}
	// Both are named, since the default of each follows the other.
	s.MaxNumBatchedTokens = c.budget
	s.MaxNumSeqs = c.seqs
	if bare.Prefill != nil { // nothing decodes on those replicas, so they stay as they were
		s.PrefillMaxNumBatchedTokens = used.PrefillMaxNumBatchedTokens
		s.PrefillMaxNumSeqs = used.PrefillMaxNumSeqs
	}
	return s
}

// floorMappings rewrites the rows of the floor, and of the knob that was changed in its place.
func (d *dialect) floorMappings(rows []Mapping, asked, bare, kept *scenario.Setup) {
	floor := rowOf(rows, "prefill_floor")
	if floor == nil || d.hasPlugin() {
		return
	}
	if !d.keepsFloor(asked) {
		floor.Note = d.title + " already runs prefill before decodes"
		return
	}
	s := &kept.Used
	floor.Fidelity = Approximate
	floor.Note = fmt.Sprintf("no flag: %d slots leave a prompt that has one at least %d of the %d tokens",
		s.MaxNumSeqs, s.FreeFloor(), s.MaxNumBatchedTokens)
	standsIn := func(knob, verb string, value int) {
		row := rowOf(rows, knob)
		row.Fidelity = Approximate
		row.Note = fmt.Sprintf("%s to %d in place of the prefill floor", verb, value)
		floor.Setting = row.Setting
	}
	switch {
	case s.MaxNumBatchedTokens != bare.Used.MaxNumBatchedTokens:
		standsIn("max_num_batched_tokens", "raised", s.MaxNumBatchedTokens)
	case s.MaxNumSeqs != bare.Used.MaxNumSeqs:
		standsIn("max_num_seqs", "lowered", s.MaxNumSeqs)
	case s.FreeFloor() < asked.Used.PrefillFloor:
		floor.Fidelity = Unavailable
		floor.Note = "no flag, and no change to the budget or the slots takes its place"
	}
}

func rowOf(rows []Mapping, knob string) *Mapping {
	if i := slices.IndexFunc(rows, func(m Mapping) bool { return m.Knob == knob }); i >= 0 {
		return &rows[i]
	}
	return nil
}

// floorNote says how the floor's stand-in was chosen, where there was a choice.
func (x *Export) floorNote(usual standIn) string {
	const remedy = "Name a trace, and the best of several stock settings is chosen by replaying it."
	switch {
	case len(x.standIns) < 2:
		return ""
	case x.chosen == nil && usual == x.standIns[0]:
		return "The floor is left out, since the budget that would replace it does not fit in memory. " + remedy
	case x.chosen == nil:
		return fmt.Sprintf("Without a trace, the budget of %d in place of the floor is unchecked, "+
			"and can be worse than no change. %s", usual.budget, remedy)
	case *x.chosen == x.standIns[0]:
		return fmt.Sprintf("On this trace, leaving the floor out kept its result as well as any of %d changes "+
			"to the budget or the slots.", len(x.standIns)-1)
	}
	return fmt.Sprintf("Of %d stock settings replayed on this trace in place of the floor, this one kept its result best.",
		len(x.standIns))
}
