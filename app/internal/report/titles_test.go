package report

import (
	"slices"
	"strings"
	"testing"
)

func TestLongNamesKeepWhatTellsThemApart(t *testing.T) {
	const trace = "AzureLLMInferenceTrace_conv.csv"
	for _, c := range []struct{ names, want []string }{
		{[]string{trace, trace + ", floor 104"}, []string{trace, "floor 104"}},
		{[]string{"budget 256, floor 8, " + trace, "budget 256, floor 64, " + trace}, []string{"floor 8", "floor 64"}},
		{[]string{"chat, before", "chat, after"}, []string{"chat, before", "chat, after"}},
	} {
		compared := Comparison{Runs: make([]Run, len(c.names))}
		for i, name := range c.names {
			compared.Runs[i].Name = name
		}
		if compared.nameRuns(); !slices.Equal(compared.Titles(), c.want) {
			t.Errorf("%q are titled %q", c.names, compared.Titles())
		}
	}
}

func TestTheConclusionSpeaksOfTheRequestsThatAnSLOIsFor(t *testing.T) {
	tr := blocked(t)
	c := compared(t, replayed(t, "before", tr, "slo: ttft.p50=50ms"),
		replayed(t, "after", tr, "{slo: ttft.p50=50ms, long_prefill_token_threshold: 50}"))
	if !strings.Contains(c.Conclusion, "cuts TTFT p50 from 110 ms to 10.0 ms") {
		t.Error(c.Conclusion)
	}
}
