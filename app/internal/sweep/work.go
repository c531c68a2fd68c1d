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

// work estimates what one replay takes.
func work(tr *trace.Trace, s *scenario.Scenario) float64 {
	var sum float64
	for i := range tr.Requests {
		r := &tr.Requests[i]
		sum += workOfRequest + float64(r.Output) + workOfInputToken*float64(r.Input)
	}
	// These keep the engine from passing over stretches of like steps.
	switch {
	case s.PipelineParallelSize > 1:
		sum *= 7
	case s.NumSpeculativeTokens > 0 || s.AdmitTTFT > 0:
		sum *= 3
	case s.PrefillReplicas > 0 || s.StepTimeTarget > 0:
		sum *= 2
	}
	return sum * cmp.Or(s.Users, 1)
}

// Allowance is the Request.Allowance with which a sweep of so many tracks takes a few seconds of one core.
// costly says that even the least sweep takes so long that the user should be asked.
func Allowance(tr *trace.Trace, s *scenario.Scenario, tracks int) (replays int, costly bool) {
	each := max(work(tr, s), 1)
	return max(1, int(sweepWork/each)/tracks), each > costlyWork
}
