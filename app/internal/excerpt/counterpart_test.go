package excerpt

import (
	"testing"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/replay"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
)

func TestTheSameRequestsAreComparedWhereverTheyArrived(t *testing.T) {
	for _, c := range [][2]string{{"", "concurrency=64"}, {"users=2", "users=2 load=2"}, {"concurrency=8", ""}} {
		e := cut(t, replayed(t, c[0]), time.Second, 2*time.Second)
		other, err := e.In(t.Context(), replayed(t, c[1]))
		if err != nil {
			t.Fatal(err)
		}
		if other.First != e.First || len(other.Run.Requests) != len(e.Run.Requests) {
			t.Errorf("%q: %d requests from id %d are compared with %d from id %d",
				c, len(e.Run.Requests), e.First, len(other.Run.Requests), other.First)
		}
	}
}

func TestRangesOfSessionsAddUpAndCanAllBeDrawn(t *testing.T) {
	agents, err := sample.Get("agents")
	if err != nil {
		t.Fatal(err)
	}
	tr, err := agents.Trace(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, knobs := range []string{
		"seed: 0", "users: 3, ttft_timeout: 1s", "replicas: 2, lose_replica_at: 50s", "data_parallel_size: 2",
		"users: 2, num_speculative_tokens: 2, replicas: 2, prefill_replicas: 1", "users: 3, kv_offloading_size: 64",
		"autoscale: true, max_replicas: 3, users: 3", "max_model_len: 64",
	} {
		var s scenario.Scenario
		text := "{slo: [ttft.p90=1s, itl.p99=50ms, session.p90=5m], slo_window: 30s, " + knobs + "}"
		if err := s.Apply("test", "", []byte(text)); err != nil {
			t.Fatal(err)
		}
		run, err := replay.Run(t.Context(), tr, s, replay.Options{})
		if err != nil {
			t.Fatalf("%s: %v", knobs, err)
		}
		var offered, never, gaps int64
		whole, allKnown := &Scope{Whole: chart.Of(run)}, true
		const width = 40 * time.Second
		for from, end := time.Duration(0), time.Duration(run.Summary.End); from <= end+width; from += width {
			scope, err := whole.Narrow(t.Context(), from, from+width-1)
			if err != nil {
				t.Fatal(err)
			}
			part := &scope.Part.Run.Summary
			offered, never, gaps = offered+part.Requests.Offered, never+part.TTFT.Never, gaps+part.ITL.Count
			allKnown = allKnown && scope.Narrows(scenario.ITL)
			small := chart.Style{Width: 300, Height: 150, Density: 1}
			scope.Tail(scenario.TTFT).Render(small)
			whole.Whole.Timeline(nil, 0)(chart.View{From: from, To: from + width}).Render(small)
		}
		want := &run.Summary
		if offered != want.Requests.Offered || never != want.TTFT.Never || allKnown && gaps != want.ITL.Count {
			t.Errorf("%s: the ranges have %d requests, %d never served and %d gaps; want %d, %d and %d",
				knobs, offered, never, gaps, want.Requests.Offered, want.TTFT.Never, want.ITL.Count)
		}
	}
}
