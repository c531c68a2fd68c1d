package workbench

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/app/internal/lesson"
	"tailroom/replay"
	"tailroom/replay/fromlog"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

const localCard = "l40s"

// standIn is a measured run that gives a snapshot of its first request, and the whole run once it is stopped.
// Like the cuda executor, it runs on the card at hand, whichever was asked for.
func standIn(ctx context.Context, tr *trace.Trace, s scenario.Scenario, o replay.Options) (*result.Run, error) {
	measure := func(tr *trace.Trace) (*result.Run, error) {
		run, err := replay.Run(context.WithoutCancel(ctx), tr, scenario.Scenario{}, replay.Options{})
		if err == nil {
			run.Timing, run.Setup.Given = result.Measured, s
			if s.GPU.Name != "" {
				run.Setup.Given.GPU.Name = localCard
			}
		}
		return run, err
	}
	first := *tr
	first.Requests = tr.Requests[:1]
	snapshot, err := measure(&first)
	if err != nil {
		return nil, err
	}
	o.Snapshot(snapshot)
	<-ctx.Done()
	return measure(tr)
}

func (r *rig) until(holds func() bool) {
	for !holds() {
		(<-r.queue)()
	}
}

// restart hands the rig's database and memory to a new workbench, which has begun to restore it.
func (r *rig) restart(amend func(*Memory)) {
	r.t.Helper()
	var m Memory
	body, err := json.Marshal(r.Remember())
	if err = errors.Join(err, json.Unmarshal(body, &m), r.Close()); err != nil {
		r.t.Fatal(err)
	}
	amend(&m)
	r.Workbench = New(r.DatabasePath(), r.front)
	r.Restore(m)
}

func asItIs(*Memory) {}

func (r *rig) openLesson(knobs scenario.Scenario) {
	tr := &trace.Trace{Name: lesson.TracePrefix + "one", Requests: r.Trace().Requests[:1]}
	r.Borrow(tr)
	r.Open(tr, knobs)
	r.settle()
}

func (r *rig) paste(command string) {
	r.t.Helper()
	origin, err := fromlog.Read("pasted", ".", strings.NewReader(command))
	if err != nil {
		r.t.Fatal(err)
	}
	filled, _, err := origin.Replace(r.Scenario())
	if err != nil {
		r.t.Fatal(err)
	}
	r.SetDeployment(filled, origin)
}

func TestTheUsersKnobsOutlastExamplesAndGetNothingFromThem(t *testing.T) {
	const own = "max_num_seqs=64"
	for name, c := range map[string]struct {
		after func(*rig)
		want  string
	}{
		"a stored run of a part of a sample": {func(r *rig) {
			r.openSample()
			part, err := r.Trace().Select(trace.Selection{To: r.Trace().Duration() / 10}, 0)
			if err != nil {
				r.t.Fatal(err)
			}
			r.SetTrace(part, nil)
			r.settle()
			r.Save(store.Label{})
			r.settle()
			r.openFile()
			r.LoadStored(r.stored()[0].ID, func(error) {})
		}, own},
		"a sample's run without its trace": {func(r *rig) {
			r.openSample()
			r.ShowRun(r.Run(), nil, nil)
		}, own},
		"a lesson's run, shown later": {func(r *rig) {
			r.openLesson(scenario.Scenario{Load: 2})
			run := r.Run()
			r.GiveBack()
			r.ShowRun(run, nil, nil)
		}, own},
		"a lesson's exercise": {func(r *rig) {
			r.openLesson(scenario.Scenario{})
			r.set("kv_cache_dtype", "fp8")
		}, own},
		"a sample's pool": {func(r *rig) {
			r.openSample()
			r.set("num_gpu_blocks_override", "9000")
		}, own},
		"the user's pool, with another GPU": {func(r *rig) {
			r.set("num_gpu_blocks_override", "9000")
			r.openSample()
			r.set("gpu", "l40s")
		}, "gpu=l40s " + own},
		"a drag after a pasted command": {func(r *rig) {
			r.openSample()
			r.paste("vllm serve --max-num-seqs 32")
			r.set("max_num_seqs", "8")
		}, "max_num_seqs=32"},
		"an engine chosen with the deployment": {func(r *rig) {
			r.openSample()
			r.SetDeployment(changed(r.Scenario(), func(s *scenario.Scenario) { s.Engine = "sglang" }), nil)
		}, "engine=sglang " + own},
		"going back to a sample's pinned knobs": {func(r *rig) {
			r.openSample()
			r.PinCurrent()
			r.SetOwnScenario(scenario.Scenario{Load: 3})
			r.SetScenario(r.Pinned().Setup.Given)
		}, "load=3"},
		"a scenario file on a sample, and a restart": {func(r *rig) {
			r.openSample()
			r.SetOwnScenario(scenario.Scenario{Load: 0.5})
			r.settle()
			r.restart(asItIs)
		}, "load=0.5"},
		"a restart that is not waited for": {func(r *rig) {
			r.restart(asItIs)
			r.openFile()
		}, own},
		"a sample's session without the user's knobs, cancelled": {func(r *rig) {
			r.openSample()
			r.restart(func(m *Memory) { m.Own = nil })
			r.Loading.Cancel()
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.openFile()
			r.set("max_num_seqs", "64")
			c.after(r)
			r.settle()
			if r.openFile(); settings(r.Scenario()) != c.want {
				t.Errorf("the file has %q, want %q", settings(r.Scenario()), c.want)
			}
		})
	}
}

func TestOnlyARunOfThePresentInputsIsPinned(t *testing.T) {
	r := newRig(t)
	r.openSample()
	r.Open(&trace.Trace{Name: "mine", Requests: r.Trace().Requests[:5]}, scenario.Scenario{})
	if r.PinCurrent(); r.Pinned() != nil {
		t.Errorf("a run of %s is pinned beside %s", r.Pinned().Trace.Name, r.Trace().Name)
	}
}

func TestTheSelectedRequestIsOneOfTheRunThatShows(t *testing.T) {
	r := newRig(t)
	r.openFile()
	few := r.Run()
	r.openSample()
	r.Pin(few, nil)
	r.Select(100)
	r.Peek(true)
	if id, ok := r.Selected(); ok {
		t.Errorf("request %d of %d is selected", id, len(r.Run().Requests))
	}
}

func TestASaveThatWaitsIsMadeOrOwnedUpTo(t *testing.T) {
	r := newRig(t)
	r.openSample()
	r.PinCurrent()
	r.set("prefill_floor", "32")
	r.SetScenario(changed(r.Scenario(), func(s *scenario.Scenario) { s.PrefillFloor = 64 }))
	r.Save(store.Label{})
	r.Peek(true)
	if r.settle(); len(r.stored()) != 1 || !strings.Contains(r.stored()[0].Settings, "prefill_floor=64") {
		t.Errorf("while the pinned run showed, it stored %v and said %v", r.stored(), r.failed)
	}

	r.failed = nil
	r.SetScenario(changed(r.Scenario(), func(s *scenario.Scenario) { s.Seed = 7 }))
	r.Save(store.Label{})
	r.accept = func(*scenario.Scenario) bool { return false }
	if r.openFile(); r.failed == nil {
		t.Error("the trace was never read again, and nothing said that the run was not saved")
	}
}

func TestAMeasuredRunPassesOnlyForItsOwnKnobs(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.set("executor", "cuda")
	earlier := r.Run()
	if r.Start(); r.Standing() == Measuring {
		t.Error("the earlier run passes for a snapshot")
	}
	r.until(func() bool { return r.Run() != earlier })
	if r.PinCurrent(); r.Standing() != Measuring {
		t.Errorf("a snapshot has standing %d", r.Standing())
	}
	if r.SetScenario(changed(r.Scenario(), func(s *scenario.Scenario) { s.Load = 2 })); r.Standing() == Measuring {
		t.Error("a snapshot passes for that of other knobs")
	}
	r.Stop()
	r.settle()
	whole := r.Current()
	if r.Undo(); r.Current() != whole || r.Baseline() != whole || whole.Entry == nil || !r.UpToDate() {
		t.Errorf("of %d requests, undo shows %d and %d are pinned",
			len(whole.Run.Requests), len(r.Run().Requests), len(r.Pinned().Requests))
	}
}

func TestTheKnobsNameTheCardThatARunIsMeasuredOn(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.set("executor", "cuda", "gpu", "h200")
	r.Start()
	if r.until(func() bool { return r.Current().IsSnapshot }); r.Standing() != Measuring {
		t.Errorf("a snapshot has standing %d", r.Standing())
	}
	r.Stop()
	if r.settle(); !r.UpToDate() || r.Scenario().GPU.Name != localCard {
		t.Errorf("the run has standing %d beside %s", r.Standing(), settings(r.Scenario()))
	}
	if r.Undo(); r.Scenario().GPU.Name != "h200" {
		t.Errorf("undo left %s", settings(r.Scenario()))
	}
}

func TestADragIsAStepOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.openSample()
	sample := r.Trace()
	for i, budget := range []string{"256", "512", "1024"} { // the first is where it stands
		if err := r.DragKnob("max_num_batched_tokens", budget, i > 0); err != nil {
			t.Fatal(err)
		}
	}
	if r.Undo(); r.Trace() != sample || r.Scenario().MaxNumBatchedTokens != 256 {
		t.Errorf("undo left %s with %s", r.Trace().Name, settings(r.Scenario()))
	}
}

func TestTheUsersWorkIsRememberedUnderAnyLesson(t *testing.T) {
	r := newRig(t)
	r.openFile()
	sources, _ := r.Sources()
	r.openLesson(scenario.Scenario{Load: 2})
	r.openLesson(scenario.Scenario{Load: 3})
	r.Undo()
	if m := r.Remember(); len(m.Sources) != 1 || m.Sources[0] != sources[0] || settings(m.Scenario) != "" {
		t.Errorf("it remembers %v with %s", m.Sources, settings(m.Scenario))
	}
}

func TestALessonGivesTheWorkbenchBackWhole(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.PinCurrent()
	r.set("load", "2")
	run, pinned, report := r.Current(), r.Baseline(), r.Report()
	r.openLesson(scenario.Scenario{Load: 3})
	r.openLesson(scenario.Scenario{Load: 4})
	r.GiveBack()
	if sources, _ := r.Sources(); r.Current() != run || r.Baseline() != pinned || r.Report() != report ||
		len(sources) != 1 || r.OnExample() || r.Busy() {
		t.Errorf("it has %s, read from %v, with %s", r.Trace().Name, sources, settings(r.Scenario()))
	}
}

func TestAStoredTraceComesBackThoughItsKnobsWereRefused(t *testing.T) {
	r := newRig(t)
	r.openFile()
	kept := &trace.Trace{Name: "kept", Requests: r.Trace().Requests[:1]}
	db, err := r.Store(t.Context())
	if err == nil {
		_, err = db.KeepTrace(t.Context(), kept)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.Open(kept, scenario.Scenario{Model: scenario.Source{Name: "llama-3.1-70b"}})
	r.restart(asItIs)
	if r.settle(); r.Trace().Name != "kept" {
		t.Errorf("it came back with %s: %v", r.Trace().Name, r.failed)
	}
}

func TestNoRunKeepsItsNumberInAnotherDatabase(t *testing.T) {
	useAnother := func(r *rig) {
		isDone := false
		r.UseDatabase(filepath.Join(t.TempDir(), "other.db"), func(error) { isDone = true })
		r.until(func() bool { return isDone })
	}
	r := newRig(t)
	r.openFile()
	r.Save(store.Label{})
	r.settle()
	r.openLesson(scenario.Scenario{})
	if useAnother(r); r.Remember().Run != 0 {
		t.Error("under a lesson, the number is remembered")
	}

	r.Save(store.Label{})
	<-r.Saving.Ended()
	var late []func()
	for len(r.queue) > 0 {
		late = append(late, <-r.queue)
	}
	useAnother(r)
	for _, post := range late {
		post()
	}
	if r.Current().Entry != nil {
		t.Error("a run that went to the old database counts as saved in the new one")
	}
}
