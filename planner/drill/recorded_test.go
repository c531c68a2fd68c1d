package drill

import (
	"fmt"
	"testing"
	"time"

	"tailroom/internal/shareddata"
	"tailroom/planner/diagnose"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func recorded(tb testing.TB, path ...string) *trace.Trace {
	tr, _, err := read.Open(tb.Context(), []string{shareddata.Path(tb, append([]string{"traces"}, path...)...)}, read.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return tr
}

func TestIncidentsAreToldApartInRecordedTraffic(t *testing.T) {
	for _, c := range []struct {
		path     []string
		replicas int
	}{
		{[]string{"azure2023", "AzureLLMInferenceTrace_conv.csv"}, 1},
		{[]string{"azure2023", "AzureLLMInferenceTrace_code.csv"}, 2},
		{[]string{"mooncake", "conversation_trace.jsonl"}, 8},
	} {
		tr := must(recorded(t, c.path...).Select(trace.Selection{Spread: true, To: 12 * time.Minute}, 1))
		healthy := run(t, tr, scenario.Scenario{Replicas: c.replicas, Router: scenario.PrefixAware})
		for _, fault := range Faults() {
			if fault == LostPrefixHits && len(tr.HashIDs) == 0 {
				continue
			}
			faulty, knobs := Incident{Fault: fault, Times: 2.5}.Inject(healthy, tr)
			today, want := run(t, faulty, knobs), fault.Cause()
			if fault == SmallerPool && len(tr.HashIDs) > 0 && *today.Summary.Preemptions == 0 {
				want = diagnose.CacheMisses // the pool still holds all that runs, and only the cache has shrunk
			}
			expect(t, fmt.Sprint(c.path[1], ", ", fault), diagnose.Case{Run: today, Trace: faulty, Baseline: healthy}, want)
		}
	}
}

func BenchmarkExamineTheAzureHour(b *testing.B) {
	tr := recorded(b, "azure2023", "AzureLLMInferenceTrace_conv.csv")
	for _, load := range []float64{1, 6} {
		c := diagnose.Case{Run: run(b, tr, scenario.Scenario{Load: load}), Trace: tr}
		b.Run(fmt.Sprint("glance at load ", load), func(b *testing.B) {
			for b.Loop() {
				must(diagnose.Glance(c.Run, tr))
			}
		})
		b.Run(fmt.Sprint("in full at load ", load), func(b *testing.B) {
			for b.Loop() {
				must(diagnose.Examine(c))
			}
		})
	}
}
