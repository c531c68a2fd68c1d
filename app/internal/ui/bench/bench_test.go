package bench_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/uitest"
	"tailroom/app/internal/workbench"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

func set(t *testing.T, b *bench.Bench, name, text string) {
	t.Helper()
	if err := b.SetKnob(name, text); err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, options bench.Options) (w *uitest.Window, b *bench.Bench, file string) {
	t.Helper()
	w, file = uitest.With(t, options), uitest.TraceFile(t)
	w.Bench.OpenFiles(file)
	w.Put(w.Bench.Banner)
	if !w.Bench.UpToDate() {
		t.Fatalf("the trace was not replayed: %s", w.Bench.Banner.Message())
	}
	return w, w.Bench, file
}

func stored(t *testing.T, b *bench.Bench) []store.Entry {
	t.Helper()
	db, err := b.Store(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	entries, err := db.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestADragShowsOnlyItsLastValueStoresNothingAndUndoesAtOnce(t *testing.T) {
	w, b, _ := opened(t, bench.Options{})
	first, shown := b.Run(), 0
	b.On(workbench.RunChanged, func() { shown++ })
	for i, floor := range []string{"16", "32", "64"} {
		if err := b.DragKnob("prefill_floor", floor, i > 0); err != nil {
			t.Fatal(err)
		}
	}
	if b.Run() != first || b.UpToDate() {
		t.Error("the old run did not stay until the new one was ready")
	}
	w.Settle()
	if floor := b.Run().Setup.Used.PrefillFloor; floor != 64 || shown != 1 || len(stored(t, b)) != 0 {
		t.Errorf("floor %d after %d runs, with %d stored", floor, shown, len(stored(t, b)))
	}
	b.Undo()
	if b.Scenario().PrefillFloor != 0 || b.CanUndo() {
		t.Errorf("one undo left floor %d", b.Scenario().PrefillFloor)
	}
	b.Redo()
	w.Settle()
	if !b.UpToDate() || b.Scenario().PrefillFloor != 64 {
		t.Errorf("redo left floor %d", b.Scenario().PrefillFloor)
	}
}

func TestBadInputLeavesTheRun(t *testing.T) {
	w, b, _ := opened(t, bench.Options{})
	first := b.Run()
	if err := b.SetKnob("load", "fast"); err == nil || !b.UpToDate() {
		t.Errorf("a word for a number gave %v", err)
	}
	set(t, b, "prefill_floor", "1000000")
	if !b.Blames("prefill_floor") {
		t.Errorf("a floor above the budget gave %v", b.Problem())
	}
	b.SetScenario(scenario.Scenario{SLOs: []scenario.SLO{{Class: "nobody", Metric: scenario.Rejected}}})
	w.Settle()
	if !b.Blames("slo") {
		t.Errorf("an SLO for an unknown class gave %v", b.Problem())
	}
	b.OpenFiles(filepath.Join(t.TempDir(), "absent.csv"))
	w.Settle()
	if !strings.Contains(b.Banner.Message(), "absent.csv") || b.Run() != first || b.Trace() == nil {
		t.Errorf("a missing file gave %q", b.Banner.Message())
	}
}

// measuring stands in for an executor that takes real time: it shows a snapshot and runs until stopped.
func measuring(starts *int) bench.Gate {
	return func(_ *bench.Bench, begin func(workbench.Runner)) {
		*starts++
		begin(func(ctx context.Context, tr *trace.Trace, s scenario.Scenario, o replay.Options) (*result.Run, error) {
			run, err := replay.Run(context.WithoutCancel(ctx), tr, scenario.Scenario{Executor: scenario.ExecutorFixed}, replay.Options{})
			if err != nil {
				return nil, err
			}
			run.Setup.Given = s
			o.Snapshot(run)
			<-ctx.Done()
			return run, ctx.Err()
		})
	}
}

func TestAMeasuredRunWaitsForStartFillsLiveAndIsKeptWhenStopped(t *testing.T) {
	starts := 0
	w, b, file := opened(t, bench.Options{Gates: map[scenario.Executor]bench.Gate{scenario.ExecutorCUDA: measuring(&starts)}})
	first := b.Run()
	set(t, b, "executor", "cuda")
	set(t, b, "load", "2")
	b.Restore(b.Remember())
	w.Settle()
	if starts != 0 || b.Run() != first {
		t.Fatalf("turning knobs and reopening started %d measured runs", starts)
	}
	b.Start()
	w.Until("a snapshot", func() bool { return b.Run() != first })
	set(t, b, "load", "3")
	if b.OpenFiles(file); !b.Live() || !strings.Contains(b.Banner.Message(), "in progress") {
		t.Fatalf("the measured run was disturbed: %q", b.Banner.Message())
	}
	b.Stop()
	w.Settle()
	if b.Live() || starts != 1 || len(stored(t, b)) != 1 {
		t.Errorf("after Stop: live %v, %d starts, %d stored", b.Live(), starts, len(stored(t, b)))
	}
}

func TestSaveWaitsForTheReplayInFlight(t *testing.T) {
	w, b, _ := opened(t, bench.Options{})
	set(t, b, "prefill_floor", "64")
	b.Save(store.Label{Name: "mine"})
	w.Settle()
	if entries := stored(t, b); len(entries) != 1 || !strings.Contains(entries[0].Settings, "prefill_floor=64") {
		t.Errorf("stored %+v", entries)
	}
}

func TestARunThatCannotBeSavedIsKeptForAnotherDatabase(t *testing.T) {
	broken, other := filepath.Join(t.TempDir(), "broken.db"), filepath.Join(t.TempDir(), "other.db")
	const junk = "this is not a database, whatever its name says"
	if err := os.WriteFile(broken, []byte(junk), 0o600); err != nil {
		t.Fatal(err)
	}
	w, b, _ := opened(t, bench.Options{Database: broken})
	b.Save(store.Label{Name: "precious"})
	w.Settle()
	if !strings.Contains(b.Banner.Message(), "broken.db") {
		t.Fatalf("the banner says %q", b.Banner.Message())
	}
	set(t, b, "load", "2")
	w.Press("Another database…")
	w.Submit(other)
	w.Until("the save", func() bool { return b.Banner.Message() == "" && !b.Busy() })
	if entries := stored(t, b); len(entries) != 1 || entries[0].Name != "precious" || entries[0].Settings != "" {
		t.Errorf("the other database holds %+v", entries)
	}
	if after, _ := os.ReadFile(broken); string(after) != junk {
		t.Error("the broken file was changed")
	}
}

func reopened(t *testing.T, database string, from *bench.Bench) *bench.Bench {
	t.Helper()
	var memory workbench.Memory
	body, err := json.Marshal(from.Remember())
	if err == nil {
		err = json.Unmarshal(body, &memory)
	}
	if err != nil {
		t.Fatal(err)
	}
	w := uitest.With(t, bench.Options{Database: database})
	w.Bench.Restore(memory)
	w.Settle()
	return w.Bench
}

func TestTheWorkbenchComesBackAsItWasLeft(t *testing.T) {
	database := filepath.Join(t.TempDir(), "t.db")
	w, b, file := opened(t, bench.Options{Database: database})
	b.PinCurrent()
	set(t, b, "load", "2")
	w.Settle()

	again := reopened(t, database, b)
	if again.Run().Summary.TTFT.P99 != b.Run().Summary.TTFT.P99 || again.Pinned() == nil || again.Pinned().Setup.Used.Load != 1 {
		t.Errorf("came back with %+v, pinned %v", again.Scenario(), again.Pinned() != nil)
	}
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	if again = reopened(t, database, b); !strings.HasPrefix(again.Trace().Name, "sample:") || again.Banner.Message() == "" {
		t.Errorf("without its file it came back with %s, saying %q", again.Trace().Name, again.Banner.Message())
	}
}

func TestASavedRunOutlivesItsFile(t *testing.T) {
	database := filepath.Join(t.TempDir(), "t.db")
	w, b, file := opened(t, bench.Options{Database: database})
	b.Save(store.Label{Name: "kept"})
	w.Settle()
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	again := reopened(t, database, b)
	if c := again.Current(); c.Entry == nil || c.Entry.Name != "kept" || again.Trace() == nil || !again.UpToDate() {
		t.Errorf("came back with %+v", c.Entry)
	}
}

func TestASamplesKnobsDoNotStickToAFile(t *testing.T) {
	w := uitest.New(t)
	b := w.Bench
	b.OpenSample("starved-prompts")
	w.Settle()
	before := b.Run().Trace.Digest
	set(t, b, "seed", "7")
	w.Settle()
	if b.Run().Trace.Digest == before {
		t.Error("another seed gave the same traffic")
	}
	b.Undo()
	w.Settle()
	b.OpenFiles(uitest.TraceFile(t))
	w.Settle()
	if s := b.Scenario(); s.MaxNumBatchedTokens != 0 || len(s.SLOs) != 0 {
		t.Errorf("the file was replayed with %+v", s)
	}
}

func TestABorrowedWorkbenchRemembersTheUsersWork(t *testing.T) {
	_, b, file := opened(t, bench.Options{})
	set(t, b, "load", "2")
	for range 2 {
		other := &trace.Trace{Name: "lesson", Requests: b.Trace().Requests}
		b.Borrow(other)
		b.Open(other, scenario.Scenario{})
	}
	if m := b.Remember(); m.Scenario.Load != 2 || len(m.Sources) != 1 || m.Sources[0] != file {
		t.Errorf("remembered %+v", m)
	}
}

func TestADroppedJSONFileIsKnownByItsContent(t *testing.T) {
	w, b, _ := opened(t, bench.Options{})
	for content, taken := range map[string]func() bool{
		`{"max_num_seqs": 17}`: func() bool { return b.Scenario().MaxNumSeqs == 17 },
		`[{"timestamp": 0, "input_length": 9, "output_length": 2}]`: func() bool { return len(b.Trace().Requests) == 1 },
	} {
		path := filepath.Join(t.TempDir(), "dropped.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		b.OpenFiles(path)
		if w.Settle(); !taken() {
			t.Errorf("%s was not taken: %s", content, b.Banner.Message())
		}
	}
}
