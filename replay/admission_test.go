package replay_test

import (
	"fmt"
	"testing"

	"tailroom/engine"
	"tailroom/replay/result"
)

// TestEarlyRejectionKeepsItsPromise overloads deployments that are bound by
// compute, by slots and by KV, at three times what each can serve.
func TestEarlyRejectionKeepsItsPromise(t *testing.T) {
	for _, c := range []struct{ trace, deployment string }{
		{azureConversation, "gpu: h100"},
		{azureConversation, "max_num_batched_tokens: 2048, max_num_seqs: 256"},
		{azureConversation, "max_num_seqs: 64"},
		{azureConversation, "num_gpu_blocks_override: 6000"},
		{azureConversation, "gpu: a100-80gb, engine: vllm-0.10"},
		{azureConversation, "gpu: l40s"},
		{azureConversation, "engine: sglang"},
		{azureConversation, "engine: trtllm, max_num_batched_tokens: 16384"},
		{azureCode, "gpu: h100"},
	} {
		t.Run(c.deployment, func(t *testing.T) {
			tr := publicTrace(t, c.trace)
			flooded := mustRun(t, tr, c.deployment+", load: 1000").Summary
			capacity := float64(tr.Requests[len(tr.Requests)-1].Arrival) / float64(flooded.End)
			overload := fmt.Sprintf("%s, load: %f", c.deployment, 3*capacity)
			open, run := mustRun(t, tr, overload).Summary, mustRun(t, tr, overload+", admit_ttft: 2s")

			admitted, inTime := 0.0, 0.0
			for _, q := range run.Requests {
				if q.Outcome != engine.Rejected {
					admitted++
				}
				if q.TTFT() <= ms(2000) {
					inTime++
				}
			}
			s := &run.Summary
			prompts, outputs := s.PromptTokensPerS/open.PromptTokensPerS, s.OutputTokensPerS/open.OutputTokensPerS
			t.Logf("load %.1f: %.0f admitted, %.2f%% in time, served p50 %v and p99 %v; prompt tokens at %.0f%%, output tokens at %.0f%%",
				3*capacity, admitted, 100*inTime/admitted, s.TTFT.Served.P50, s.TTFT.Served.P99, 100*prompts, 100*outputs)
			if inTime < 0.99*admitted || (c.trace == azureConversation && min(prompts, outputs) < 0.8) {
				t.Error("want 99% in time, and 80% of both rates")
			}
			if s.Classes["short"].Requests.Rejected+s.Classes["long"].Requests.Rejected != s.Requests.Rejected || s.TTFT.P99 != result.Never {
				t.Errorf("rejections must count, by class: %+v", s.Requests)
			}
		})
	}
}

func TestNobodyIsRejectedAtLightLoad(t *testing.T) {
	for _, deployment := range []string{"load: 1", "load: 2, max_num_batched_tokens: 2048, max_num_seqs: 256"} {
		if n := mustRun(t, publicTrace(t, azureConversation), deployment+", admit_ttft: 2s").Summary.Requests; n.Rejected > 0 {
			t.Errorf("%s: %+v", deployment, n)
		}
	}
}
