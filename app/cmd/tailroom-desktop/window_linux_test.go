package main

import (
	"bytes"
	"image"
	"image/color"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/uitest"
)

// count is how many pixels have one of the light charts' colours, thinned with their background.
func count(screen image.Image, role chart.Color, strength float64) (n int) {
	theme := chart.Light()
	want := chart.Mix(theme.Background, theme.Of(role), strength)
	for y := range screen.Bounds().Dy() {
		for x := range screen.Bounds().Dx() {
			if color.NRGBAModel.Convert(screen.At(x, y)) == want {
				n++
			}
		}
	}
	return n
}

func (w *window) awaitCharts() {
	w.t.Helper()
	w.await("the charts", func() bool {
		screen := w.screen()
		return count(screen, chart.KV, 0.3) > 10_000 && count(screen, chart.Prefill, 0.95) > 100
	})
}

func TestOpenMoveTheFloorSaveRestartAndReopen(t *testing.T) {
	d, file := newDisplay(t, 1280, 720), uitest.TraceFile(t)
	w := d.start()
	w.awaitTitle("sample:")
	w.awaitCharts()

	w.openTrace(file)
	w.awaitTitle("traffic.jsonl (not saved)")
	w.press("ctrl+f", "Prior", "Prior", "ctrl+s")
	w.submit("with a floor")
	w.awaitTitle("with a floor – ")
	w.press("ctrl+l", "Right")
	w.awaitTitle("(not saved)")
	w.quit()

	if runs := d.storedRuns(); len(runs) != 1 || runs[0].Settings != "prefill_floor=2048" || runs[0].Completed != 300 {
		t.Fatalf("the database holds %+v", runs)
	}

	w = d.start()
	w.awaitTitle("traffic.jsonl (not saved)")
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	w.press("ctrl+e")
	w.submit("floor")
	w.awaitTitle("with a floor – ")
	w.awaitCharts()
	w.quit()
}

func TestWhatCannotOpenAWindowGetsOneMessage(t *testing.T) {
	for _, c := range []struct {
		display string
		args    []string
		status  int
		says    string
	}{
		{"", nil, 1, "there is no display"},
		{"not a display", nil, 1, "cannot be opened"},
		{"", []string{"absent.csv"}, 2, "absent.csv: no such file"},
		{"", []string{"--load", "fast"}, 2, "--load"},
		{"", []string{"--lod", "2"}, 2, "--lod"},
	} {
		var stderr bytes.Buffer
		cmd := exec.Command(os.Args[0], c.args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), beProgram+"=1", "DISPLAY="+c.display), &stderr
		_ = cmd.Run() // the status is checked below
		if said := stderr.String(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(said, c.says) || strings.Contains(said, "goroutine") {
			t.Errorf("%q ended with %s, saying %q", c.args, cmd.ProcessState, said)
		}
	}
}
