package result

import (
	"testing"

	"tailroom/replay/scenario"
)

func TestAFigureIsNeverRoundedAcrossItsLimit(t *testing.T) {
	for _, c := range []struct {
		slo   string
		value float64
		want  string
	}{
		{"ttft.p99=2s", 2004, "2.004 s"},
		{"ttft.p99=2s", 2000.3, "2.0003 s"},
		{"ttft.p99=2s", 2010, "2.01 s"},
		{"ttft.p99=2s", 1999, "2.00 s"},
		{"ttft.p99=1236ms", 1235.5, "1.236 s"},
		{"itl.p99=100ms", 100.3, "100.3 ms"},
		{"itl.p99=50ms", 50, "50.0 ms"},
		{"e2e.p99=1h", 3_620_000, "3620 s"},
		{"throughput=1000", 999.6, "999.6 tokens/s"},
		{"throughput=1000", 1000.4, "1000 tokens/s"},
		{"rejected=1%", 1.004, "1.004%"},
		{"rejected=1%", 0.9996, "1%"},
	} {
		slo, err := scenario.ParseSLO(c.slo)
		if err != nil {
			t.Fatal(err)
		}
		if got := (&Verdict{SLO: slo, Value: &c.value}).Observed(); got != c.want {
			t.Errorf("against %s, %g reads %q, want %q", c.slo, c.value, got, c.want)
		}
	}
}
