package result

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// served is a request that waits so long, then gets a token every 10 ms until its eleventh.
func served(class uint16, ttft time.Duration) Request {
	q := Request{Record: engine.NewRecord(), Input: 100, Output: 11, Class: class}
	q.FirstToken, q.End, q.Generated, q.Outcome = ttft, ttft+100*time.Millisecond, 11, engine.Completed
	return q
}

func unserved(class uint16, outcome engine.Outcome) Request {
	q := Request{Record: engine.NewRecord(), Input: 100, Output: 11, Class: class}
	q.Outcome = outcome
	return q
}

func times(n int, q Request) []Request { return slices.Repeat([]Request{q}, n) }

func summarized(t *testing.T, slos string, groups ...[]Request) Summary {
	t.Helper()
	run := &Run{Setup: &scenario.Setup{}, Classes: []string{"short", "long"}, Gaps: make([]Histogram, 2), Requests: slices.Concat(groups...)}
	for _, text := range strings.Fields(slos) {
		slo, err := scenario.ParseSLO(text)
		if err != nil {
			t.Fatal(err)
		}
		run.Setup.Used.AddSLO(slo)
	}
	run.Summarize(nil)
	return run.Summary
}

func TestOnlyAnOpenAllowanceLeavesTheRanks(t *testing.T) {
	quick := func(n int) []Request { return times(n, served(1, time.Second)) }
	rejected := func(n int) []Request { return times(n, unserved(1, engine.Rejected)) }
	cut := served(1, time.Second)
	cut.Outcome = engine.Cancelled
	for _, c := range []struct {
		slos     string
		requests [][]Request
		met      bool
	}{
		{"long:ttft.p99=2s", [][]Request{quick(96), rejected(4)}, false},
		{"long:ttft.p99=2s long:rejected=5%", [][]Request{quick(96), rejected(4)}, true},
		{"ttft.p99=2s long:rejected=5%", [][]Request{quick(96), rejected(4)}, true},
		{"long:ttft.p99=2s rejected=5%", [][]Request{quick(96), rejected(4)}, true},
		{"long:ttft.p99=2s short:rejected=5%", [][]Request{quick(96), rejected(4)}, false},
		{"long:ttft.p50=2s long:rejected=5%", [][]Request{quick(94), rejected(6)}, false},
		{"long:ttft.p99=2s long:rejected=5%", [][]Request{quick(96), times(4, unserved(1, engine.TimedOut))}, false},
		{"ttft.p99=2s cancelled=5%", [][]Request{quick(92), times(4, cut), times(4, unserved(1, engine.TimedOut))}, false},
		{"e2e.p99=2s cancelled=5%", [][]Request{quick(96), times(4, cut)}, true},
		{"itl.p99=30ms", [][]Request{rejected(10)}, false},
		{"short:itl.p99=30ms short:rejected=0%", [][]Request{quick(10)}, true},
		{"throughput=100", [][]Request{quick(11)}, true},
		{"throughput=100", [][]Request{quick(9)}, false},
	} {
		if s := summarized(t, c.slos, c.requests...); *s.SLOMet != c.met {
			t.Errorf("%s with %+v: met is %v", c.slos, s.Requests, *s.SLOMet)
		}
	}
	if s := summarized(t, "ttft.p99=2s rejected=5%", quick(96), rejected(4)); s.TTFT.P99 != Never || s.Unexcused != 0 {
		t.Errorf("an allowance must not change the percentiles shown: %+v", s.TTFT)
	}
}

func TestGoodputHoldsEachClassToItsOwnTarget(t *testing.T) {
	requests := [][]Request{times(2, served(0, 400*time.Millisecond)), times(3, served(0, 900*time.Millisecond)), times(4, served(1, 1900*time.Millisecond))}
	for slos, want := range map[string]float64{"": 4.5, "ttft.p99=500ms": 1, "ttft.p99=500ms long:ttft.p95=2s": 3, "long:itl.p99=9ms": 2.5} {
		if got := summarized(t, slos, requests...).GoodputPerS; got != want {
			t.Errorf("under %q goodput is %g a second, want %g", slos, got, want)
		}
	}
}

func TestSummaryJSON(t *testing.T) {
	want := summarized(t, "ttft.p99=1s", times(97, served(0, 41_200_001)), times(3, unserved(0, engine.TimedOut)))
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{`"ttft_ms":{"p50":41.200001,"p90":41.200001,"p95":41.200001,"p99":null,"max":null,"count":100,"never":3,`, `"timed_out":3`, `"slo_met":false`, `"warnings":[]`} {
		if !strings.Contains(string(data), part) {
			t.Errorf("%s\nlacks %s", data, part)
		}
	}
	var got Summary
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read back (%v) as\n%+v, want\n%+v", err, got, want)
	}
}
