package launch

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestAFloorBecomesABudgetWithoutATrace(t *testing.T) {
	for _, c := range []struct {
		target       Target
		knobs        string
		budget, seqs int
	}{
		{VLLM, "max_num_batched_tokens=256 max_num_seqs=256 prefill_floor=64", 319, 256},
		{VLLM, "max_num_batched_tokens=256 prefill_floor=64", 319, 256}, // the slots must not follow the budget up
		{VLLM, "max_num_batched_tokens=2048 max_num_seqs=64 prefill_floor=128", 2048, 64},
		{VLLM, "engine=sarathi max_num_batched_tokens=64 max_num_seqs=128 prefill_floor=16", 79, 64},
		{LlamaCpp, "max_num_batched_tokens=300 max_num_seqs=300 prefill_floor=100", 355, 256},
		{SGLang, "max_num_batched_tokens=256 prefill_floor=64 block_size=16", 320, 256},
		{SGLang, "engine=sglang max_num_batched_tokens=256 prefill_floor=64", 256, 2048},
		{VLLM, "max_num_batched_tokens=256 max_num_seqs=64 prefill_floor=64 num_speculative_tokens=3", 316, 64},
	} {
		x := export(t, with(t, c.knobs), Options{Target: c.target})
		kept, err := scenario.Resolve(x.Scenario)
		if err != nil {
			t.Fatal(err)
		}
		if s := kept.Used; s.MaxNumBatchedTokens != c.budget || s.MaxNumSeqs != c.seqs || s.PrefillFloor != 0 {
			t.Errorf("%+v gives %d tokens and %d slots", c, s.MaxNumBatchedTokens, s.MaxNumSeqs)
		}
	}
}

func TestAFloorLeavesThePrefillPoolAlone(t *testing.T) {
	x := export(t, with(t, "max_num_batched_tokens=256 prefill_floor=64 prefill_replicas=1"), Options{})
	for i, want := range []string{"319", "256"} {
		if line := x.line(i); !strings.Contains(line, "--max-num-batched-tokens "+want+" --max-num-seqs 256") {
			t.Error(line)
		}
	}
}

func TestABudgetThatDoesNotFitIsNotExported(t *testing.T) {
	s := with(t, "gpu=rtx-4090 max_num_batched_tokens=1024 max_num_seqs=1024 prefill_floor=1000")
	su, err := scenario.Resolve(s)
	if err != nil {
		t.Fatal(err)
	}
	s.MaxModelLen = su.Used.MaxModelLen // all that the pool holds
	x := export(t, s, Options{})
	if x.Scenario.MaxNumBatchedTokens != 1024 || x.Scenario.MaxNumSeqs != 1024 || x.fidelity("prefill_floor") != Unavailable {
		t.Errorf("%+v", x.Knobs)
	}
	if !x.notes("The floor is left out") || x.notes("unchecked") {
		t.Errorf("%q", x.Notes)
	}
}

// sampleWith gives a sample under another seed, and its scenario with more knobs.
func sampleWith(t *testing.T, name string, seed uint64, knobs string) (*trace.Trace, scenario.Scenario) {
	t.Helper()
	chosen, err := sample.Get(name)
	if err != nil {
		t.Fatal(err)
	}
	chosen.Recipe.Seed = seed
	tr, err := chosen.Trace(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var s scenario.Scenario
	if err := s.Apply(name, "", chosen.Scenario); err != nil {
		t.Fatal(err)
	}
	set(t, &s, knobs)
	return tr, s
}

func fit(t *testing.T, tr *trace.Trace, s scenario.Scenario) (*Export, *Promise) {
	t.Helper()
	x, p, err := export(t, s, Options{}).Fit(t.Context(), tr)
	if err != nil {
		t.Fatal(err)
	}
	return x, p
}

func TestFitKeepsTheRescueOfStarvedPrompts(t *testing.T) {
	for seed := uint64(1); seed <= 4; seed++ {
		tr, s := sampleWith(t, sample.Default, seed, "prefill_floor=64")
		x, p := fit(t, tr, s)
		given, kept := p.Given.Summary.Classes["long"].TTFT.P95, p.Kept.Summary.Classes["long"].TTFT.P95
		if kept.Ms() > 1.1*given.Ms() || !*p.Kept.Summary.SLOMet || x.Scenario.MaxNumSeqs != 256 {
			t.Errorf("seed %d: TTFT p95 is %v, and %v with %s", seed, given, kept, x.line(0))
		}
	}
}

func TestAStandInIsCalledUncheckedUntilATraceChoosesIt(t *testing.T) {
	tr, s := sampleWith(t, "one-token-a-step", 1, "prefill_floor=64")
	const caution = "the budget of 319 in place of the floor is unchecked, and can be worse than no change"
	if x := export(t, s, Options{}); !x.notes(caution) {
		t.Errorf("without a trace the notes are %q", x.Notes)
	}
	if x, _ := fit(t, tr, s); x.notes("unchecked") || !x.notes("this trace") {
		t.Errorf("with a trace the notes are %q", x.Notes)
	}
}

func TestFitIsNeverWorseThanNoChange(t *testing.T) {
	for _, c := range []struct{ sample, knobs, slo string }{
		{"starved-prompts", "prefill_floor=24", "e2e.p99=20s"},
		{"starved-prompts", "prefill_floor=200", "itl.max=30ms"},
		{"one-token-a-step", "prefill_floor=128", "itl.p99=16ms"},
		{"mixed", "max_num_batched_tokens=256 prefill_floor=192 load=1.3", "itl.p99=20ms"},
		{"preemption-storm", "max_num_batched_tokens=256 prefill_floor=128", "ttft.p95=1s"},
		{"blocked-by-a-long-prompt", "max_num_batched_tokens=256 prefill_floor=128", "itl.p99=50ms"},
	} {
		for seed := uint64(1); seed <= 2; seed++ {
			tr, s := sampleWith(t, c.sample, seed, c.knobs)
			slo, err := scenario.ParseSLO(c.slo)
			if err != nil {
				t.Fatal(err)
			}
			s.SLOs = append(s.SLOs, slo)
			x, p := fit(t, tr, s)
			s.PrefillFloor = 0
			none, err := replay.Run(t.Context(), tr, s, replay.Options{})
			if err != nil {
				t.Fatal(err)
			}
			name := fmt.Sprint(c, " seed ", seed, ": ", x.line(0))
			kept, before := &p.Kept.Summary, &none.Summary
			if kept.Requests.Completed < before.Requests.Completed {
				t.Errorf("%s completes %d for %d", name, kept.Requests.Completed, before.Requests.Completed)
			}
			mends := false
			for i, v := range kept.SLOs {
				mends = mends || v.Met && !before.SLOs[i].Met
			}
			for i, v := range kept.SLOs {
				if !v.Met && (before.SLOs[i].Met || !mends && v.Usage() > before.SLOs[i].Usage()) {
					t.Errorf("%s: %v is %s, and %s with no change", name, v.SLO, v.Observed(), before.SLOs[i].Observed())
				}
			}
			if diffs := scenario.Diff(&x.Scenario, &p.Kept.Setup.Given); len(diffs) > 0 {
				t.Errorf("%s: the replay is of another scenario: %v", name, diffs)
			}
		}
	}
}

func TestFitChangesNothingForAFloorThatDoesNothing(t *testing.T) {
	tr, s := sampleWith(t, "blocked-by-a-long-prompt", 1, "max_num_batched_tokens=256 prefill_floor=128")
	x, _ := fit(t, tr, s)
	named, err := x.WithWeights("mine")
	if err != nil {
		t.Fatal(err)
	}
	line := named.line(0)
	if !strings.Contains(line, "serve mine") || !strings.Contains(line, "tokens 256 --max-num-seqs 256") {
		t.Error(line)
	}
}

func TestBest(t *testing.T) {
	slo := scenario.SLO{Metric: scenario.TTFT, Limit: time.Second}
	// of gives a standing whose SLOs, each of 1000 ms, saw these times.
	of := func(shed int64, loss float64, ms ...float64) standing {
		s := standing{shed: shed, loss: loss}
		for _, value := range ms {
			s.verdicts = append(s.verdicts, result.Verdict{SLO: slo, Met: value <= 1000, Value: &value})
		}
		return s
	}
	for name, c := range map[string]struct {
		all  []standing
		want int
	}{
		"the least loss":                  {[]standing{of(0, 3), of(0, 2), of(0, 1.2), of(0, 1.5)}, 2},
		"the smaller change within noise": {[]standing{of(0, 3), of(0, 1.04), of(0, 1)}, 1},
		"no change within noise":          {[]standing{of(0, 1.02), of(0, 1)}, 0},
		"SLOs before tails":               {[]standing{of(0, 3, 1500), of(0, 1, 1100), of(0, 2, 900)}, 2},
		"shedding before SLOs":            {[]standing{of(5, 3, 1500), of(5, 1, 900), of(0, 2, 1400)}, 2},
		"never more shed":                 {[]standing{of(0, 3, 1500), of(1, 1, 900)}, 0},
		"never a broken SLO":              {[]standing{of(0, 3, 900, 2000, 2000), of(0, 1, 1001, 900, 900)}, 0},
		"never a wider miss for nothing":  {[]standing{of(0, 3, 1500), of(0, 1, 1600)}, 0},
		"a wider miss to mend another":    {[]standing{of(0, 3, 1500, 1500), of(0, 4, 1600, 900)}, 1},
		"all as bad":                      {[]standing{of(0, math.Inf(1)), of(0, math.Inf(1))}, 0},
	} {
		if got := best(c.all); got != c.want {
			t.Errorf("%s: chose %d, not %d", name, got, c.want)
		}
	}
}
