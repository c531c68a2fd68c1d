package scenario

import (
	"strings"
	"testing"
)

func TestAnSLOIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"ttft.p99=2s":                       "ttft.p99=2s",
		"ttft.p99<2s":                       "ttft.p99=2s",
		"ttft p99 < 2s":                     "ttft.p99=2s",
		"p99 TTFT <= 2 s":                   "ttft.p99=2s",
		"P99.9 itl ≤ 30 ms":                 "itl.p99.9=30ms",
		"itl p99.9 under 30 msec":           "itl.p99.9=30ms",
		"p95_e2e within 1.5 minutes":        "e2e.p95=1m30s",
		"median tpot at most 0.02 seconds":  "tpot.p50=20ms",
		"long: max ttft < 5 sec":            "long:ttft.max=5s",
		"session p90 under 1 h 30 mins":     "session.p90=1h30m",
		"rejected < 5 %":                    "rejected=5%",
		"throughput>=2000":                  "throughput=2000",
		"Throughput at least 2000 tokens/s": "throughput=2000",
		"over 4k, a>b=c:d:ttft.p99=2s":      "over 4k, a>b=c:d:ttft.p99=2s",
	} {
		if slo, err := ParseSLO(text); err != nil || slo.String() != want {
			t.Errorf("%s is %v (%v), want %s", text, slo, err, want)
		}
	}
}

func TestAMisshapenSLOIsToldWhy(t *testing.T) {
	for text, want := range map[string]string{
		"ttft.p99=2s,itl.p99=30ms": "one objective at a time",
		"ttft p99 2s":              "one objective at a time",
		"ttft p99 > 2s":            "a lower latency is better",
		"p99 itl at least 2s":      "a lower latency is better",
		"rejected >= 5%":           "a lower share of rejected requests is better",
		"throughput < 2000":        "more throughput is better",
		"mean ttft < 2s":           "needs a percentile",
		"ttft < 2s":                "needs a percentile",
		"ttft p99 < 2":             "with a unit",
		"long ttft p99 < 2s":       "a class goes in front with a colon",
		"rejected p99 < 5%":        "is not ttft",
	} {
		if _, err := ParseSLO(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}
