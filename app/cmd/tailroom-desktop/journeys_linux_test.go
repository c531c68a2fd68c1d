package main

import (
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui"
	"tailroom/app/internal/ui/uitest"
	"tailroom/store"
)

// These tests take the real window through what a new user does first. They see it by its
// title, its pixels and what it stores.

const sampleSettings = "max_num_batched_tokens=256 max_num_seqs=256"

func (w *window) save(name string) {
	w.t.Helper()
	w.press("ctrl+s")
	w.submit(name)
	w.awaitTitle(name + " – ")
}

func (w *window) openTrace(file string) {
	w.t.Helper()
	w.press("ctrl+o")
	w.submit(file)
	w.acceptOpening(filepath.Base(file))
}

func (w *window) awaitDimmed() {
	w.t.Helper()
	w.awaitTitle("(not replayed)")
	w.await("the charts to be dimmed", func() bool { return count(w.screen(), chart.KV, 0.3) == 0 })
}

// pressRemedy clicks the only thing over the dimmed charts that has the accent's colour at full strength.
func (w *window) pressRemedy() {
	w.t.Helper()
	const left, top = 400, 170 // of the results
	w.await("the remedy to be replayed", func() bool {
		if strings.Contains(w.title(), "(not saved)") {
			return true
		}
		var button image.Rectangle
		screen, accent := w.screen(), chart.Light().Of(chart.Decode)
		for y := top; y < w.height; y++ {
			for x := left; x < w.width; x++ {
				if color.NRGBAModel.Convert(screen.At(x, y)) == accent {
					button = button.Union(image.Rect(x, y, x+1, y+1))
				}
			}
		}
		if !button.Empty() && count(screen, chart.KV, 0.3) == 0 {
			middle := button.Min.Add(button.Max).Div(2)
			w.do("mousemove", strconv.Itoa(middle.X), strconv.Itoa(middle.Y), "click", "1", "mousemove", "30", "600")
		}
		return false
	})
}

func TestTheFirstStepsLeaveNothingOnOnesOwnTraceAndCanBeUndone(t *testing.T) {
	d := newDisplay(t, 1280, 720)
	w := d.start()
	w.awaitCharts()
	w.press("ctrl+p", "ctrl+f", "Prior", "Prior")
	w.save("sample")
	w.do("keydown", "p")
	w.awaitTitle("(pinned)")
	w.do("keyup", "p")
	w.awaitTitle("sample – ")

	w.openTrace(uitest.TraceFile(t))
	w.save("own")
	w.press("ctrl+z")
	w.awaitTitle("sample – ")
	w.do("keydown", "p") // the pin has come back with its trace
	w.awaitTitle("(pinned)")
	w.do("keyup", "p")
	w.press("ctrl+y")
	w.awaitTitle("own – ")
	w.quit()

	runs := d.storedRuns()
	if len(runs) != 2 || !hasAll(runs[1].Settings, sampleSettings+" prefill_floor=64") || runs[0].Settings != "" {
		t.Fatalf("the database holds %+v", runs)
	}
	if left := d.session(); left.Bench.PinnedScenario != nil || left.Bench.PinnedRun != 0 || len(left.Bench.Scenario.SLOs) > 0 {
		t.Errorf("the trace was left with %+v", left.Bench)
	}
}

func TestARefusalIsDimmedCannotBeSavedAndOffersItsRemedy(t *testing.T) {
	d := newDisplay(t, 1280, 720)
	w := d.start()
	w.awaitCharts()
	for i, knobs := range []string{"model: llama-3.1-70b", "max_num_seqs: 256\nmax_num_batched_tokens: 64"} {
		file := filepath.Join(t.TempDir(), "scenario.yaml")
		if err := os.WriteFile(file, []byte(knobs), 0o600); err != nil {
			t.Fatal(err)
		}
		w.press("ctrl+shift+o")
		w.submit(file)
		w.awaitDimmed()
		w.press("ctrl+s", "Return", "Escape") // with a dialog, Return would take its name
		w.pressRemedy()
		w.save("cured " + strconv.Itoa(i))
	}
	w.quit()

	runs := d.storedRuns()
	if len(runs) != 2 || runs[1].Deployment != "llama-3.1-70b on 2 × h100" || !hasAll(runs[0].Settings, "max_num_seqs=64") {
		t.Errorf("the database holds %+v", runs)
	}
}

func hasAll(settings, wanted string) bool {
	return !slices.ContainsFunc(strings.Fields(wanted), func(one string) bool {
		return !slices.Contains(strings.Fields(settings), one)
	})
}

// session is how the window was left.
func (d *display) session() (left ui.Session) {
	d.t.Helper()
	db, err := store.OpenExisting(d.t.Context(), d.database)
	if err != nil {
		d.t.Fatal(err)
	}
	body, err := db.Get(d.t.Context(), store.Window, "main")
	if err := errors.Join(err, json.Unmarshal(body, &left), db.Close()); err != nil {
		d.t.Fatal(err)
	}
	return left
}
