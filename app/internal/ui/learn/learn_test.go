package learn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func open(t *testing.T, database string) (*uitest.Window, *course) {
	t.Helper()
	w := uitest.With(t, bench.Options{Database: database})
	c := newCourse(w.Bench)
	w.Put(c.body)
	w.Until("the progress", func() bool { return c.loaded })
	return w, c
}

func see(w *uitest.Window, words string) {
	w.Until(words, func() bool {
		return !w.Bench.Busy() && strings.Contains(strings.Join(strings.Fields(w.Text()), " "), words)
	})
}

func turn(t *testing.T, w *uitest.Window, knob, value string) {
	t.Helper()
	if err := w.Bench.SetKnob(knob, value); err != nil {
		t.Fatal(err)
	}
}

func TestALessonFromStartToFinish(t *testing.T) {
	database := filepath.Join(t.TempDir(), "db")
	w, c := open(t, database)
	var b trace.Builder
	if err := b.Add(trace.NewRequest(0, 10, 10), trace.Extra{}); err != nil {
		t.Fatal(err)
	}
	own := b.Build()
	w.Bench.Open(own, scenario.Scenario{Load: 7})
	w.Settle()

	w.Press("Decodes starve a long prompt")
	see(w, "Predict")
	w.Press("About twice as soon")
	see(w, "Not quite")
	if w.Bench.Trace() != c.session.Trace || !strings.Contains(w.Text(), "Missed") {
		t.Fatalf("the workbench is not set up with an unmet goal: %s", w.Text())
	}

	turn(t, w, "step_scale", "0.1")
	see(w, "these have changed too: Step scale (--step-scale)")
	if c.progress.Of("decodes-starve").Solved {
		t.Error("a faster GPU counted as a solution")
	}
	w.Press("Reset")
	turn(t, w, "prefill_floor", "96")
	see(w, "Goal met")
	see(w, "With a floor of 96")

	w.Press("Next lesson")
	see(w, "KV pressure and preemption")
	w.Press("All lessons")
	see(w, "1 of 11 solved")
	if w.Bench.Trace() != own || w.Bench.Scenario().Load != 7 || !w.Bench.UpToDate() || w.Bench.Pinned() != nil {
		t.Error("the learner's own work did not come back")
	}
	w.Until("the save", func() bool { return !c.storing.Busy() })

	again, _ := open(t, database)
	see(again, "1 of 11 solved")
}

func TestOwnLessonIsPlayedAndListedAgain(t *testing.T) {
	dir := t.TempDir()
	path, database := filepath.Join(dir, "ours.yaml"), filepath.Join(dir, "db")
	const lesson = `title: Ours
recipe: {classes: [{count: 2, input: 8, output: 5}]}
scenario: {step_ms: 10, max_num_seqs: 1}
story: Two requests, <b>one</b> slot.
question: {ask: "Who waits?", figure: start ttft.max, over: start ttft.p50, choices: [{text: Nobody, below: 2}, {text: The second}]}
task: Serve both at once.
knobs: [max_num_seqs]
goal: [ttft.max=20ms]
solution: {max_num_seqs: 2}
`
	w, c := open(t, database)
	c.openFile(path)
	w.Until("an error", func() bool { return strings.Contains(w.Bench.Banner.Message(), "ours.yaml") })
	if err := os.WriteFile(path, []byte(lesson), 0o600); err != nil {
		t.Fatal(err)
	}
	c.openFile(path)
	see(w, "<b>one</b>")
	w.Press("The second")
	see(w, "Right.")
	w.Press("Show a solution")
	see(w, "Goal met")
	w.Until("the save", func() bool { return !c.storing.Busy() })

	again, _ := open(t, database)
	see(again, "Your lesson solved with help Ours")
}
