package chart

import (
	"testing"
	"time"

	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func TestAMarkSaysMissedOnlyIfEveryRunMissed(t *testing.T) {
	slo := scenario.SLO{Metric: scenario.TTFT, Percentile: 99, Limit: time.Second}
	judged := func(verdicts ...result.Verdict) Named {
		return Named{Run: &result.Run{Summary: result.Summary{SLOs: verdicts}}}
	}
	met, unjudged := judged(result.Verdict{SLO: slo, Met: true, Value: new(1.0)}), judged()
	missed, inWindow := judged(result.Verdict{SLO: slo}), judged(result.Verdict{SLO: slo, Window: new(result.Latency)})
	for _, c := range []struct {
		runs []Named
		want string
	}{
		{[]Named{met, unjudged, unjudged}, "all p99 limit"},
		{[]Named{met, missed, unjudged}, "all p99 limit"},
		{[]Named{met, met, met}, "all p99 met"},
		{[]Named{inWindow, missed, inWindow}, "all p99 missed"},
	} {
		if got := markOf(slo, c.runs); got.label != c.want {
			t.Errorf("%v is marked %q, want %q", got.about.Rows, got.label, c.want)
		}
	}
}

func TestAClickOnATailOpensARequestOfTheClassClicked(t *testing.T) {
	run := replayed(t)
	run.Setup.Used.SLOs = []scenario.SLO{
		{Metric: scenario.TTFT, Class: scenario.LongClass, Percentile: 95, Limit: time.Second},
	}
	run.Summarize(nil)
	c := Of(run).Tail(scenario.TTFT, nil)
	id, ok := c.Request(Hit{X: NinesOf(95), Layer: len(c.Layers) - 1})
	if class := run.Classes[run.Requests[id].Class]; !ok || class != scenario.LongClass {
		t.Errorf("the mark of the long class's SLO opens a request of class %s", class)
	}
}
