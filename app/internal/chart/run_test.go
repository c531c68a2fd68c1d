package chart

import (
	"math"
	"slices"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func mixedTrace(t *testing.T) *trace.Trace {
	t.Helper()
	var b trace.Builder
	for i := range 400 {
		input, output := 30+i%50, 40+i%90
		if i%20 == 7 {
			input, output = 5000, 5
		}
		request := trace.NewRequest(time.Duration(i)*40*time.Millisecond, int32(input), int32(output))
		request.TTFT, request.E2E = 50*time.Millisecond, time.Second
		if err := b.Add(request, trace.Extra{}); err != nil {
			t.Fatal(err)
		}
	}
	return b.Build()
}

func replayed(t *testing.T, knobs ...string) *result.Run {
	t.Helper()
	var s scenario.Scenario
	for pair := range slices.Chunk(append([]string{"step_ms", "10", "max_num_batched_tokens", "128", "max_num_seqs", "64"}, knobs...), 2) {
		if err := s.Set(pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	run, err := replay.Run(t.Context(), mixedTrace(t), s, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestOneBadStepInAMillionStaysVisible(t *testing.T) {
	run := replayed(t)
	log := &result.StepLog{}
	for i := range 1_000_000 {
		step := engine.Step{Start: time.Duration(i) * time.Millisecond, Duration: time.Millisecond, Decodes: 4, FreeBlocks: 900}
		if i == 765_432 {
			step.PrefillTokens, step.Prefills, step.FreeBlocks, step.Preemptions = 120, 1, 10, 1
		}
		log.Append(&step)
	}
	run.Replicas[0].Steps, run.Replicas[0].Blocks = log, 1000
	r, whole := Of(run), View{To: 1000 * time.Second, Bins: 300}

	tallest := slices.MaxFunc(r.Allocation(whole).Layers[0].(Area).Blocks, func(a, b Block) int { return int(a.High - b.High) })
	if tallest.High != 124 || tallest.From > 769 || tallest.To < 762 {
		t.Errorf("the largest step is drawn as %+v", tallest)
	}
	headroom := r.Headroom(whole)
	if !slices.ContainsFunc(headroom.Layers[0].(Area).Blocks, func(b Block) bool { return b.High == 0.01 }) || len(headroom.Layers[2].(Points).Points) != 1 {
		t.Error("the dip in headroom or its preemption is lost")
	}
	near := r.Allocation(View{From: 765_425 * time.Millisecond, To: 765_440 * time.Millisecond, Bins: 300})
	if reading := near.Describe(765.4325, 0); reading.Title != "Step 765,432 at 12:45.432" || reading.Rows[0].Value != "120" {
		t.Errorf("zoomed in, the step reads %+v", reading)
	}
}

func TestWaitsMatchCountingEveryRequest(t *testing.T) {
	r := Of(replayed(t, "replicas", "2", "load", "3"))
	for _, v := range []View{{Bins: 37}, {From: time.Second, To: 3 * time.Second, Bins: 50, Replica: 2}} {
		v = r.complete(v)
		for _, b := range r.bandsIn(v) {
			oldest, most := b.oldest(v), b.most(v)
			for bin := range v.Bins {
				wantAge, wantCount := countWaits(r.run, v, bin, b.color == Series(1))
				if oldest[bin] != millis(wantAge) || most[bin] != float64(wantCount) {
					t.Fatalf("%+v, %s, bin %d: %v ms and %v waiting, want %v and %d", v, b.name, bin, oldest[bin], most[bin], wantAge, wantCount)
				}
			}
		}
	}
}

func countWaits(run *result.Run, v View, bin int, long bool) (age time.Duration, count int) {
	from, to := v.edge(bin), v.edge(bin+1)
	waits := slices.DeleteFunc(slices.Clone(run.Requests), func(q result.Request) bool {
		return (q.Input >= 4096) != long || q.Arrival >= to || q.WaitEnd() <= from || (v.Replica > 0 && int(q.Replica) != v.Replica-1)
	})
	for _, q := range waits {
		age = max(age, min(q.WaitEnd(), to)-q.Arrival)
		at, together := max(q.Arrival, from), 0
		for _, other := range waits {
			if other.Arrival <= at && other.WaitEnd() > at {
				together++
			}
		}
		count = max(count, together)
	}
	return age, count
}

func TestTailShowsTheNeverServedAndLeadsToARequest(t *testing.T) {
	run := replayed(t, "load", "4", "ttft_timeout", "1s")
	if run.Summary.TTFT.Never == 0 {
		t.Fatal("everyone was served")
	}
	c := Of(run).Tail(scenario.TTFT, Of(replayed(t)))
	long := run.ClassIndex(scenario.LongClass)
	if points := c.Layers[long].(Line).Points; !math.IsInf(points[len(points)-1].Y, 1) {
		t.Errorf("the long prompts' curve ends at %v", points[len(points)-1])
	}
	if pinned := c.Layers[2].(Line); !pinned.Dashed {
		t.Errorf("the pinned curve is %+v", pinned)
	}
	want := run.Summary.Classes[scenario.ShortClass].TTFT.P50
	short := run.ClassIndex(scenario.ShortClass)
	if reading := c.Describe(NinesOf(50), 0); reading.Title != "p50" || reading.Rows[short].Value != want.String() {
		t.Errorf("the median reads %+v, want %s", reading, want)
	}
	if id, ok := c.Request(Hit{X: NinesOf(50), Layer: short}); !ok || run.Requests[id].TTFT() != want {
		t.Errorf("a click on the median finds request %d, want one with a TTFT of %s", id, want)
	}
}

func TestRatesAddUpToTheSummary(t *testing.T) {
	run := replayed(t, "num_gpu_blocks_override", "400", "kv_admission", "chunk", "load", "3")
	_, periods := Of(run).coarse(View{})
	var sum period
	for _, p := range periods {
		sum.offered, sum.good, sum.recomputed, sum.output = sum.offered+p.offered, sum.good+p.good, sum.recomputed+p.recomputed, sum.output+p.output
	}
	s := &run.Summary
	if *s.RecomputedTokens == 0 || sum.recomputed != float64(*s.RecomputedTokens) {
		t.Errorf("%v tokens recomputed, want %d and not 0", sum.recomputed, *s.RecomputedTokens)
	}
	if sum.offered != 400 || sum.good != float64(s.Requests.Completed) || math.Round(sum.output) != float64(s.OutputTokens-s.Requests.Completed) {
		t.Errorf("the periods add up to %+v, and the summary has %+v", sum, s.Figures)
	}
}

func TestEveryChartDrawsOrSaysWhyNot(t *testing.T) {
	logged, err := replay.Measured(mixedTrace(t), scenario.Scenario{})
	if err != nil {
		t.Fatal(err)
	}
	scraped := *logged
	scraped.Scrapes = []result.Scrape{{At: time.Second, KVUsage: 0.25, Running: 3}, {At: 2 * time.Second, KVUsage: 0.5, Running: 5}}
	runs := map[string]*result.Run{
		"one replica": replayed(t), "split": replayed(t, "replicas", "2", "prefill_replicas", "1", "lose_replica_at", "5s"),
		"logged": logged, "scraped": &scraped, "nothing yet": {Setup: logged.Setup},
	}
	for name, run := range runs {
		r := Of(run)
		for _, source := range []Source{
			r.Allocation, r.Headroom, r.Decoding, r.StepTime, r.Waiting, r.Queue, r.Goodput, r.HitRate, r.Recompute, r.Speed, r.HandOffs,
			r.TTFTByLength, r.Chunks, r.Outcomes, r.Causes, Still(r.Tail(scenario.ITL, nil)), Still(Tails(scenario.E2E, "", Named{"a", run})),
		} {
			c := source(View{Replica: 1})
			if _, _, _, _, drawn := c.Render(screen()).Area(); drawn == (c.Empty != "") {
				t.Errorf("%s, %s: drawn is %v, and the reason %q", name, c.Title, drawn, c.Empty)
			}
		}
	}
	if c := Of(logged).Headroom(View{}); c.Empty == "" {
		t.Error("a log has no headroom to show")
	}
	if points := Of(&scraped).Headroom(View{}).Layers[0].(Line).Points; !slices.Equal(points, []XY{{1, 0.75}, {2, 0.5}}) {
		t.Errorf("the server's headroom is %v", points)
	}
}
