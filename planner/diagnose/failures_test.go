package diagnose

import (
	"math"
	"slices"
	"testing"
	"time"

	"tailroom/replay"
	"tailroom/replay/generate"
	"tailroom/replay/result"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replayed is the case of some traffic under knobs, which are laid over a scenario file.
func replayed(tb testing.TB, tr *trace.Trace, file []byte, knobs string) Case {
	tb.Helper()
	var s scenario.Scenario
	for _, layer := range [][]byte{file, []byte("{" + knobs + "}")} {
		if len(layer) > 0 {
			if err := s.Apply("test", "", layer); err != nil {
				tb.Fatal(err)
			}
		}
	}
	return Case{Run: must(replay.Run(tb.Context(), tr, s, replay.Options{})), Trace: tr}
}

func sampled(tb testing.TB, name, knobs string) Case {
	s := must(sample.Get(name))
	return replayed(tb, must(s.Trace(tb.Context())), s.Scenario, knobs)
}

func generated(tb testing.TB, recipe, knobs string) Case {
	return replayed(tb, must(must(generate.Parse([]byte(recipe))).Generate(tb.Context(), generate.Options{})), nil, knobs)
}

// first verifies only the first finding, and fails unless it has the cause.
func first(t *testing.T, c Case, want Cause) *Finding {
	t.Helper()
	report := must(Examine(c))
	if len(report.Findings) == 0 || report.Findings[0].Cause != want {
		t.Fatalf("want %s, got %s", want, report.Headline)
	}
	report.Findings = report.Findings[:1]
	if err := report.Verify(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	return &report.Findings[0]
}

func offers(f *Finding, knob string) bool {
	changes := func(fix Fix) bool {
		return slices.ContainsFunc(fix.Changes, func(c Change) bool { return c.Knob == knob })
	}
	return f.Fix != nil && (changes(*f.Fix) || slices.ContainsFunc(f.Alternatives, changes))
}

func TestEachReportedFailureIsShownNamedAndMended(t *testing.T) {
	const second = result.Latency(time.Second)
	for _, c := range []struct {
		sample string
		shows  func(*result.Run) bool
		cause  Cause
		phase  Phase
		knob   string // that the report gives, which must be among those offered
	}{
		{"blocked-by-a-long-prompt", func(r *result.Run) bool {
			short := r.Summary.Classes["short"].TTFT
			return short.P50 < second/10 && short.Max > 5*second
		}, HeadOfLine, Queue, "long_prefill_token_threshold"},
		{"frozen-streams", func(r *result.Run) bool { return r.Summary.ITL.Max > 10*second }, Interference, Decode, "enable_mixed_chunk"},
		{"passed-over", func(r *result.Run) bool {
			return *r.Summary.PrefixHitRate > 0.95 && r.Summary.TTFT.P50 < second && r.Summary.Classes["uncached"].TTFT.P50 > 20*second
		}, StarvedByPolicy, Queue, "prefill_age_after"},
		{"admission-thrash", func(r *result.Run) bool { return r.Requests[4].Preemptions > 100 }, KVPressure, Prefill, "kv_admission"},
		{"preemption-storm", func(r *result.Run) bool { return *r.Summary.Preemptions > 800 }, KVPressure, Decode, "watermark"},
		{"budget-shrinks-the-pool", func(r *result.Run) bool { return r.Summary.TTFT.P99 > 10*second }, KVPressure, Queue, "max_num_batched_tokens"},
		{"one-token-a-step", func(r *result.Run) bool { return r.Requests[255].Chunks > 600 }, StarvedPrefill, Prefill, "prefill_floor"},
		{"starved-prompts", func(r *result.Run) bool { return !*r.Summary.SLOMet }, StarvedPrefill, Queue, "prefill_floor"},
	} {
		t.Run(c.sample, func(t *testing.T) {
			failure := sampled(t, c.sample, "")
			if !c.shows(failure.Run) {
				t.Errorf("the symptom is missing: TTFT %+v, ITL %+v", failure.Run.Summary.TTFT, failure.Run.Summary.ITL)
			}
			if line, full := must(Glance(failure.Run, failure.Trace)).Headline, must(Examine(failure)).Headline; line != full {
				t.Errorf("at a glance %q, and in full %q", line, full)
			}
			f := first(t, failure, c.cause)
			if f.Phase != c.phase || !offers(f, c.knob) || f.CapacityShort {
				t.Fatalf("phase %s; %s; %d alternatives", f.Phase, f.Advice, len(f.Alternatives))
			}
			// The fix is replayed afresh, as a user would.
			after := must(newView(must(replay.Run(t.Context(), failure.Trace, f.Fix.Scenario, replay.Options{})), Window{}, nil)).read(f.Symptoms[0].Gauge)
			if after != f.Fix.Symptom.After || after > f.Symptoms[0].Value/2 {
				t.Errorf("%s; afresh it is %v", f.Fix.Symptom, after)
			}
			t.Logf("%s: %s", f.Fix.Title(), f.Fix.Summary)
		})
	}
}

// The counts are those of vllm-project/vllm pull request 44594.
func TestWatermarksCutPreemptionsAsPublished(t *testing.T) {
	for _, c := range []struct {
		watermark string
		published float64
	}{{"0", 1065}, {"0.02", 400}, {"0.05", 187}, {"0.10", 168}} {
		got := float64(*sampled(t, "preemption-storm", "watermark: "+c.watermark).Run.Summary.Preemptions)
		if t.Logf("watermark %s: %v preemptions, published %v", c.watermark, got, c.published); math.Abs(got/c.published-1) > 0.3 {
			t.Fail()
		}
	}
}

func TestALargerBudgetIsBlamedThroughItsSmallerPool(t *testing.T) {
	c := sampled(t, "budget-shrinks-the-pool", "")
	c.Baseline = sampled(t, "budget-shrinks-the-pool", "max_num_batched_tokens: 2048").Run
	if f := first(t, c, KVPressure); f.Fix.Title() != "max_num_batched_tokens 8192 → 2048" || !f.Fix.Cures {
		t.Errorf("the fix is %s: %s", f.Fix.Title(), f.Fix.Summary)
	}
}
