package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// asyncWorld is vLLM with async scheduling on and a pool of so many usable blocks.
func asyncWorld(t *testing.T, c Config, blocks int, requests ...Request) world {
	t.Helper()
	c.AsyncScheduling = On
	w := plain(t, c, requests)
	w.opts.Layout.Blocks = blocks + 1
	return w
}

// checkGrants plays a world and compares its steps with texts such as "0:16 -1",
// in which request 0 is granted 16 tokens and request 1 is preempted.
func (w world) checkGrants(t *testing.T, want ...string) *tape {
	t.Helper()
	var got []string
	w.opts.Observe = func(_ *Step, b *Batch) error {
		var words []string
		for _, s := range b.Sequences {
			words = append(words, fmt.Sprintf("%d:%d", s.Request, s.Tokens))
		}
		for _, id := range b.Preempted {
			words = append(words, fmt.Sprintf("-%d", id))
		}
		got = append(got, strings.Join(words, " "))
		return nil
	}
	p, r := w.play(t, nil)
	if !slices.Equal(got, want) {
		t.Errorf("the steps were %q, want %q", got, want)
	}
	if r.scheduler.kv.Free() != r.scheduler.kv.Usable() {
		t.Errorf("%d of %d blocks are free at the end", r.scheduler.kv.Free(), r.scheduler.kv.Usable())
	}
	return p
}

func TestAnAbortMissesTheStepAlreadyPlanned(t *testing.T) {
	const left = 15 * time.Millisecond
	oneSlot := Config{MaxNumSeqs: 1}
	check := func(t *testing.T, rec Record, generated int32) {
		t.Helper()
		if rec.Outcome != Cancelled || rec.End != left || rec.Generated != generated {
			t.Errorf("the client left at %v with %d tokens, but its record is %+v", left, generated, rec)
		}
	}
	t.Run("running", func(t *testing.T) {
		w := asyncWorld(t, oneSlot, 10, Request{Prompt: 4, Output: 9}, Request{Prompt: 5, Output: 1})
		w.requests[0].CancelAt = left
		check(t, w.checkGrants(t, "0:4", "0:1", "0:1", "1:5").Records[0], 1)
	})
	t.Run("finishing", func(t *testing.T) {
		w := asyncWorld(t, oneSlot, 10, Request{Prompt: 4, Output: 3}, Request{Prompt: 5, Output: 1})
		w.requests[0].CancelAt = left
		check(t, w.checkGrants(t, "0:4", "0:1", "0:1", "1:5").Records[0], 1)
	})
	for name, arrival := range map[string]time.Duration{"waiting": 0, "arriving": 5 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			// The first prompt takes the whole budget for two steps.
			c := Config{MaxNumBatchedTokens: 8}
			w := asyncWorld(t, c, 10, Request{Prompt: 16, Output: 1}, Request{Arrival: arrival, Prompt: 5, Output: 9})
			w.requests[1].CancelAt = left
			rec := w.checkGrants(t, "0:8", "0:8", "1:5").Records[1]
			if check(t, rec, 0); rec.Scheduled != None {
				t.Errorf("it was scheduled at %v, after its client had left", rec.Scheduled)
			}
		})
	}
}

func TestAVictimWhoseLastTokenIsInFlightShutsAdmission(t *testing.T) {
	w := asyncWorld(t, Config{}, 4,
		Request{Prompt: 16, Output: 2}, Request{Prompt: 40, Output: 1}, Request{Prompt: 2, Output: 1})
	p := w.checkGrants(t, "0:16 1:40", "0:1 -1", "2:2")
	if rec := p.Records[1]; rec.Outcome != Completed || rec.End != tick || p.Steps[1].Preemptions != 1 {
		t.Errorf("the victim ended as %+v, in step %+v", rec, p.Steps[1])
	}
}

func TestWhichBlocksOfAVictimHaveNames(t *testing.T) {
	t.Run("one filled by its prompt has", func(t *testing.T) {
		w := asyncWorld(t, Config{}, 5, Request{Prompt: 16, Output: 2}, Request{Prompt: 48, Output: 2})
		w.checkGrants(t, "0:16 1:48", "0:1 -1", "1:1")
	})
	t.Run("one filled by a token that was pending has not", func(t *testing.T) {
		w := asyncWorld(t, Config{}, 5, Request{Prompt: 15, Output: 3}, Request{Prompt: 47, Output: 3})
		w.checkGrants(t, "0:15 1:47", "0:1 1:1", "0:1 -1", "1:17")
	})
}

func TestAgeIsJudgedWhenTheStepIsPlanned(t *testing.T) {
	for async, want := range map[Switch]time.Duration{Off: 3 * tick, On: 4 * tick} {
		c := Config{
			MaxNumBatchedTokens: 100, SchedulingPolicy: Priority, AsyncScheduling: async,
			PrefillAgeAfter: 25 * time.Millisecond,
		}
		// Prompts of a better priority fill every step, and are served before they age.
		requests := append([]Request{{Prompt: 10, Output: 1, Priority: 1}}, repeat(2, Request{Prompt: 100, Output: 1})...)
		for step := range 5 {
			requests = append(requests, Request{Arrival: time.Duration(step+1) * tick, Prompt: 100, Output: 1})
		}
		if p, _ := plain(t, c, requests).play(t, nil); p.Records[0].Scheduled != want {
			t.Errorf("async %d: the aged request was scheduled at %v, want %v", async, p.Records[0].Scheduled, want)
		}
	}
}
