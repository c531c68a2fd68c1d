package sweep

import (
	"cmp"

	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Work is counted in output tokens, of which a core replays about 250 million a second.
const (
	workOfRequest    = 700
	workOfInputToken = 1.0 / 16

	sweepWork  = 1100e6 // what a sweep may take, unless its first pass and boundaries need more
	costlyWork = 150e6  // of one replay, from which those alone take half a minute of one core
)

func workOf(tr *trace.Trace) (sum float64) {
	if tr == nil {
		return 0
	}
	for i := range tr.Requests {
		r := &tr.Requests[i]
		sum += workOfRequest + float64(r.Output) + workOfInputToken*float64(r.Input)
	}
	return sum
}

// slowdown is how many times the work of the plainest replay one takes under some knobs.
func slowdown(s *scenario.Scenario) float64 {
	times := cmp.Or(s.Users, 1)
	// These keep the engine from passing over stretches of like steps.
	switch {
	case s.PipelineParallelSize > 1:
		return times * 7
	case s.NumSpeculativeTokens > 0 || s.AdmitTTFT > 0:
		return times * 3
	case s.PrefillReplicas > 0 || s.StepTimeTarget > 0:
		return times * 2
	}
	return times
}

// Afford gives the Request.Allowance with which a sweep of so many tracks takes a few seconds of one core.
// costly says that even the least sweep takes so long that the user should be asked.
func (s *Sweeper) Afford(knobs *scenario.Scenario, tracks int) (replays int, costly bool) {
	each := max(s.work*slowdown(knobs), 1)
	return max(1, int(sweepWork/each)/tracks), each > costlyWork
}
