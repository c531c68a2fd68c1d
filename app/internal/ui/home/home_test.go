package home

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func open(t *testing.T) (*uitest.Window, *Screen) {
	t.Helper()
	w := uitest.New(t)
	s := New(w.Bench, Slots{})
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(s.Content)
	return w, s
}

func shows(t *testing.T, w *uitest.Window, words ...string) {
	t.Helper()
	w.Settle()
	for _, word := range words {
		if !strings.Contains(w.Text(), word) {
			t.Errorf("%q does not show in: %s", word, w.Text())
		}
	}
}

func press(w *uitest.Window, keys ...fyne.KeyName) {
	for _, key := range keys {
		w.Canvas().Focused().TypedKey(&fyne.KeyEvent{Name: key})
	}
}

func viewTitled(t *testing.T, w *uitest.Window, title string) *kit.ChartView {
	t.Helper()
	w.Settle()
	for _, view := range uitest.All[*kit.ChartView](w) {
		if view.Picture().Chart.Title == title {
			return view
		}
	}
	t.Fatalf("no chart is titled %q", title)
	return nil
}

func TestEveryKnobHasAControlThatTakesTheKeyboard(t *testing.T) {
	w, s := open(t)
	for _, k := range scenario.Knobs() {
		w.Canvas().Unfocus()
		if s.FocusKnob(k.Name); w.Canvas().Focused() == nil {
			t.Errorf("%s has no control", k.Name)
		}
	}
	if least := s.Content.MinSize(); least.Width > 1200 || least.Height > 660 {
		t.Errorf("with every section open the screen needs %v, more than a window of 1280 × 720 leaves it", least)
	}
}

func TestASliderMovesTheChartsAndTheFiguresShowTheChange(t *testing.T) {
	w, s := open(t)
	w.Press("Pin")
	s.FocusKnob(knobBudget)
	press(w, fyne.KeyPageDown, fyne.KeyPageDown, fyne.KeyPageDown)
	allocation := viewTitled(t, w, "Tokens per iteration").Picture().Chart
	if !slices.Contains(rulesOf(allocation), "budget 1,024") {
		t.Errorf("the chart's rules are %q", rulesOf(allocation))
	}
	change := latencyChange(w.Bench.Pinned().Summary.TTFT.P99, w.Bench.Run().Summary.TTFT.P99)
	shows(t, w, "Pinned Budget 8192", w.Bench.Run().Summary.TTFT.P99.String(), change)
}

func rulesOf(c *chart.Chart) (names []string) {
	for _, layer := range c.Layers {
		if rule, ok := layer.(chart.Rule); ok {
			names = append(names, rule.Name)
		}
	}
	return names
}

func TestProblemsAreExplainedBesideTheirControls(t *testing.T) {
	w, s := open(t)
	s.FocusKnob("admit_ttft")
	w.Submit("soon")
	shows(t, w, `"soon" is not a duration`)
	w.Submit("2s")
	if w.Settle(); strings.Contains(w.Text(), "soon") || w.Bench.Run().Setup.Used.AdmitTTFT != 2*time.Second {
		t.Errorf("a good value did not replace the bad one: %s", w.Text())
	}
	s.FocusKnob(knobFloor)
	press(w, fyne.KeyRight)
	shows(t, w, "no effect")
	turn(t, w, "max_num_batched_tokens=64")
	shows(t, w, "Floor refused", "Not replayed: "+kit.KnobWords(w.Bench.Problem().Error())[:20])
	w.Press("Undo")
	if w.Settle(); !w.Bench.UpToDate() {
		t.Errorf("Undo left %v", w.Bench.Problem())
	}
}

func TestClassesAndSLOsAreEdited(t *testing.T) {
	w, _ := open(t)
	w.Press("Classes")
	w.Press("Add a class…")
	fields := uitest.All[*kit.Entry](w)
	fields[2].SetText("1000")
	fields[5].SetText("150%")
	fields[9].SetText("ttft.p99=1ms")
	w.Submit("chat")
	shows(t, w, "reserved_kv")
	fields[5].SetText("25%")
	w.Press("Apply")
	w.Press("SLOs")
	shows(t, w, "1 missed", "chat:ttft.p99=1ms")
	if want := []scenario.Class{{Name: "chat", MaxPrompt: 1000, ReservedKV: 0.25}}; !slices.Equal(w.Bench.Scenario().Classes, want) {
		t.Errorf("the classes are %v", w.Bench.Scenario().Classes)
	}
	fields = uitest.All[*kit.Entry](w)
	w.Canvas().Focus(fields[slices.IndexFunc(fields, func(e *kit.Entry) bool { return strings.HasPrefix(e.Text, "chat:") })])
	w.Submit("chat:ttft.p99=1m")
	if w.Settle(); len(w.Bench.Run().Summary.SLOs) != 1 || !*w.Bench.Run().Summary.SLOMet {
		t.Errorf("the verdicts are %+v", w.Bench.Run().Summary.SLOs)
	}
}

func TestDraggingZoomsEveryChartToSingleSteps(t *testing.T) {
	w, _ := open(t)
	view := viewTitled(t, w, "KV headroom")
	at := func(x float64) fyne.PointEvent {
		return fyne.PointEvent{Position: fyne.NewPos(float32(view.Picture().PixelOf(x)), view.Size().Height/2)}
	}
	view.MouseDown(&desktop.MouseEvent{PointEvent: at(5)})
	view.Dragged(&fyne.DragEvent{PointEvent: at(5.5)})
	view.DragEnd()
	view = viewTitled(t, w, "Tokens per iteration")
	if x := view.Picture().Chart.X; x.Min < 4.99 || x.Max > 5.51 {
		t.Fatalf("the other chart shows %v to %v", x.Min, x.Max)
	}
	view.MouseIn(&desktop.MouseEvent{PointEvent: at(5.25)})
	shows(t, w, "Step ", "decode tokens")
	view = viewTitled(t, w, "Oldest wait")
	view.MouseIn(&desktop.MouseEvent{PointEvent: *spotOf(view, chart.OnOverview, "")})
	shows(t, w, "500 ms")
}

func TestAClickOnATailSelectsARequest(t *testing.T) {
	w, _ := open(t)
	view := viewTitled(t, w, "TTFT tail")
	_, top, _, _, _ := view.Picture().Area()
	view.Tapped(&fyne.PointEvent{Position: fyne.NewPos(float32(view.Picture().PixelOf(chart.NinesOf(90))), float32(top)+2)})
	run := w.Bench.Run()
	if id, ok := w.Bench.Selected(); !ok || run.Requests[id].TTFT() != run.Summary.Classes[scenario.LongClass].TTFT.P90 {
		t.Errorf("request %d was selected", id)
	}
}

func TestAFleetsChartsShowOneReplicaOnRequest(t *testing.T) {
	w, s := open(t)
	s.FocusKnob("replicas")
	w.Submit("3")
	shows(t, w, "Fleet of 3")
	w.Bench.Time.SetReplica(2)
	shows(t, w, "Replica 1")
	if label := viewTitled(t, w, "KV headroom").Picture().Chart.Y.Label; strings.Contains(label, "tightest") {
		t.Errorf("one replica's headroom is labelled %q", label)
	}
	for _, p := range pages() {
		w.Press(p.name)
		w.Settle()
		always := slices.DeleteFunc(slices.Concat(p.row, p.stack), func(s slot) bool { return s.when != nil })
		if got := len(uitest.All[*kit.ChartView](w)); got != len(always) {
			t.Errorf("%s has %d charts, want %d", p.name, got, len(always))
		}
	}
}

func TestChartsOfSessionsAndDaysComeWithTheRunsThatHaveThem(t *testing.T) {
	w, s := open(t)
	w.Press("Cache")
	w.Bench.OpenSample("agents")
	viewTitled(t, w, "Session time tail")
	w.Until("the estimate of hit rates", func() bool { // which Settle does not wait for
		return slices.ContainsFunc(uitest.All[*kit.ChartView](w), func(v *kit.ChartView) bool {
			return v.Picture() != nil && v.Picture().Chart.Title == "Hit rate by cache size (estimate)"
		})
	})
	w.Press("Service")
	s.FocusKnob("replica_schedule")
	w.Submit("2")
	viewTitled(t, w, "Replicas")
}

func TestLatencyChange(t *testing.T) {
	const ms = result.Latency(time.Millisecond)
	for _, c := range []struct {
		was, is result.Latency
		want    string
	}{
		{100 * ms, 60 * ms, "↓ 40%"},
		{100 * ms, 135 * ms, "↑ 35%"},
		{100 * ms, 450 * ms, "↑ 4.5×"},
		{1000 * ms, 1001 * ms, unchanged},
		{result.Never, 60 * ms, "↓ from never"},
		{60 * ms, result.Never, "↑ from 60.0 ms"},
		{result.Absent, 60 * ms, "was –"},
	} {
		if got := latencyChange(c.was, c.is); got != c.want {
			t.Errorf("%s to %s: %q, want %q", c.was, c.is, got, c.want)
		}
	}
}

func TestALogsLatenciesStandBesideItsReplayAtItsOwnLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	const log = "timestamp_ms,input_tokens,output_tokens,ttft_ms\n0,100,5,700\n1000,100,5,700\n"
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	w, _ := open(t)
	recorded := func() bool { return strings.Contains(w.Text(), "TTFT p50 700 ms measured") }
	w.Bench.OpenFiles(path)
	w.Until("the log's latencies", recorded)
	if err := w.Bench.SetKnob("load", "2"); err != nil {
		t.Fatal(err)
	}
	w.Until("they go", func() bool { return !recorded() })
}
