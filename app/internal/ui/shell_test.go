package ui

import (
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

// smallest is a window of 1280 × 720 under its menu bar.
func smallest() fyne.Size { return fyne.NewSize(1280, 694) }

func openShell(tb testing.TB, database string, size fyne.Size) (*uitest.Window, *Shell) {
	tb.Helper()
	w := uitest.With(tb, Options(database))
	s := New(w.Bench)
	w.Resize(size)
	return w, s
}

func TestEveryScreenAndTabFitsTheSmallestWindow(t *testing.T) {
	w, s := openShell(t, "", smallest())
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Settle()
	w.Press("Show the charts")
	w.Settle()
	check := func(name string) {
		w.Settle()
		if size := s.screens.Body.MinSize(); size.Width > smallest().Width-71 || size.Height > smallest().Height-25 {
			t.Errorf("%s needs %v", name, size)
		}
		for _, text := range uitest.All[*canvas.Text](w) {
			if text.Text == "…" {
				t.Errorf("%s has text with no room at all: %s", name, w.Text())
			}
		}
	}
	for range s.replay.Tabs.Buttons {
		s.replay.Tabs.Step(1)
		check(s.replay.Tabs.Selected())
	}
	for _, screen := range screens() {
		w.Bench.Show(screen.name)
		check(screen.name)
	}
}

func TestAKnobIsFoundByItsFlagAndEscapeClosesTheDialog(t *testing.T) {
	w, s := openShell(t, "", smallest())
	s.findKnob()
	w.Submit("--max-long-prefills")
	w.Submit("2")
	if got := w.Bench.Scenario().MaxLongPrefills; got != 2 {
		t.Errorf("max_long_prefills is %d", got)
	}
	s.findKnob()
	w.Canvas().Focused().TypedKey(&fyne.KeyEvent{Name: fyne.KeyEscape})
	if strings.Contains(w.Text(), "Find a knob") {
		t.Error("the dialog is still open")
	}
}

func TestTheSessionKeepsTheLookAndThePlace(t *testing.T) {
	database := filepath.Join(t.TempDir(), "tailroom.db")
	w, s := openShell(t, database, smallest())
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Settle()
	w.Press("Show the charts")
	w.Settle()
	w.Press("Cache")
	w.Press("Admission")
	w.Bench.Show("Traffic")
	look := kit.Look{Mode: kit.Dark, LargeType: true}
	look.Apply()
	s.saveSession()

	w, s = openShell(t, database, smallest())
	left, err := LoadSession(w.Bench)
	if err != nil || left.Look != look || left.Width != 1280 {
		t.Fatalf("the session is %+v, %v", left, err)
	}
	s.Restore(left)
	w.Settle()
	if l := s.replay.Layout(); s.screens.Selected() != "Traffic" || l.Tab != "Cache" || len(l.Sections) != 1 || !w.Bench.UpToDate() {
		t.Errorf("came back on %s with %+v", s.screens.Selected(), l)
	}
}
