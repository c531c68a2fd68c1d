package home

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestTheSweepWaitsUnderADialog(t *testing.T) {
	w, s := openPainted(t)
	sweeping := s.panel.tracks.slot.Busy
	s.panel.tracks.again()
	under := kit.ShowDialog(w.Window, "One", fyne.NewSize(300, 0), kit.Label(""), "Close")
	if sweeping() {
		t.Error("the sweep goes on under a dialog")
	}
	if kit.ShowDialog(w.Window, "Two", fyne.NewSize(300, 0), kit.Label(""), "Close").Close(); sweeping() {
		t.Error("the sweep starts while a dialog is left")
	}
	if under.Close(); !sweeping() {
		t.Error("the sweep does not start when the last dialog closes")
	}
}

func TestATraceIsTooCostlyOnlyUnderTheKnobsThatMakeItSo(t *testing.T) {
	w, s := openPainted(t)
	turn(t, w, "max_num_seqs=2048", "users=5000") // refused, and so not replayed
	w.Until("the tracks", s.TracksPainted)
	shows(t, w, "Too costly")
	knobs := w.Bench.Scenario()
	knobs.MaxNumSeqs, knobs.Users = 100, 0
	if w.Bench.SetScenario(knobs); strings.Contains(w.Text(), "Too costly") {
		t.Errorf("300 requests are called too costly: %s", w.Text())
	}
}

func TestWarningsMoveNothing(t *testing.T) {
	w, slots := uitest.New(t), Slots{}
	for _, name := range []string{"Requests", "Diagnosis", "Player"} {
		slots.Tabs = append(slots.Tabs, Part{Name: name})
	}
	s := New(w.Bench, slots)
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(s.Content)
	kit.Look{Mode: kit.Light, LargeType: true}.Apply()
	for width := float32(1090); width <= 1390; width += 60 {
		place := func(maxModelLen string) fyne.Position {
			turn(t, w, "max_model_len="+maxModelLen)
			w.Resize(fyne.NewSize(width, 640))
			s.Content.Refresh()
			s.Content.Refresh() // the tab row learns of its width in the first
			return fyne.CurrentApp().Driver().AbsolutePositionForObject(s.Tabs.Body)
		}
		without := place("")
		if strings.Contains(w.Text(), "warning") {
			t.Fatalf("there are warnings already: %q", w.Bench.Run().Summary.Warnings)
		}
		if with := place("4096"); with != without {
			t.Errorf("at a width of %v a warning moves the charts from %v to %v", width, without, with)
		}
	}
	w.Press("1 warning")
	shows(t, w, "Warnings about this run")
}

func TestCacheSizesAreWorkedOutOnlyWhileTheyShow(t *testing.T) {
	w, _ := open(t)
	w.Bench.OpenSample("agents")
	sizes := followCacheSizes(w.Bench)
	w.Put(sizes.content)
	isDrawn := func() bool { return sizes.view.Picture() != nil && sizes.view.Picture().Chart.Empty == "" }
	w.Until("the curve", isDrawn)
	w.Put(kit.Label("another tab"))
	var worked bool
	sizes.slot.Follow(func() { worked = worked || sizes.slot.Busy() })
	if turn(t, w, "users=2"); worked || isDrawn() {
		t.Errorf("out of sight it was worked out: %v, or kept the earlier run's curve: %v", worked, isDrawn())
	}
	w.Put(sizes.content)
	w.Until("the new curve", isDrawn)
}
