package replay_test

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tailroom/engine"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// fourHours has a request every so often. Those at the given indexes have prompts that take a second.
func fourHours(every time.Duration, slow ...int) *trace.Trace {
	tr := steady(int(4*time.Hour/every), every, 10, 2)
	for _, i := range slow {
		tr.Requests[i].Input = 25_600
	}
	return tr
}

const smallBudget = tenMS + "max_num_batched_tokens: 256, max_num_seqs: 8, "

func missedWindows(run *result.Run) (starts []time.Duration) {
	for _, w := range run.Summary.Windows.List {
		if !w.Met {
			starts = append(starts, time.Duration(w.Start))
		}
	}
	return starts
}

func TestAPooledVerdictHidesABadHour(t *testing.T) {
	// Five slow requests are over 1% of the third hour's 360, and under 1% of the run's.
	tr, slo := fourHours(10*time.Second, 720, 730, 740, 750, 1079), smallBudget+"slo: [ttft.p99=500ms]"
	pooled, held := mustRun(t, tr, slo), mustRun(t, tr, slo+", slo_window: 1h")
	whole := mustRun(t, tr, slo+", slo_window: 0")
	const warning = "missed in 1 of its 4 windows of 1 h, at worst with 1.00 s in the one that starts at 2:00:00"
	if !*pooled.Summary.SLOMet || !warns(&pooled.Summary, warning) {
		t.Errorf("without slo_window: %v", pooled.Summary.Warnings)
	}
	v := held.Summary.SLOs[0]
	if *held.Summary.SLOMet || v.Usage() != 2 || *v.Window != result.Latency(2*time.Hour) ||
		warns(&held.Summary, "window") {
		t.Errorf("with slo_window: %+v, %v", v, held.Summary.Warnings)
	}
	if got := missedWindows(held); !slices.Equal(got, []time.Duration{2 * time.Hour}) {
		t.Errorf("the windows that missed start at %v", got)
	}
	if !*whole.Summary.SLOMet || whole.Summary.Windows != nil || warns(&whole.Summary, "window") {
		t.Errorf("slo_window 0 is the whole run: %v", whole.Summary.Warnings)
	}
	var back result.Summary
	data, err := json.Marshal(held.Summary)
	if err != nil || json.Unmarshal(data, &back) != nil || !reflect.DeepEqual(back.Windows, held.Summary.Windows) {
		t.Errorf("the windows do not survive JSON (%v)", err)
	}
}

func TestThinWindows(t *testing.T) {
	// A window has 10 requests, and the run 240.
	for _, c := range []struct {
		name, knobs string
		slow        []int
		met         bool
		missed      int
	}{
		{"one slow request is let off", "slo: [ttft.p99=500ms]", []int{3}, true, 0},
		{"two are not", "slo: [ttft.p99=500ms]", []int{3, 4}, false, 1},
		{"the whole run still counts them", "slo: [ttft.p99=500ms]", []int{3, 13, 23}, false, 0},
		{"a maximum lets nobody off", "slo: [ttft.max=500ms]", []int{3}, false, 1},
		{"a class has its own ranks", "slo: ['long:ttft.p50=500ms']", []int{3, 4}, false, 1},
		{"one rejection is let off", "max_model_len: 999, slo: [rejected=1%]", []int{3}, true, 0},
		{"two rejections are not", "max_model_len: 999, slo: [rejected=1%]", []int{3, 4}, false, 1},
	} {
		s := mustRun(t, fourHours(time.Minute, c.slow...), smallBudget+"slo_window: 10m, "+c.knobs).Summary
		if *s.SLOMet != c.met || s.Windows.Missed != c.missed || (s.SLOs[0].Usage() <= 1) != c.met {
			t.Errorf("%s: %+v, with %d windows missed", c.name, s.SLOs[0], s.Windows.Missed)
		}
	}
}

func TestManyWindowsAreListedInGroups(t *testing.T) {
	run := mustRun(t, fourHours(10*time.Second, 1000), smallBudget+"slo: [ttft.max=500ms], slo_window: 10s")
	f := run.Summary.Windows
	missed := slices.DeleteFunc(slices.Clone(f.List), func(w result.Window) bool { return w.Met })
	if f.Count != 1440 || f.Missed != 1 || len(f.List) != 480 || len(missed) != 1 || missed[0].Requests != 3 {
		t.Errorf("%d windows in %d entries, of which these missed: %+v", f.Count, len(f.List), missed)
	}
}

func TestITLByWindow(t *testing.T) {
	// In the second hour a long prompt's chunks slow the stream before it.
	tr := steady(400, 30*time.Second, 10, 100)
	for i := 130; i < 140; i += 2 {
		tr.Requests[i].Arrival, tr.Requests[i].Input = tr.Requests[i-1].Arrival+50*time.Millisecond, 80_000
	}
	const slo = "max_num_batched_tokens: 2048, slo: [itl.p99=30ms]"
	pooled, held := mustRun(t, tr, slo), mustRun(t, tr, slo+", slo_window: 1h")
	got := missedWindows(held)
	if !*pooled.Summary.SLOMet || *held.Summary.SLOMet || !slices.Equal(got, []time.Duration{time.Hour}) {
		t.Errorf("the windows that missed start at %v, and the whole run has %+v", got, pooled.Summary.ITL)
	}
	if !reflect.DeepEqual(held.Gaps, mustRun(t, tr, "max_num_batched_tokens: 2048").Gaps) {
		t.Error("the windows' gaps do not add up to the run's")
	}
	held.Summarize(nil)
	if held.Summary.Windows != nil || !warns(&held.Summary, "is judged over the whole run") {
		t.Errorf("a run without its gaps' times must say so: %v", held.Summary.Warnings)
	}
}

func TestWindowsDoNotDependOnFastPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr, text := drawAutoscaled(t)
		s := knobs(t, text+", slo_window: 1s, slo: [itl.p50=10ms]")
		fast, err := replay.Run(context.Background(), tr, s, replay.Options{})
		if err != nil {
			t.Fatal(err)
		}
		everyStep := replay.Options{OnStep: func(int, *engine.Step, *engine.Batch) error { return nil }}
		watched, err := replay.Run(context.Background(), tr, s, everyStep)
		if err != nil || fast.Summary.Windows.Count < 2 || !reflect.DeepEqual(fast.Summary, watched.Summary) {
			t.Fatalf("a watched replay has other windows (%v)", err)
		}
	})
}
