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
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func statLabelled(t *testing.T, w *uitest.Window, label string) *kit.Stat {
	t.Helper()
	stats := uitest.All[*kit.Stat](w)
	i := slices.IndexFunc(stats, func(s *kit.Stat) bool { return s.Label.Text == label })
	if i < 0 {
		t.Fatalf("no figure is labelled %q", label)
	}
	return stats[i]
}

func buttonAround(w *uitest.Window, stat *kit.Stat) (found *kit.Pressable) {
	for _, button := range uitest.All[*kit.Pressable](w) {
		kit.Walk(button, func(o fyne.CanvasObject) bool {
			if o == stat {
				found = button
			}
			return true
		})
	}
	return found
}

func zoom(w *uitest.Window, from, to time.Duration) {
	w.Bench.Time.Show(from, to)
	w.Until("the range's figures", func() bool { return !w.Bench.Figures.Busy() })
}

func ttftsBetween(run *result.Run, from, to time.Duration) *result.Distribution {
	var ttfts []result.Latency
	for i := range run.Requests {
		if q := &run.Requests[i]; q.Arrival >= from && q.Arrival <= to {
			ttfts = append(ttfts, q.TTFT())
		}
	}
	return result.NewDistribution(ttfts)
}

func TestAZoomGivesTheFiguresAndTailsOfItsRange(t *testing.T) {
	const from, to = 2 * time.Second, 4 * time.Second
	w, s := open(t)
	w.Bench.PinCurrent()
	knobs := w.Bench.Scenario()
	knobs.SLOs = []scenario.SLO{{Metric: scenario.TTFT, Percentile: 99, Limit: time.Millisecond}}
	w.Bench.SetScenario(knobs)
	turn(t, w, "max_num_batched_tokens=256", "max_num_seqs=8")
	run, ttft := w.Bench.Run(), statLabelled(t, w, "TTFT p99")
	tabsAt := func() fyne.Position { return fyne.CurrentApp().Driver().AbsolutePositionForObject(s.Tabs.Buttons[0]) }
	before := tabsAt()

	w.Bench.Time.Show(from, to)
	if !strings.Contains(w.Text(), "Whole run: ") || ttft.Value.Text != run.Summary.TTFT.P99.String() {
		t.Errorf("until the range is summed up, the whole run's figures must keep their label: %s", w.Text())
	}
	zoom(w, from, to)
	want, pinned := ttftsBetween(run, from, to), ttftsBetween(w.Bench.Pinned(), from, to)
	shows(t, w, "Zoomed: the "+figure.Plural(want.Count(), "request")+" that arrived from 0:02 to 0:04.")
	if want.At(99) == run.Summary.TTFT.P99 || ttft.Value.Text != want.At(99).String() ||
		ttft.Note.Text != latencyChange(pinned.At(99), want.At(99)) {
		t.Errorf("TTFT p99 reads %s, %s; want %s against %s",
			ttft.Value.Text, ttft.Note.Text, want.At(99), pinned.At(99))
	}
	if slos := statLabelled(t, w, "SLOs"); slos.Note.Text != wholeRun || tabsAt() != before {
		t.Errorf("the SLOs have the note %q, and the tabs moved from %v to %v", slos.Note.Text, before, tabsAt())
	}

	tail := viewTitled(t, w, "TTFT tail, zoomed").Picture().Chart
	id, _ := tail.Request(chart.Hit{X: chart.NinesOf(50)})
	if at := run.Requests[id].Arrival; tail.Y.Label != "0:02 to 0:04" || at < from || at > to {
		t.Errorf("the tail is labelled %q, and opens a request that arrived at %v", tail.Y.Label, at)
	}
	buttonAround(w, ttft).Tapped(nil)
	shows(t, w, "figures, 0:02 to 0:04", want.At(90).String())
	kit.CloseDialog(w.Bench.Window)

	w.Bench.Time.Reset()
	shows(t, w, "Whole run: ", run.Summary.TTFT.P99.String())
}

func TestAnITLThatIsNotKnownForARangeSaysSo(t *testing.T) {
	w, _ := open(t)
	turn(t, w, "stream_interval=4")
	zoom(w, 2*time.Second, 4*time.Second)
	viewTitled(t, w, "ITL tail, whole run")
	itl := statLabelled(t, w, "ITL p99")
	if itl.Value.Text != w.Bench.Run().Summary.ITL.P99.String() || itl.Note.Text != wholeRun {
		t.Errorf("ITL p99 reads %s, %s", itl.Value.Text, itl.Note.Text)
	}
}

func TestChangesAreNeutralAndOnlyFromTheSameTraffic(t *testing.T) {
	w, _ := open(t)
	other := w.Bench.Run()
	w.Bench.PinCurrent()
	turn(t, w, "max_num_batched_tokens=256", "max_num_seqs=8")
	shows(t, w, "↑ ", "Changes are from the pinned run.")
	for _, stat := range uitest.All[*kit.Stat](w) {
		if stat.Note.Tone != kit.Muted {
			t.Errorf("%s has the change %q in tone %d", stat.Label.Text, stat.Note.Text, stat.Note.Tone)
		}
	}
	w.Bench.OpenSample("one-token-a-step")
	w.Settle()
	w.Bench.Pin(other, nil)
	shows(t, w, "other traffic")
	if strings.ContainsAny(w.Text(), "↑↓") {
		t.Errorf("another trace's run is compared with: %s", w.Text())
	}
}

func TestEveryFigureIsDefinedOnHover(t *testing.T) {
	w, _ := open(t)
	for label, want := range map[string]string{
		"TTFT p99": "time to first token", "ITL p50": "50% of all gaps", "Never served": "no first token",
		"KV headroom": "KV cache", "SLOs": "service-level",
	} {
		buttonAround(w, statLabelled(t, w, label)).MouseIn(&desktop.MouseEvent{})
		if got := w.Bench.Status.Text; !strings.Contains(got, want) {
			t.Errorf("%s is defined as %q", label, got)
		}
	}
}

func TestALogsLineKeepsItsPlaceUnderAnotherLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	const log = "timestamp_ms,input_tokens,output_tokens,ttft_ms\n0,100,5,700\n1000,100,5,700\n"
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	w, s := open(t)
	w.Bench.OpenFiles(path)
	w.Until("the log's latencies", func() bool { return strings.Contains(w.Text(), "700 ms measured") })
	tabsAt := func() fyne.Position { return fyne.CurrentApp().Driver().AbsolutePositionForObject(s.Tabs.Buttons[0]) }
	before := tabsAt()
	turn(t, w, "load=2")
	if strings.Contains(w.Text(), "700 ms measured") {
		t.Error("the earlier run's comparison still shows")
	}
	w.Until("the reason", func() bool { return strings.Contains(w.Text(), "at Load 1") })
	if tabsAt() != before {
		t.Errorf("the tabs moved from %v to %v", before, tabsAt())
	}
}

func TestAClickOnAMomentSelectsARequestOnceItCannotBeADoubleClick(t *testing.T) {
	w, _ := open(t)
	zoom(w, 2*time.Second, 4*time.Second)
	click := func() {
		view := viewTitled(t, w, "KV headroom")
		_, top, _, bottom, _ := view.Picture().Area()
		view.Tapped(&fyne.PointEvent{Position: fyne.NewPos(float32(view.Picture().PixelOf(3)), float32(top+bottom)/2)})
	}
	click()
	if id, ok := w.Bench.Selected(); ok {
		t.Fatalf("request %d was selected while a second click could still come", id)
	}
	w.Until("a request", func() bool { _, ok := w.Bench.Selected(); return ok })
	id, _ := w.Bench.Selected()
	const near = 20 * time.Millisecond
	if q := &w.Bench.Run().Requests[id]; q.Arrival > 3*time.Second+near || q.End < 3*time.Second-near {
		t.Errorf("request %d was there from %v to %v", id, q.Arrival, q.End)
	}
}
