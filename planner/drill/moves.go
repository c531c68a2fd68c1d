package drill

import (
	"tailroom/engine"
	"tailroom/replay/scenario"
)

// Move is something that the learner can do about an incident. Every drill offers
// the same moves, so that the list gives nothing away.
type Move struct {
	Name  string
	apply func(s, used *scenario.Scenario)
}

// Moves lists the moves.
func Moves() []Move {
	return []Move{
		{"Double the budget", func(s, used *scenario.Scenario) { s.MaxNumBatchedTokens = 2 * used.MaxNumBatchedTokens }},
		{"Quarter the budget", func(s, used *scenario.Scenario) { s.MaxNumBatchedTokens = used.MaxNumBatchedTokens / 4 }},
		{"Cap chunks at half the budget", func(s, used *scenario.Scenario) { s.LongPrefillTokenThreshold = used.MaxNumBatchedTokens / 2 }},
		{"Set a prefill floor", func(s, _ *scenario.Scenario) { s.PrefillFloor = 256 }},
		{"Run fewer sequences", func(s, used *scenario.Scenario) { s.MaxNumSeqs = used.MaxNumSeqs / 8 }},
		{"Set a watermark of 10%", func(s, _ *scenario.Scenario) { s.Watermark = 0.1 }},
		{"Reject early", func(s, used *scenario.Scenario) { s.AdmitTTFT = used.Target("", scenario.TTFT) }},
		{"Keep KV in FP8", func(s, _ *scenario.Scenario) {
			s.KVCacheDtype, s.NumGPUBlocksOverride = "fp8", 2*s.NumGPUBlocksOverride
		}},
		{"Give KV all spare memory", func(s, _ *scenario.Scenario) { s.NumGPUBlocksOverride = 0 }},
		{"Switch prefix caching on", func(s, _ *scenario.Scenario) { s.EnablePrefixCaching = engine.On }},
		{"Swap the card for a healthy one", func(s, _ *scenario.Scenario) { s.StepScale = 0 }},
		{"Double the tensor parallelism", func(s, used *scenario.Scenario) { s.TensorParallelSize = 2 * used.TensorParallelSize }},
		{"Add a replica", func(s, _ *scenario.Scenario) { s.Replicas = max(1, s.Replicas) + 1 }},
		{"Add three replicas", func(s, _ *scenario.Scenario) { s.Replicas = max(1, s.Replicas) + 3 }},
	}
}

// Apply is today's scenario after some moves.
func (d *Drill) Apply(moves ...Move) scenario.Scenario {
	s := d.Today.Setup.Given.Clone()
	for _, m := range moves {
		m.apply(&s, &d.Today.Setup.Used)
	}
	return s
}
