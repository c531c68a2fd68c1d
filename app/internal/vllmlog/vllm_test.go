package vllmlog_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/app/internal/vllmlog"
	"tailroom/engine"
	"tailroom/internal/vllmplugin"
	"tailroom/internal/vllmrelease"
	"tailroom/internal/vllmtest"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

var (
	firstSeed  = flag.Uint64("first-seed", 0, "the first seed of the runs on a real vLLM")
	seeds      = flag.Uint64("seeds", 480, "how many runs to make on a real vLLM")
	withDrafts = flag.Uint64("speculative-seeds", 240, "how many more to make with speculative decoding")
)

// TestRealVLLM is one test because vLLM takes half a minute to start.
func TestRealVLLM(t *testing.T) {
	version, name := vllmtest.Version(t), engine.VLLM
	if strings.HasPrefix(version, "0.10.") {
		name = engine.VLLM010
	}
	pluginDir := t.TempDir()
	if err := vllmplugin.Write(pluginDir); err != nil {
		t.Fatal(err)
	}
	var worlds []world
	var cases []vllmtest.Case
	for i := range *seeds + *withDrafts {
		w := drawWorld(t, *firstSeed+i, name, i >= *seeds)
		worlds, cases = append(worlds, w), append(cases, w.launched(t, pluginDir))
	}
	trials := startUpTrials(t, pluginDir, name)
	for _, trial := range trials {
		cases = append(cases, trial.Case)
	}
	results := vllmtest.Drive(t, pluginDir, cases)
	for i, trial := range trials {
		t.Run(trial.name, func(t *testing.T) { trial.check(t, results[len(worlds)+i]) })
	}

	plain, speculative := coverage{}, coverage{}
	for i, w := range worlds {
		t.Run(fmt.Sprint("seed ", *firstSeed+uint64(i)), func(t *testing.T) {
			run, steps := w.checkSteps(t, cases[i], results[i])
			if w.scenario.NumSpeculativeTokens > 0 {
				speculative.add(t, w, run, steps)
			} else {
				plain.add(t, w, run, steps)
			}
			if release, ok := vllmrelease.Parse(version); ok {
				run.Setup.Used.VLLMVersion = release.String() // which the log must name
			}
			checkLog(t, cases[i].Env[vllmplugin.StepLogVariable], run)
		})
	}
	t.Logf("on vLLM %s:", version)
	plain.check(t)
	t.Log("with speculation:")
	speculative.check(t)
}

// checkSteps holds what vLLM did in a world to Tailroom's replay of it, which it returns.
func (w world) checkSteps(t *testing.T, c vllmtest.Case, got vllmtest.Result) (*result.Run, []vllmtest.Step) {
	t.Helper()
	if got.Error != "" {
		t.Fatalf("%v %v\n%s", c.Args, c.Env, got.Traceback)
	}
	run, steps := w.replayed(t)
	if at := firstDifference(got.Steps, steps); at >= 0 {
		t.Fatalf("%v %v\nsteps up to %d:\nvLLM     %v\nTailroom %v", c.Args, c.Env, at, around(got.Steps, at), around(steps, at))
	}
	return run, steps
}

func firstDifference(a, b []vllmtest.Step) int {
	for i := range min(len(a), len(b)) {
		if a[i].StartMS != b[i].StartMS || a[i].FreeBlocks != b[i].FreeBlocks ||
			!slices.Equal(a[i].Scheduled, b[i].Scheduled) || !slices.Equal(a[i].Preempted, b[i].Preempted) {
			return i
		}
	}
	if len(a) != len(b) {
		return min(len(a), len(b))
	}
	return -1
}

func around(steps []vllmtest.Step, at int) []vllmtest.Step {
	return steps[max(0, at-1):min(len(steps), at+1)]
}

// coverage counts, for each policy, the runs that agreed and what happened in them.
type coverage map[string]*struct{ runs, changed, preempted, async int }

func (c coverage) add(t *testing.T, w world, run *result.Run, steps []vllmtest.Step) {
	for name, turnOff := range map[string]func(*scenario.Scenario){
		"floor":         func(s *scenario.Scenario) { s.PrefillFloor = 0 },
		"age share":     func(s *scenario.Scenario) { s.PrefillAgeAfter, s.PrefillAgeShare = 0, 0 },
		"long prefills": func(s *scenario.Scenario) { s.MaxLongPrefills = 0 },
	} {
		without := w
		turnOff(&without.scenario)
		if without.scenario.Config == w.scenario.Config {
			continue
		}
		if c[name] == nil {
			c[name] = new(struct{ runs, changed, preempted, async int })
		}
		c[name].runs++
		if _, plain := without.replayed(t); firstDifference(plain, steps) >= 0 {
			c[name].changed++
		}
		if *run.Summary.Preemptions > 0 {
			c[name].preempted++
		}
		if run.Setup.Used.AsyncScheduling == engine.On {
			c[name].async++
		}
	}
}

// check makes sure that agreement was not had by drawing worlds in which nothing happens.
func (c coverage) check(t *testing.T) {
	for _, policy := range policies {
		n := c[policy.name]
		if n == nil {
			t.Fatalf("no run with the %s agreed", policy.name)
		}
		t.Logf("%s: %d runs agree; it changed %d, %d preempted, %d were async",
			policy.name, n.runs, n.changed, n.preempted, n.async)
		if n.changed < n.runs/4 || n.preempted < n.runs/4 {
			t.Errorf("too few runs exercise the %s", policy.name)
		}
	}
}

// abortsDuring reports whether the scheduler heard of a cancellation while a step ran.
func abortsDuring(run *result.Run, step *engine.Step) bool {
	return slices.ContainsFunc(run.Requests, func(r result.Request) bool {
		return r.Outcome == engine.Cancelled && r.End >= step.Start && r.End <= step.End()
	})
}

// checkLog holds the run that is read from the plug-in's log to the replay that made the same steps.
func checkLog(t *testing.T, path string, want *result.Run) {
	got, _, err := vllmlog.Read(t.Context(), path, scenario.Scenario{})
	if err != nil {
		t.Fatal(err)
	}
	got.Setup.Used.AcceptanceLength = want.Setup.Used.AcceptanceLength // measured in one, and unused in the other
	if a, b := got.Setup.Used.Config, want.Setup.Used.Config; a != b {
		t.Errorf("the log's settings are\n%+v, want\n%+v", a, b)
	}
	for i, step := range want.Replicas[0].Steps.From(0) {
		logged, _ := got.Replicas[0].Steps.At(i)
		logged.Blocked = step.Blocked // a log does not say whether a prompt that got no budget had KV
		if want.Setup.Used.AsyncScheduling == engine.On && logged.Waiting > step.Waiting {
			logged.Waiting = step.Waiting // vLLM's count has those that ended after it planned the step
		}
		if want.Setup.Used.AsyncScheduling == engine.On && abortsDuring(got, step) {
			logged.AcceptedDrafts = max(logged.AcceptedDrafts, step.AcceptedDrafts) // vLLM discards that stream's
		}
		if logged != *step {
			t.Fatalf("step %d of the log is\n%+v, want\n%+v", i, logged, *step)
		}
	}
	used := &want.Setup.Used
	oneLane := used.SchedulingPolicy == engine.FCFS && used.MaxLongPrefills == 0
	for id := range want.Requests {
		a, b := got.Requests[id], want.Requests[id]
		var waited time.Duration
		for _, part := range a.Parts {
			waited += part
		}
		if waited != a.WaitEnd()-a.Arrival || slices.Min(a.Parts[:]) < 0 {
			t.Errorf("request %d: the parts %v do not make up its wait of %v", id, a.Parts, a.WaitEnd()-a.Arrival)
		}
		if want.Requests[id].Outcome != engine.Completed {
			continue // vLLM hears of a cancellation only between steps
		}
		for _, cause := range []engine.Cause{engine.CausePrefill, engine.CauseSlot, engine.CausePreempted, engine.CauseStep} {
			if oneLane && used.LongPrefillTokenThreshold == 0 && (a.Parts[cause]-b.Parts[cause]).Abs() > time.Microsecond {
				t.Errorf("request %d waited %v for %s in the log, want %v", id, a.Parts[cause], cause, b.Parts[cause])
			}
		}
		a.Parts, a.Output, a.Reason, a.Class = b.Parts, b.Output, b.Reason, b.Class
		if a != b {
			t.Errorf("request %d of the log is\n%+v, want\n%+v", id, a, b)
		}
	}
}
