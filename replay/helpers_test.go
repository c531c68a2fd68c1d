package replay_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tailroom/internal/shareddata"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// knobs reads a scenario written as the inside of a YAML mapping.
func knobs(tb rapid.TB, text string) (s scenario.Scenario) {
	tb.Helper()
	if err := s.Apply("test", "", []byte("{"+text+"}")); err != nil {
		tb.Fatal(err)
	}
	return s
}

func mustRun(tb testing.TB, tr *trace.Trace, text string) *result.Run {
	tb.Helper()
	run, err := replay.Run(tb.Context(), tr, knobs(tb, text), replay.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return run
}

func publicTrace(tb testing.TB, path string) *trace.Trace {
	tb.Helper()
	tr, _, err := read.Open(tb.Context(), []string{shareddata.Path(tb, strings.Split("traces/"+path, "/")...)}, read.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return tr
}

const (
	azureConversation = "azure2023/AzureLLMInferenceTrace_conv.csv"
	azureCode         = "azure2023/AzureLLMInferenceTrace_code.csv"
	mooncake          = "mooncake/conversation_trace.jsonl"
)

// steady is n equal requests, one every gap.
func steady(n int, gap time.Duration, input, output int32) *trace.Trace {
	tr := &trace.Trace{Name: "steady"}
	for i := range n {
		tr.Requests = append(tr.Requests, trace.Request{
			Arrival: time.Duration(i) * gap, Input: input, Output: output, Cancel: trace.None, TTFT: trace.None, E2E: trace.None,
		})
	}
	return tr
}

func ms(n float64) result.Latency { return result.Latency(n * float64(time.Millisecond)) }
