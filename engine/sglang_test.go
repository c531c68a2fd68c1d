package engine

import (
	"math"
	"testing"
)

// sglangWorld has a pool of so many tokens.
func sglangWorld(t *testing.T, c Config, poolTokens int, requests ...Request) world {
	t.Helper()
	c.Engine = SGLang
	w := plain(t, c, requests)
	w.opts.Layout.Blocks = poolTokens + 1
	return w
}

func TestSGLangPlansForAtMost4096TokensOfANewcomersOutput(t *testing.T) {
	for pool, want := range map[int]int32{3 * (100 + 4096): 3, 3*(100+4096) - 1: 2} {
		p, _ := sglangWorld(t, Config{}, pool, repeat(5, Request{Prompt: 100, Output: 5, MaxTokens: 30_000})...).play(t, nil)
		if got := p.Steps[0].Running; got != want {
			t.Errorf("a pool of %d tokens took %d requests at once, want %d", pool, got, want)
		}
	}
}

func TestSGLangsReserveFallsAsItDecodes(t *testing.T) {
	// After n decodes the stream has 101 + n tokens, and keeps 4,096 times the ratio beyond them.
	const pool, needs = 3000, 100 + 1500
	want := 0
	for 101+want+int(4096*(0.7-float64(want)*(0.7-0.098)/600)) > pool-needs {
		want++
	}
	p, _ := sglangWorld(t, Config{}, pool,
		Request{Prompt: 100, Output: 2000, MaxTokens: 30_000},
		Request{Arrival: tick, Prompt: 100, Output: 1, MaxTokens: 1500}).play(t, nil)
	if rec := p.Records[1]; int(rec.Scheduled/tick)-1 != want || mainCause(rec) != CauseKV {
		t.Errorf("the newcomer should wait for KV through %d decodes: %+v", want, rec)
	}
}

func TestSGLangsVictimGoesToTheBackOfTheQueue(t *testing.T) {
	// All ask for less than they generate, so the pool runs out.
	streams := repeat(3, Request{Prompt: 10, Output: 80, MaxTokens: 10})
	streams[1].Prompt = 20
	var ratio float64
	var replica *Replica
	w := sglangWorld(t, Config{MaxNumSeqs: 2}, 130, streams...)
	w.opts.Observe = func(step *Step, _ *Batch) error {
		if step.Preemptions > 0 && ratio == 0 {
			ratio = replica.scheduler.admission.ratio.current()
		}
		return nil
	}
	p, _ := w.play(t, func(r *Replica) { replica = r })
	for _, e := range p.Events {
		if e.Kind() == EventResume && e.Request == 1 && e.At < p.Records[2].Scheduled {
			t.Errorf("the victim resumed at %v, ahead of a request that waited until %v", e.At, p.Records[2].Scheduled)
		}
	}
	if p.Records[1].Preemptions == 0 || p.Records[0].Preemptions > 0 || math.Abs(ratio-1) > 1e-9 {
		t.Errorf("the longer prompt must be the victim, and the ratio rise to 1; it is %g: %+v", ratio, p.Records)
	}
}

func TestSGLangEstimatesItsRatioAgainFromThoseLeft(t *testing.T) {
	w := sglangWorld(t, Config{}, 1000, Request{Prompt: 10, Output: 50, MaxTokens: 399})
	var replica *Replica
	ratio := 0.0
	w.opts.Observe = func(step *Step, _ *Batch) error {
		if s := &replica.scheduler; step.Start == 30*tick {
			s.estimateRatio()
			ratio = s.admission.ratio.current()
		}
		return nil
	}
	w.play(t, func(r *Replica) {
		replica = r
		r.scheduler.cohort.noFastPath = true // as it is in a step that preempts
	})
	if want := (30.0 + 20) / (399 + 1); ratio != want {
		t.Errorf("after 30 tokens the ratio is %g, want %g", ratio, want)
	}
}

func TestSGLangRetractsByPriorityOnlyWhenAsked(t *testing.T) {
	for policy, victim := range map[Retraction]int32{"": 1, RetractByLength: 1, RetractByPriority: 0} {
		p, _ := sglangWorld(t, Config{SchedulingPolicy: Priority, RetractionPolicy: policy}, 130,
			Request{Prompt: 10, Output: 80, MaxTokens: 10, Priority: 1},
			Request{Prompt: 20, Output: 80, MaxTokens: 10}).play(t, nil)
		if p.Records[victim].Preemptions == 0 || p.Records[1-victim].Preemptions > 0 {
			t.Errorf("under %q request %d must be the victim: %+v", policy, victim, p.Records)
		}
	}
}

func TestSGLangsBudgetDoesNotBoundItsDecodes(t *testing.T) {
	p, _ := sglangWorld(t, Config{MaxNumBatchedTokens: 16}, 1e6, repeat(40, Request{Prompt: 1, Output: 9})...).play(t, nil)
	if got := p.Steps[3].Decodes; got != 40 {
		t.Errorf("%d of 40 streams decoded", got)
	}
}
