package workbench

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// rig owns a workbench on the test's goroutine, with no window.
type rig struct {
	*Workbench
	t      *testing.T
	queue  chan func()
	failed error
	accept func(*scenario.Scenario) bool // answers the welcome
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, queue: make(chan func(), 1<<10), accept: func(*scenario.Scenario) bool { return true }}
	r.Workbench = New(filepath.Join(t.TempDir(), "t.db"), Front{
		Post: func(f func()) { r.queue <- f }, Notify: func(string) {}, Fail: func(err error) { r.failed = err },
		Confirm: func(begin func(Runner)) { begin(standIn) },
		Welcome: func(_ *trace.Trace, s scenario.Scenario, open func(scenario.Scenario)) {
			if r.accept(&s) {
				open(s)
			}
		},
	})
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) settle() {
	for r.Busy() {
		(<-r.queue)()
	}
}

func (r *rig) set(pairs ...string) {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if err := r.SetKnob(pairs[i], pairs[i+1]); err != nil {
			r.t.Fatal(err)
		}
	}
	r.settle()
}

func (r *rig) openSample() {
	r.OpenSample("starved-prompts")
	r.settle()
}

func (r *rig) openFile() {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "mine.csv")
	const log = "timestamp,input_length,output_length\n0,900,20\n500,40,8\n"
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		r.t.Fatal(err)
	}
	r.OpenSources([]string{path}, read.Options{})
	r.settle()
}

func (r *rig) stored() []store.Entry {
	r.t.Helper()
	db, err := r.Store(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	entries, err := db.List(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return entries
}

func settings(s scenario.Scenario) string {
	var words []string
	for _, d := range scenario.Diff(&s, &scenario.Scenario{}) {
		words = append(words, d.Name+"="+d.Values[0])
	}
	return strings.Join(words, " ")
}

func TestOnlyTheUsersOwnKnobsReachNewTraffic(t *testing.T) {
	experiment := func(r *rig) {
		r.openSample()
		r.PinCurrent()
		r.set("prefill_floor", "128", "load", "1.5")
	}
	for name, c := range map[string]struct {
		before func(*rig)
		want   string
	}{
		"experiments on a sample": {experiment, ""},
		"a GPU chosen on a sample": {func(r *rig) {
			experiment(r)
			r.set("gpu", "l40s")
		}, "gpu=l40s"},
		"a part of a sample": {func(r *rig) {
			experiment(r)
			r.SetTrace(&trace.Trace{Name: "part", Requests: r.Trace().Requests[:50]}, nil)
		}, ""},
		"knobs from before two samples": {func(r *rig) {
			r.openFile()
			r.set("max_num_seqs", "64")
			experiment(r)
			experiment(r)
		}, "max_num_seqs=64"},
		"a scenario file opened on a sample": {func(r *rig) {
			experiment(r)
			r.SetOwnScenario(scenario.Scenario{Load: 3})
		}, "load=3"},
		"a restart": {func(r *rig) {
			r.openFile()
			r.set("max_num_seqs", "64")
			experiment(r)
			r.restart(asItIs)
		}, "max_num_seqs=64"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.before(r)
			r.settle()
			r.openFile()
			if got := settings(r.Scenario()); got != c.want || r.Pinned() != nil || !r.UpToDate() {
				t.Errorf("the file has %q, want %q; pinned %v, up to date %v",
					got, c.want, r.Pinned() != nil, r.UpToDate())
			}
		})
	}
}

func TestACommandPastedOnASampleReachesNewTraffic(t *testing.T) {
	r := newRig(t)
	r.openSample()
	r.paste("vllm serve meta-llama/Llama-3.1-8B-Instruct --max-num-seqs 256")
	r.openFile()
	if s := r.Scenario(); s.MaxNumSeqs != 256 || s.MaxNumBatchedTokens != 0 || len(s.SLOs) != 0 {
		t.Errorf("the file has %s", settings(s))
	}
}

func TestADeclinedWelcomeChangesNothing(t *testing.T) {
	r := newRig(t)
	r.openSample()
	run := r.Run()
	r.accept = func(*scenario.Scenario) bool { return false }
	if r.openFile(); r.Run() != run || !r.UpToDate() || r.CanUndo() {
		t.Errorf("it left %s, and undo %v", r.Trace().Name, r.CanUndo())
	}
}

func TestUndoGoesBackThroughTracesKnobsAndPins(t *testing.T) {
	r := newRig(t)
	type state struct {
		trace     *trace.Trace
		knobs     string
		pinned    any
		isExample bool
	}
	var states []state
	now := func() state { return state{r.Trace(), settings(r.Scenario()), r.Pinned(), r.OnExample()} }
	for _, change := range []func(){
		r.openSample, func() { r.PinCurrent() }, func() { r.set("prefill_floor", "128") }, func() { r.set("seed", "7") },
		r.openFile, func() { r.SetTrace(&trace.Trace{Name: "part", Requests: r.Trace().Requests[:1]}, nil) },
	} {
		change()
		r.settle()
		states = append(states, now())
	}
	check := func(verb string, i int) {
		if r.settle(); now() != states[i] || !r.UpToDate() {
			t.Errorf("%s to step %d gave %+v, want %+v; problem %v", verb, i, now(), states[i], r.Problem())
		}
	}
	for i := len(states) - 2; i >= 0; i-- {
		r.Undo()
		check("undo", i)
	}
	if r.CanUndo() {
		t.Error("the first trace can be undone")
	}
	for i := 1; i < len(states); i++ {
		r.Redo()
		check("redo", i)
	}
}

func TestATraceThatComesBackHasItsFiles(t *testing.T) {
	r := newRig(t)
	r.openFile()
	own := r.Trace()
	r.openSample()
	r.Open(own, scenario.Scenario{})
	if sources, _ := r.Sources(); len(sources) != 1 || r.Report() == nil {
		t.Errorf("it came back with the sources %q", sources)
	}
}

func TestUndoBringsBackASavedRunAsSaved(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.Save(store.Label{Name: "kept"})
	r.settle()
	saved := r.Current()
	r.openSample()
	if r.Undo(); r.Current() != saved || r.Busy() {
		t.Errorf("undo gave %+v", r.Current().Entry)
	}
}

func TestAKnobTurnedWhileTheTraceIsReadAgainIsKept(t *testing.T) {
	r := newRig(t)
	r.openSample()
	first := r.Run().Trace.Digest
	r.set("seed", "7", "prefill_floor", "64")
	if s := r.Run().Setup.Given; s.PrefillFloor != 64 || r.Run().Trace.Digest == first || !r.UpToDate() {
		t.Errorf("replayed %s", settings(s))
	}
	r.Undo()
	if r.settle(); r.Scenario().Seed != 7 || r.Run().Trace.Digest == first || !r.UpToDate() {
		t.Errorf("undo left seed %d on the first seed's traffic", r.Scenario().Seed)
	}
}

func TestTheHistoryLetsGoOfLargeTraces(t *testing.T) {
	requests := make([]trace.Request, maxHeldRequests/4)
	var steps []step
	for range 6 {
		s := step{inputs: inputs{traffic: traffic{trace: &trace.Trace{Requests: requests}}}}
		steps = newest(append(steps, s, s))
	}
	if len(steps) != 8 {
		t.Errorf("%d steps are kept, want the two on each of four traces", len(steps))
	}
}

func TestARunOfEarlierKnobsIsNotSaved(t *testing.T) {
	r := newRig(t)
	r.openSample()
	r.set("max_num_batched_tokens", "64")
	r.Save(store.Label{Name: "small budget"})
	r.settle()
	if r.Standing() != Refused || !errors.Is(r.failed, ErrStale) || len(r.stored()) != 0 {
		t.Errorf("standing %d, error %v, %d stored", r.Standing(), r.failed, len(r.stored()))
	}
}

func TestEachRemedyReplays(t *testing.T) {
	for _, c := range []struct {
		knobs []string
		first string
	}{
		{[]string{"model", "llama-3.1-70b"}, "Use 2 GPUs"},
		{[]string{"replicas", "3", "gpu", "l40s", "model", "llama-3.1-70b"}, "Use 4 GPUs a replica"},
		{[]string{"max_num_batched_tokens", "64"}, " to 64"},
		{[]string{"prefill_floor", "300"}, "Set Floor to 128"},
		{[]string{"prefill_age_share", "0.5"}, "Reset "},
	} {
		t.Run(strings.Join(c.knobs, " "), func(t *testing.T) {
			r := newRig(t)
			r.openSample()
			r.set(c.knobs...)
			remedies := r.Remedies()
			if len(remedies) == 0 || !strings.Contains(remedies[0].Label, c.first) {
				t.Fatalf("%v has %d remedies: %.60v", r.Problem(), len(remedies), remedies)
			}
			for _, remedy := range remedies {
				r.SetScenario(remedy.Scenario)
				if r.settle(); !r.UpToDate() {
					t.Errorf("%q left %v", remedy.Label, r.Problem())
				}
			}
		})
	}
}

func TestAnSLOOnAClassThatTheTraceLacksCanBeRemoved(t *testing.T) {
	r := newRig(t)
	r.openSample()
	own, s := r.Scenario(), r.Scenario()
	s.AddSLO(scenario.SLO{Class: "nobody", Metric: scenario.Rejected})
	r.SetScenario(s)
	r.settle()
	if remedies := r.Remedies(); len(remedies) != 1 || !Same(remedies[0].Scenario, own) {
		t.Errorf("%v has the remedies %.60v", r.Problem(), remedies)
	}
}

func TestPeekingShowsThePinnedRunAndCannotBeSaved(t *testing.T) {
	r := newRig(t)
	r.openSample()
	r.PinCurrent()
	r.set("prefill_floor", "128")
	run := r.Run()
	if r.Peek(true); r.Run() != r.Pinned() || r.Standing() != Peeking || r.CanSave() {
		t.Errorf("peeking has standing %d", r.Standing())
	}
	if r.Peek(false); r.Run() != run || !r.UpToDate() {
		t.Error("the current run did not come back")
	}
	if got, want := r.SuggestedName(), "floor 128, sample:starved-prompts"; got != want {
		t.Errorf("the suggested name is %q, want %q", got, want)
	}
}
