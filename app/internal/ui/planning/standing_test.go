package planning

import (
	"strings"
	"testing"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/uitest"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func setKnob(t *testing.T, w *uitest.Window, name, text string) {
	t.Helper()
	if err := w.Bench.SetKnob(name, text); err != nil {
		t.Fatal(err)
	}
}

func tuned(t *testing.T, knobs string) (*uitest.Window, *tuneScreen) {
	w := open(t, knobs)
	screen, content := newTuneScreen(w.Bench)
	w.Put(content)
	screen.own.SetText("max-num-seqs=1,64")
	screen.sweep.SetChecked(true)
	w.Press("Search")
	finish(w, screen.session)
	return w, screen
}

func planned(t *testing.T, knobs string, fill func(*capacityScreen)) (*uitest.Window, *capacityScreen) {
	w := open(t, knobs)
	screen, content := newCapacityScreen(w.Bench)
	w.Put(content)
	w.Until("the GPUs are read", func() bool { return !screen.gpuList.task.Busy() })
	for _, box := range screen.searched {
		box.SetChecked(false)
	}
	fill(screen)
	w.Press("Plan")
	finish(w, screen.session)
	return w, screen
}

// goesStale makes each change in turn, and goes back from it.
func goesStale(t *testing.T, w *uitest.Window, s *session, changes map[string]func()) {
	t.Helper()
	for words, change := range changes {
		change()
		w.Settle()
		if !strings.Contains(s.veil.Label(), words) || s.actions.Visible() {
			t.Errorf("after a change of %s the label is %q, and Export shows: %v",
				words, s.veil.Label(), s.actions.Visible())
		}
		before := w.Bench.Scenario()
		if s.open(s.search.Pick()); len(scenario.Diff(&before, new(w.Bench.Scenario()))) > 0 {
			t.Errorf("after a change of %s the answer was applied", words)
		}
		w.Press("Go back to its inputs")
		if w.Settle(); s.veil.Label() != "" || !s.actions.Visible() {
			t.Fatalf("back from a change of %s, the label is %q", words, s.veil.Label())
		}
	}
}

func TestTunesAnswerIsDimmedByAnyChangeButItsOwn(t *testing.T) {
	w, screen := tuned(t, "max_num_seqs: 1, replicas: 3, tensor_parallel_size: 2, slo: [ttft.p99=1s], step_scale: 4")
	shows(t, w, "llama-3.1-8b on 6 × h100 · chats · ttft.p99=1s")
	other := &trace.Trace{Name: "chats", Requests: w.Bench.Trace().Requests[:60]}
	goesStale(t, w, screen.session, map[string]func(){
		"Budget (default to 512)": func() { setKnob(t, w, "max_num_batched_tokens", "512") },
		"Load (default to 2)":     func() { setKnob(t, w, "load", "2") },
		"the trace":               func() { w.Bench.SetTrace(other, nil) },
		"your values":             func() { screen.own.SetText("max-num-seqs=8") },
		"(off to on)":             func() { screen.deployable.SetChecked(true) },
		"the SLOs": func() {
			s := w.Bench.Scenario()
			s.SLOs[0].Limit *= 2
			w.Bench.SetScenario(s)
		},
	})
	w.Press("Open in Replay")
	if seqs := w.Bench.Scenario().MaxNumSeqs; seqs != 64 || screen.veil.Label() != "" {
		t.Errorf("with the answer's %d seqs, the label is %q", seqs, screen.veil.Label())
	}
	setKnob(t, w, "replicas", "2")
	const ending = "search: Replicas (3 to 2). " +
		"Going back also puts the search's trace and knobs on Replay, which Undo takes back."
	if label := screen.veil.Label(); !strings.HasSuffix(label, ending) {
		t.Errorf("the label is %q", label)
	}
	w.Press("Search again")
	finish(w, screen.session)
	if shows(t, w, "on 4 × h100"); screen.veil.Label() != "" {
		t.Errorf("after a new search the label is %q", screen.veil.Label())
	}
}

func TestCapacitysTargetIsItsOwn(t *testing.T) {
	w, screen := planned(t, "slo: [ttft.p95=400ms]", func(c *capacityScreen) {
		_ = c.target.controls[0].OnSet("3", false)
		c.gpuList.add("l40s")
	})
	if load := w.Bench.Scenario().Load; load != 0 || screen.search.Plan.Load != 3 {
		t.Errorf("Replay's load is %g, and the plan's %g", load, screen.search.Plan.Load)
	}
	if setKnob(t, w, "load", "7"); screen.veil.Label() != "" {
		t.Errorf("Replay's load dims the plan: %s", screen.veil.Label())
	}
	goesStale(t, w, screen.session, map[string]func(){
		"the target load (3 to 5)": func() { _ = screen.target.controls[0].OnSet("5", false) },
		"the GPUs compared":        func() { screen.gpuList.remove("l40s") },
		"the prices":               func() { _ = screen.gpuList.setPrice("l40s", "9") },
		"Add a spare replica":      func() { screen.spare.SetChecked(true) },
		"Max seqs":                 func() { setKnob(t, w, "max_num_seqs", "8") },
	})
	if load := w.Bench.Scenario().Load; load != 7 {
		t.Errorf("going back moved Replay's load to %g", load)
	}
	for _, layout := range screen.search.Plan.Layouts {
		if layout.Fleet != nil {
			if screen.open(&layout.Fleet.Scenario); screen.veil.Label() != "" || len(screen.gpuList.all()) != 2 {
				t.Errorf("with %v applied, the label is %q beside %v",
					layout.Shape, screen.veil.Label(), screen.gpuList.all())
			}
		}
	}
}

func TestAPastSearchStandsOnItsOwnInputs(t *testing.T) {
	w, screen := tuned(t, "max_num_seqs: 1, slo: [ttft.p99=1s]")
	setKnob(t, w, "model", "qwen3-8b")
	w.Press("Past searches")
	finish(w, screen.session)
	w.Press("Met with Max seqs 64")
	finish(w, screen.session)
	shows(t, w, "A past search", "llama-3.1-8b on 1 × h100 · chats · ttft.p99=1s", "Export")
	if screen.veil.Label() != "" || !screen.isUsable() {
		t.Errorf("it is dimmed: %s", screen.veil.Label())
	}
	w.Press("Use its trace and knobs")
	if s := w.Bench.Scenario(); s.Model.Name != "" || s.MaxNumSeqs != 1 {
		t.Errorf("the knobs are %+v", s)
	}
}

func TestARefusedSearchOffersItsRemedy(t *testing.T) {
	w, screen := tuned(t, "model: llama-3.1-70b, max_model_len: 8192, slo: [ttft.p99=5s]")
	w.Press("Use 2 GPUs")
	finish(w, screen.session)
	shows(t, w, "llama-3.1-70b on 2 × h100", "2 settings")
}

func TestARefusalGoesWithTheKnobsThatItWasOf(t *testing.T) {
	w, screen := tuned(t, "model: llama-3.1-70b")
	shows(t, w, "does not fit")
	if setKnob(t, w, "model", ""); screen.problem.Message() != "" {
		t.Errorf("the banner still says %s", screen.problem.Message())
	}
}

func TestCapacityOpensOnCost(t *testing.T) {
	w, screen := planned(t, "load: 4, slo: [ttft.p95=400ms]", func(*capacityScreen) {})
	if screen.tabs.Selected() != "Cost" || screen.waitCost.Picture() == nil || strings.Contains(w.Text(), "% room") {
		t.Errorf("it opens on %s, and says %s", screen.tabs.Selected(), w.Text())
	}
	written := w.Exported(t, screen.reportItems()[0].Action, "plan.md")
	if !strings.Contains(written, "Cost against latency") {
		t.Errorf("the report is %s", written)
	}
}

func TestAnExportsWarningIsGivenInFull(t *testing.T) {
	w := open(t, "")
	screen, content := newCapacityScreen(w.Bench)
	w.Put(content)
	way := &capacity.Scaling{Score: trial.Score{Met: true}, Scenario: scenario.Scenario{ReplicaSchedule: "1,2,3"}}
	way.Fleet = &result.FleetFigures{Sizes: make([]result.FleetSize, 1)}
	r := &capacity.Report{Fleet: new(capacity.Fleet), Day: &capacity.Day{Fixed: new(*way), Schedule: way, Hours: 3}}
	r.Day.NoAutoscaler = "Give an SLO on ttft, or --sustained."
	screen.put(shown{search: searches.Search{Plan: r}})
	w.Press("Day")
	if text := w.Text(); strings.Count(text, "covers only 3 hours") != 1 || strings.Contains(text, "--") {
		t.Errorf("the Day tab says %s", text)
	}
	w.Press("Cost")
	screen.dayItems()[0].Action()
	shows(t, w, "covers only 3 hours", "Export anyway…")
}
