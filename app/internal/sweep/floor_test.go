package sweep

import (
	"reflect"
	"testing"

	"tailroom/replay"
)

func TestFloorsThatShareAReplayGiveTheSameFigures(t *testing.T) {
	tr := traffic(t)
	for _, more := range []string{
		"long_prefill_token_threshold: 64", "replicas: 2, prefill_replicas: 1, prefill_max_num_seqs: 500",
		"replicas: 2, prefill_replicas: 1, prefill_max_num_batched_tokens: 300", "data_parallel_size: 2",
		"pipeline_parallel_size: 2", "prefill_age_after: 50ms", "max_long_prefills: 1, long_prompt_tokens: 1000",
		"scheduling_policy: shortest", "num_gpu_blocks_override: 500", "engine: vllm-0.10", "engine: trtllm",
		"engine: sarathi", "engine: sglang", "admit_ttft: 300ms", "concurrency: 40", "num_speculative_tokens: 2",
		"async_scheduling: false", "enable_mixed_chunk: false",
	} {
		given := knobs(t, usual+", load: 4, "+more)
		floors := Track{Knob: "prefill_floor", Values: []float64{16, 256, 416, 480}}
		track := run(t, New(tr), Request{Scenario: given, Tracks: []Track{floors}, Allowance: everyStop})[0]
		for i, painted := range track.Answers {
			given.PrefillFloor = int(track.Values[i])
			front, err := replay.Run(t.Context(), tr, given, replay.Options{})
			isSame := err == nil && reflect.DeepEqual(painted.SLOs, front.Summary.SLOs)
			if !isSame && (err == nil || painted.Verdict != Refused) {
				t.Errorf("%s: a floor of %v is painted from another's replay (%v)", more, track.Values[i], err)
			}
		}
	}
}
