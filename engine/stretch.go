package engine

import "time"

// A stretch is the second half of the accelerator: steps that hold the cohort's decodes alone need no scheduling.

// maxStretch bounds the memory of a stretch, in steps.
const maxStretch = 1024

type stretchBuffers struct {
	durations  [maxStretch]time.Duration
	freeBlocks [maxStretch]int32
}

// decodeOnly reports whether the next steps will hold the cohort's decodes and nothing else.
func (s *scheduler) decodeOnly() bool {
	return s.cohort.size > 0 && len(s.active)+len(s.arriving)+len(s.aborted) == 0 &&
		(s.waiting.len == 0 || s.admission.unchanged)
}

// runStretch runs the decode-only steps that end by t and before anything
// else could happen. It reports whether there was one.
func (r *Replica) runStretch(t time.Duration) bool {
	s := &r.scheduler
	c := &s.cohort
	if c.lastToken != r.now || r.opts.Observe != nil {
		return false
	}
	totals := c.totals()
	line := r.opts.Model.DecodeLine(c.size, 0)
	until := min(t, lastMoment, r.ledger.nextDeadline(), time.Duration(s.unaged.first()))
	most := int(min(c.ends.first()-c.tick, maxStretch))

	steps, now, context, free := 0, r.now, totals.DecodeContext, s.kv.Free()
	for ; steps < most; steps++ {
		duration := max(1, line.At(context))
		if now+duration > until || c.growth() > free {
			break
		}
		now += duration
		context += int64(c.size)
		free -= c.growth()
		r.stretch.durations[steps], r.stretch.freeBlocks[steps] = duration, int32(free)
		c.nextPhase()
	}
	if steps == 0 {
		return false
	}
	durations := r.stretch.durations[:steps]

	r.step = Step{
		Start: r.now, DecodeContext: totals.DecodeContext,
		Decodes: int32(c.size), Running: int32(c.size), Waiting: int32(s.waiting.len),
	}
	if s.waiting.len > 0 {
		r.step.Blocked = s.step.Blocked
	}
	r.opts.Recorder.Stretch(&r.step, durations, r.stretch.freeBlocks[:steps])
	totals.DecodeContext = context - int64(c.size)
	r.largest.Cover(&totals)
	r.step.Start, r.now = now-durations[steps-1], now
	s.commitStretch(durations, s.kv.Free()-free, now)
	return true
}

func (s *scheduler) commitStretch(durations []time.Duration, blocks int, now time.Duration) {
	s.kv.Take(blocks)
	s.steps += int64(len(durations))
	s.admission.ratio.decay(len(durations))
	s.finished = s.cohort.advance(durations, now, s.steps, s.finished)
	s.finish(now)
}

// quietSteps is how many steps after the one in flight are sure to last at
// least as long as it does, with nobody finishing before the last of them ends.
func (r *Replica) quietSteps() int64 {
	s := &r.scheduler
	c := &s.cohort
	isCohortAlone := int(r.step.Decodes) == c.size && int(r.step.Running) == c.size
	if !s.decodeOnly() || !c.scheduled || !isCohortAlone || s.unaged.len() > 0 {
		return 0
	}
	beforePreemption := int64(s.kv.Free() / c.size * len(c.needBlock))
	return min(c.ends.first()-c.tick-1, beforePreemption, maxStretch)
}
