package engine

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// plan is how the budget of the step being planned is shared.
//
// vLLM serves the running list in order from one budget. Since max_num_seqs is
// within the budget, and a prompt is admitted only with what the others left,
// only the last in the list can come up short. So giving decodes their tokens
// first makes the same grants, and leaves one place for the policies that
// take tokens from them.
type plan struct {
	streams   int  // running sequences that want a decode
	decodes   int  // how many of them get it
	skipsSome bool // some get it and some do not
	cap       int  // on one request's tokens
	prompts   int  // tokens left for prompts
	granted   int  // tokens that prompts have got
	promised  int  // of prompts, what is kept for aged requests not yet served
	blocked   Cause

	forecast Totals // the decodes and the prompts so far, under a step-time target
}

// allot splits the budget between decodes and prompts.
func (r *Replica) allot() {
	p, budget := &r.plan, r.cfg.budget()
	*p = plan{streams: r.cohort.size, cap: cmp.Or(r.cfg.LongPrefillTokenThreshold, math.MaxInt32)}
	r.batch.Preempted, r.cohort.granted = r.batch.Preempted[:0], false
	if r.rules.loneIgnoresCap && len(r.running)+r.queue.len == 1 {
		p.cap = math.MaxInt32
	}
	for _, s := range r.active {
		if s.skips = false; s.wantsDecode() {
			p.streams++
		}
	}

	r.shareAmongAged()
	reserved := p.promised
	switch floor := r.cfg.PrefillFloor; {
	case r.cfg.EnableMixedChunk == Off:
		if reserved > 0 || r.runnablePrompt(1) > 0 {
			reserved = budget
		}
	case floor > reserved && p.streams > budget-floor:
		reserved = max(reserved, r.runnablePrompt(floor))
	}
	p.decodes = min(p.streams, budget-reserved)
	p.prompts = budget - p.decodes
	if r.cfg.EnableMixedChunk == Off && reserved == 0 {
		p.prompts = 0
	}
	if p.decodes < p.streams {
		r.skipDecodes()
	}
	if r.cfg.StepTimeTarget > 0 {
		r.forecastDecodes()
	}
}

// runnablePrompt counts, up to limit, the prompt tokens that could run in this
// step: those admitted, and those waiting with a slot and KV.
func (r *Replica) runnablePrompt(limit int) int {
	tokens := 0
	for _, s := range r.active {
		if !s.decoding {
			tokens += min(s.remaining(), r.plan.cap)
		}
	}
	if tokens < limit {
		r.peekAdmissible(limit, func(_ *seq, wants int) bool {
			tokens += wants
			return tokens < limit
		})
	}
	return min(tokens, limit)
}

// shareAmongAged promises the age share to the aged requests that can run, oldest first.
func (r *Replica) shareAmongAged() {
	if r.cfg.PrefillAgeAfter == 0 {
		return
	}
	for _, s := range r.scratch.promised {
		s.quota = 0
	}
	aged := r.scratch.promised[:0]
	for _, s := range r.active {
		if s.aged {
			s.quota, aged = min(s.remaining(), r.plan.cap), append(aged, s)
		}
	}
	share, wanted := max(1, int(r.cfg.PrefillAgeShare*float64(r.cfg.budget()))), 0
	r.peekAdmissible(share, func(s *seq, wants int) bool {
		if s.aged {
			s.quota, aged, wanted = wants, append(aged, s), wanted+wants
		}
		return s.aged && wanted < share
	})
	slices.SortFunc(aged, func(a, b *seq) int { return cmp.Compare(a.ID, b.ID) })
	for _, s := range aged {
		s.quota = min(s.quota, share-r.plan.promised)
		r.plan.promised += s.quota
	}
	r.scratch.promised = aged
}

// skipDecodes marks the decodes that do not fit: those whose last token is the most recent.
func (r *Replica) skipDecodes() {
	left := r.plan.decodes
	if left == 0 {
		for _, s := range r.active {
			s.skips = s.decoding
		}
		return
	}
	r.plan.skipsSome = true
	r.dissolveCohort()
	// No stream waits more steps than there are slots, unless all were skipped alike.
	age := func(s *seq) int { return int(min(r.steps-s.lastStep, int64(r.cfg.MaxNumSeqs))) }
	counts := r.scratch.ages[:0]
	for _, s := range r.active {
		if s.wantsDecode() {
			counts = bump(counts, age(s))
		}
	}
	r.scratch.ages = counts
	border := len(counts) - 1
	for ; counts[border] < left; border-- {
		left -= counts[border]
	}
	for _, s := range r.active {
		switch {
		case !s.wantsDecode() || age(s) > border:
		case age(s) == border && left > 0:
			left--
		default:
			s.skips = true
		}
	}
}

func (r *Replica) forecastDecodes() {
	window := r.opts.Layout.Window
	if r.plan.decodes > 0 {
		r.plan.forecast = r.cohort.totals(window)
	}
	for _, s := range r.active {
		if s.wantsDecode() && !s.skips {
			r.plan.forecast.Add(s.done, 1, window)
		}
	}
}

// offer is the tokens that a prompt with KV for done tokens may have in this
// step, and why that is less than it would get alone, if it is.
func (r *Replica) offer(s *seq, done int) (tokens int, shortBy Cause) {
	p := &r.plan
	tokens, shortBy = s.known-done, CauseBudget
	if p.cap < tokens {
		tokens, shortBy = p.cap, CausePolicy
	}
	if left := p.prompts - (p.promised - s.quota); left < tokens {
		tokens, shortBy = left, CauseBudget
	}
	if r.cfg.StepTimeTarget > 0 && p.decodes > 0 {
		owed := max(s.quota, r.cfg.PrefillFloor-p.granted)
		if within := max(owed, r.withinTarget(p.forecast, done, tokens)); within < tokens {
			tokens, shortBy = within, CausePolicy
		}
	}
	return tokens, shortBy
}

// withinTarget is the most tokens, up to limit, that a prompt can add to a batch
// before its predicted time passes the step-time target.
func (r *Replica) withinTarget(batch Totals, done, limit int) int {
	over := func(tokens int) bool {
		with := batch
		with.Add(done, tokens, r.opts.Layout.Window)
		return r.opts.Model.StepTime(with) > r.cfg.StepTimeTarget
	}
	if limit == 0 || !over(limit) {
		return limit
	}
	return sort.Search(limit, func(i int) bool { return over(i + 1) })
}

// grantPrompt gives a prompt its tokens, for which it has the blocks.
func (r *Replica) grantPrompt(s *seq, tokens int) {
	p := &r.plan
	s.grant = tokens
	p.prompts, p.granted = p.prompts-tokens, p.granted+tokens
	p.promised, s.quota = p.promised-s.quota, 0
	if r.cfg.StepTimeTarget > 0 {
		p.forecast.Add(s.done, tokens, r.opts.Layout.Window)
	}
}

// aloneGrant is what a prompt would get in a step with the engine to itself.
func (r *Replica) aloneGrant(s *seq) int {
	alone := min(s.remaining(), r.cfg.budget())
	if !r.rules.loneIgnoresCap {
		return min(alone, r.plan.cap)
	}
	return alone
}
