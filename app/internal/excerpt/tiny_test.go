package excerpt

import (
	"testing"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/replay"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestARunOfOneTokenAndOneOfNothingCanBeZoomed(t *testing.T) {
	var b trace.Builder
	if err := b.Add(trace.NewRequest(0, 1, 1), trace.Extra{}); err != nil {
		t.Fatal(err)
	}
	one, err := replay.Run(t.Context(), b.Build(), scenario.Scenario{}, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	none := *one // as a measured run's first snapshot
	none.Requests = nil
	none.Summarize(nil)
	runs := []*chart.Run{chart.Of(&none), chart.Of(one)}
	for requests, run := range runs {
		v, other := chart.View{To: time.Millisecond}, runs[1-requests]
		scope, err := (&Scope{Whole: run, WholePinned: other}).Narrow(t.Context(), v.From, v.To)
		if err != nil {
			t.Fatal(err)
		}
		if now, before := scope.Summaries(); now.Requests.Offered != int64(requests) || before == nil {
			t.Errorf("the range has %d of %d requests, against %v", now.Requests.Offered, requests, before)
		}
		for _, c := range []*chart.Chart{
			scope.Tail(scenario.TTFT), scope.Tail(scenario.ITL), run.Timeline(nil, 0)(v),
			run.Linked(run.Against(other, "pinned", (*chart.Run).Waiting, v), v, 0),
			run.Against(other, "pinned", (*chart.Run).StepTime, v),
		} {
			for _, side := range []float64{1, 40, 300} {
				c.Render(chart.Style{Width: side, Height: side, Density: 1, Button: chart.Maximise, Whole: v})
			}
		}
	}
}
