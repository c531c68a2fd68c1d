package replay_test

import (
	"fmt"
	"testing"
	"time"

	"tailroom/replay/trace"
)

// The outputs are long enough for the pool to fill before the first ends, and so short that each request
// holds nearly its full length from the start. What it has yet to grow by can let one more in.
func TestSizeAgreesWithAReplayOnHowManyRequestsFit(t *testing.T) {
	const output = 600
	for _, c := range []struct {
		knobs  string
		tokens int32
	}{
		{"model: llama-3.1-8b", 30_000},
		{"model: llama-3.1-8b, num_speculative_tokens: 3, acceptance_length: 1", 30_000},
		{"model: mistralai/Mistral-7B-v0.1", 30_000},
		{"model: mistralai/Mistral-7B-v0.1, async_scheduling: false", 30_000},
		{"model: gpt-oss-20b", 60_000},
		{"model: gemma-3-27b, tensor_parallel_size: 2", 30_000},
		{"model: gemma-3-27b, kv_groups: [0], tensor_parallel_size: 2", 30_000},
		{"model: qwen3.5-27b", 30_000},
		{"model: qwen3.5-27b, enable_prefix_caching: false", 30_000},
		{"model: qwen3.5-27b, num_speculative_tokens: 2, speculative_method: mtp, acceptance_length: 1", 30_000},
	} {
		run := mustRun(t, steady(300, 0, c.tokens-output, output), c.knobs)
		fit, ran := run.Setup.Memory.Fit(int(c.tokens)), int(run.Replicas[0].Steps.Total().MaxRunning)
		if ran < fit || ran > fit+1 {
			t.Errorf("%s: size says that %d fit, and the replay ran %d", c.knobs, fit, ran)
		}
		t.Log(c.knobs, fit, ran)
	}
}

// sharing is requests, far apart, that have a prefix of so many tokens in common and then go their own ways.
func sharing(t *testing.T, requests, prefixTokens, promptTokens int) *trace.Trace {
	t.Helper()
	b := trace.Builder{HashBlockSize: 16}
	for i := range requests {
		hashes := make([]uint64, promptTokens/16)
		for at := prefixTokens / 16; at < len(hashes); at++ {
			hashes[at] = uint64(1 + i)
		}
		r := trace.NewRequest(time.Duration(i)*time.Minute, int32(promptTokens), 5)
		if err := b.Add(r, trace.Extra{Hashes: hashes}); err != nil {
			t.Fatal(err)
		}
	}
	return b.Build()
}

func TestGroupsLimitPrefixHits(t *testing.T) {
	for knobs, want := range map[string]string{
		"model: llama-3.1-8b":                            "[0 2000 2000]",
		"model: llama-3.1-8b, num_speculative_tokens: 3": "[0 1984 1984]",
		"model: gpt-oss-20b":                             "[0 2000 2000]",
		// The second request finds where the prefix ends, and caches the window there for the third.
		"model: gpt-oss-20b, prefix_cache_retention_interval: 0": "[0 0 2000]",
		// So too with a state, and that only at a boundary of the enlarged blocks of 784 tokens.
		"model: qwen3.5-27b": "[0 0 1568]",
	} {
		var cached []int32
		for _, q := range mustRun(t, sharing(t, 3, 2000, 6000), knobs).Requests {
			cached = append(cached, q.Cached)
		}
		if got := fmt.Sprint(cached); got != want {
			t.Errorf("%s: the hits are %s, want %s", knobs, got, want)
		}
	}
}
