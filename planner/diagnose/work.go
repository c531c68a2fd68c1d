package diagnose

import (
	"iter"
	"math"
	"time"

	"tailroom/engine"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// referenceModel says how long a step should take on a card in good health.
type referenceModel struct {
	model  engine.StepModel
	window int
}

// newReferenceModel leaves out step_scale, which stands for a fault of the card.
func newReferenceModel(setup *scenario.Setup, async engine.Switch) referenceModel {
	y := referenceModel{model: engine.Fixed(max(1, setup.Used.StepMS*float64(time.Millisecond))), window: setup.Memory.Layout.Window}
	if setup.Used.Executor != scenario.ExecutorFixed {
		healthy := *setup
		healthy.Used.StepScale, healthy.Used.AsyncScheduling = 0, async
		if model, err := healthy.StepModel(); err == nil {
			y.model = model
		}
	}
	return y
}

// times predicts a step, and the same step without its prompts.
func (y referenceModel) times(s *engine.Step) (whole, decodes time.Duration) {
	t := s.Totals(y.window)
	whole = y.model.StepTime(t)
	switch {
	case s.Decodes == 0:
		return whole, 0
	case t.Prefills == 0:
		return whole, whole
	}
	return whole, y.model.StepTime(engine.Totals{
		Decodes: t.Decodes, Drafts: t.Drafts, DecodeContext: t.DecodeContext, DecodeWindowContext: t.DecodeWindowContext,
	})
}

// work is what the engines did during a view.
type work struct {
	referenceModel
	lone     time.Duration // a step with one short stream
	total    result.Bin    // over all replicas
	headroom float64       // the lowest
}

func (v *view) measureWork() *work {
	if v.work != nil {
		return v.work
	}
	w := &work{referenceModel: newReferenceModel(v.run.Setup, v.used.AsyncScheduling), headroom: 1}
	w.lone, _ = w.times(&engine.Step{Decodes: 1, Drafts: int32(v.used.NumSpeculativeTokens), DecodeContext: 512})
	if v.run.Timing == result.Measured {
		// The scenario of a measurement may not be the real deployment.
		if quick := v.distribution(Gauge{Measure: TPOT}).At(1); quick.Known() {
			w.lone = min(time.Duration(float64(quick)*v.tokensPerStep()), 10*referenceStep)
		}
	}
	for _, replica := range v.run.Replicas {
		for _, bin := range replica.Steps.Bins(v.from, v.to, 1) {
			if w.total.Merge(&bin); bin.Steps > 0 {
				w.headroom = min(w.headroom, float64(bin.MinFree)/float64(replica.Blocks))
			}
		}
	}
	v.work = w
	return w
}

// tokensPerStep is the mean output that a stream gets from one step.
func (v *view) tokensPerStep() float64 {
	if figures := v.run.Summary.Speculation; figures != nil {
		return figures.TokensPerStep
	}
	return v.used.AcceptanceLengthWith(v.used.NumSpeculativeTokens)
}

// sampleSteps yields runs of steps spread evenly over the view, a few thousand in
// all. Prefill replicas, which may be another size, are left out.
func (v *view) sampleSteps() iter.Seq[*engine.Step] {
	const runs, length = 48, 48
	return func(yield func(*engine.Step) bool) {
		each := max(2, runs/max(1, len(v.run.Replicas)))
		for _, replica := range v.run.Replicas[:min(len(v.run.Replicas), 4*runs)] {
			first, end := replica.Steps.Index(v.from), replica.Steps.Index(v.to)
			for at, stride := first, max(length, (end-first)/each); at < end && replica.Role != result.RolePrefill; at += stride {
				for i, step := range replica.Steps.From(at) {
					if i >= min(end, at+length) {
						break
					}
					if !yield(step) {
						return
					}
				}
			}
		}
	}
}

// pace is the time that the view's steps took over the time that a referenceModel gives the same work, or NaN without steps.
func (v *view) pace(y referenceModel) float64 {
	var took, due time.Duration
	for step := range v.sampleSteps() {
		whole, _ := y.times(step)
		took, due = took+step.Duration, due+whole
	}
	if due == 0 {
		return math.NaN()
	}
	return float64(took) / float64(due)
}

// pacer turns consecutive steps into the gaps that streams saw.
type pacer struct {
	referenceModel
	hasFloor     bool
	gap, prefill time.Duration // since streams last got tokens; prefill is the part that prompts added
	tokens       int64         // of prompts in that time
}

func (p *pacer) reset() { *p = pacer{referenceModel: p.referenceModel, hasFloor: p.hasFloor} }

// next takes a step, and reports the gap that it ends, if any. Where only some streams
// fit, each waits several steps, which is the doing of prompts if they took budget.
func (p *pacer) next(s *engine.Step, split bool) (ended pacer, ok bool) {
	streams := s.Running - s.Prefills
	if streams <= 0 {
		p.reset()
		return ended, false
	}
	p.gap, p.tokens = p.gap+s.Duration, p.tokens+int64(s.PrefillTokens)
	if split && s.PrefillTokens > 0 {
		whole, decodes := p.times(s)
		p.prefill += time.Duration(float64(s.Duration) * float64(whole-decodes) / float64(whole))
	}
	if s.Decodes == 0 {
		return ended, false
	}
	// Where drafts fill a step and there is no floor, the same streams are served again while the others stall.
	takeTurns := p.hasFloor || s.Drafts == 0 || s.PrefillTokens > 0
	if skipped := p.gap * time.Duration((streams-1)/s.Decodes); takeTurns && streams > s.Decodes+s.Decodes/4 {
		if p.gap += skipped; s.PrefillTokens > 0 {
			p.prefill += skipped
		}
	}
	ended = *p
	p.reset()
	return ended, true
}

// stepGaps rebuilds the gaps of all streams during the view from its steps.
func (v *view) stepGaps() *result.Distribution {
	var gaps result.Histogram
	for _, replica := range v.run.Replicas {
		p := pacer{hasFloor: v.used.PrefillFloor > 0}
		for _, step := range replica.Steps.Between(v.from, v.to) {
			if ended, ok := p.next(step, false); ok {
				gaps.Add(ended.gap, int64(step.Decodes))
			}
		}
	}
	return gaps.Distribution()
}

// spread picks at most so many ids, evenly.
func spread(ids []int, most int) []int {
	if len(ids) <= most {
		return ids
	}
	picked := make([]int, most)
	for i := range picked {
		picked[i] = ids[(2*i+1)*len(ids)/(2*most)]
	}
	return picked
}
