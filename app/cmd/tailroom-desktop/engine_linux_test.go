package main

import (
	"image"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tailroom/internal/llamatest"
	"tailroom/store"
)

// midRun is a count of generated tokens that is past the warm-up and several of the trace's requests.
const midRun = 200

// Places in "Try it on my engine", at 1280 × 720.
var (
	weightsField = image.Pt(190, 165)
	mainButton   = image.Pt(1200, 655) // Run in the preview, and Open in Replay afterwards
	dismiss      = image.Pt(1080, 663) // Cancel in the preview
	statusLine   = image.Rect(40, 70, 640, 90)
)

// engineDisplay is a display on which llama.cpp is the only engine.
func engineDisplay(t *testing.T) (*display, *llamatest.Spy) {
	spy, absent := llamatest.NewSpy(t), filepath.Join(t.TempDir(), "absent")
	d := newDisplay(t, 1280, 720)
	d.env = append(d.env, "TAILROOM_LLAMA_SERVER="+spy.Program, "TAILROOM_VLLM="+absent, "TAILROOM_SGLANG="+absent)
	return d, spy
}

func (w *window) click(at image.Point) {
	w.t.Helper()
	w.do("mousemove", strconv.Itoa(at.X), strconv.Itoa(at.Y), "sleep", "0.2", "click", "1")
	w.do("sleep", "0.2", "mousemove", "700", "50") // or the button would take its hover colour
}

// awaitDialog waits until a dialog covers the Replay screen's charts, or no longer does.
func (w *window) awaitDialog(open bool) {
	w.t.Helper()
	w.await("a dialog to open or close", func() bool {
		r, _, _, _ := w.screen().At(600, 5).RGBA() // the menu bar, which a dialog dims
		painted := r > 0
		return painted && r < 0xe000 == open
	})
}

func (w *window) canPressMainButton() bool {
	r, _, b, _ := w.screen().At(mainButton.X, mainButton.Y).RGBA()
	return b > 2*r
}

// try opens the dialog, types the weights and presses Run.
func (w *window) try(weights string, wholeTrace bool) {
	w.t.Helper()
	w.press("ctrl+shift+r")
	w.awaitDialog(true)
	if wholeTrace {
		w.press("Tab", "Tab", "Tab", "Tab", "Tab", "space", "Down", "Down", "Down", "Down", "Down", "Return")
		w.click(weightsField)
	}
	w.submit(weights)
	w.await("the commands", w.canPressMainButton)
	w.click(mainButton)
}

func (w *window) awaitFailure() {
	w.t.Helper()
	w.await("an error in amber", func() bool {
		screen, amber := w.screen(), 0
		for y := statusLine.Min.Y; y < statusLine.Max.Y; y++ {
			for x := statusLine.Min.X; x < statusLine.Max.X; x++ {
				if r, _, b, _ := screen.At(x, y).RGBA(); r > 2*b {
					amber++
				}
			}
		}
		return amber > 100
	})
}

// storedRuns lists the database's runs, the newest first.
func (d *display) storedRuns() []store.Entry {
	d.t.Helper()
	db, err := store.OpenExisting(d.t.Context(), d.database)
	if err != nil {
		d.t.Fatal(err)
	}
	defer func() { _ = db.Close() }() // it was only read
	runs, err := db.List(d.t.Context())
	if err != nil {
		d.t.Fatal(err)
	}
	return runs
}

func TestLlamaServerMeasuresThePinnedAndThePresentSettings(t *testing.T) {
	d, spy := engineDisplay(t)
	w := d.start(llamatest.WriteTrace(t, false), "--max-num-seqs", "2")
	w.awaitTitle("ten.jsonl (not saved)")
	w.press("ctrl+p", "ctrl+m", "Prior")
	w.try(llamatest.Model(t, "tiny.gguf"), false)
	w.await("the second engine", func() bool { return len(spy.Starts()) == 2 })
	w.await("the results", w.canPressMainButton)
	spy.AwaitGone()
	w.click(mainButton)
	w.awaitTitle("ten.jsonl, present on llama.cpp")
	w.quit()

	starts, runs := spy.Starts(), d.storedRuns()
	if starts[0].Flag("--parallel") != "2" || starts[1].Flag("--parallel") == "2" {
		t.Errorf("the starts were %+v", starts)
	}
	if len(runs) != 2 {
		t.Fatalf("the database holds %+v", runs)
	}
	for i, run := range runs {
		slots := "max_num_seqs=" + starts[1-i].Flag("--parallel") + " "
		if run.Completed != 10 || run.Timing != "measured" || !strings.Contains(run.Settings, slots) {
			t.Errorf("the run with %sis stored as %+v", slots, run)
		}
	}

	// It comes back with executor local. Neither that, a knob nor Start runs the engine, and the weights are forgotten.
	w = d.start()
	w.awaitTitle("ten.jsonl, present on llama.cpp")
	w.press("ctrl+m", "Right", "ctrl+r")
	w.awaitDialog(true)
	w.click(mainButton)
	w.click(dismiss)
	w.awaitDialog(false)
	w.quit()
	if starts := spy.Starts(); len(starts) != 2 {
		t.Errorf("after a restart the starts were %+v", starts)
	}
}

func TestLlamaServerFailsWithoutHarmToTheWindow(t *testing.T) {
	d, spy := engineDisplay(t)
	trace, weights := llamatest.WriteTrace(t, true), llamatest.Model(t, "tiny.gguf")
	w := d.start(trace)
	w.awaitTitle("ten.jsonl (not saved)")
	w.try(trace, false) // which is no GGUF file
	w.awaitFailure()
	spy.AwaitGone()
	w.quit()
	if runs := d.storedRuns(); len(runs) > 0 || len(spy.Starts()) != 1 {
		t.Fatalf("%d starts on bad weights left %+v", len(spy.Starts()), runs)
	}

	w = d.start(trace)
	w.awaitTitle("ten.jsonl (not saved)")
	w.try(weights, true)
	spy.KillAfter(midRun)
	w.awaitFailure()
	spy.AwaitGone()
	w.await("the offer to open what was measured", w.canPressMainButton)
	w.click(mainButton)
	w.awaitTitle("present on llama.cpp")

	// With the program gone, Run cannot be pressed, and the preview stays.
	if err := os.Remove(spy.Program); err != nil {
		t.Fatal(err)
	}
	w.press("ctrl+shift+r")
	w.awaitDialog(true)
	w.click(mainButton)
	w.click(dismiss)
	w.awaitDialog(false)
	w.quit()
	if runs := d.storedRuns(); len(runs) != 1 || runs[0].Completed == 0 || len(spy.Starts()) != 2 {
		t.Errorf("%d starts left %+v", len(spy.Starts()), runs)
	}
}

func TestLlamaServerDoesNotOutliveTheWindow(t *testing.T) {
	for _, c := range []struct {
		signal os.Signal
		stored int
	}{{os.Interrupt, 1}, {os.Kill, 0}} {
		t.Run(c.signal.String(), func(t *testing.T) {
			d, spy := engineDisplay(t)
			w := d.start(llamatest.WriteTrace(t, true))
			w.awaitTitle("ten.jsonl (not saved)")
			w.try(llamatest.Model(t, "tiny.gguf"), true)
			spy.AwaitTokens(midRun)
			if err := w.cmd.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			<-w.exited
			spy.AwaitGone()
			if runs := d.storedRuns(); len(runs) != c.stored {
				t.Errorf("the database holds %+v\n%s", runs, &w.output)
			}
		})
	}
}
