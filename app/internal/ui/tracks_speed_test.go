//go:build unix

package ui

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/internal/shareddata"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
)

// azureHourWithSLOs is azureHour under SLOs that each of the budget, the slots and the load can miss.
func azureHourWithSLOs(b *testing.B) (*uitest.Window, *Shell) {
	b.Helper()
	path := shareddata.Path(b, "traces", "azure2023", "AzureLLMInferenceTrace_conv.csv")
	tr, _, err := read.Open(b.Context(), []string{path}, read.Options{})
	if err != nil {
		b.Fatal(err)
	}
	var s scenario.Scenario
	const knobs = "{max_num_batched_tokens: 2048, max_num_seqs: 256, slo: [ttft.p99=500ms, itl.p99=60ms]}"
	if err := s.Apply("benchmark", "", []byte(knobs)); err != nil {
		b.Fatal(err)
	}
	w, shell := openShell(b, "", fyne.NewSize(1440, 900))
	w.Bench.Open(tr, s)
	w.Settle()
	w.Bench.PinCurrent()
	return w, shell
}

func verdictsOnTracks(w *uitest.Window) (count int) {
	for _, slider := range uitest.All[*kit.Slider](w) {
		marks, outOfDate := slider.Painted()
		for _, mark := range marks {
			if !outOfDate && (mark == kit.MarkMet || mark == kit.MarkMissed) {
				count++
			}
		}
	}
	return count
}

// BenchmarkSliderToChartsWhilePainting makes every other move in the midst of a sweep, and the rest before one has
// begun. They take turns because a shared machine's speed drifts by more than the difference.
func BenchmarkSliderToChartsWhilePainting(b *testing.B) {
	w, shell := azureHourWithSLOs(b)
	const moves = 30
	var painting, resting []float64
	move := func(i int) float64 {
		start := time.Now()
		if err := w.Bench.DragKnob("max_num_batched_tokens", strconv.Itoa(1024+32*i), i > 0); err != nil {
			b.Fatal(err)
		}
		w.Settle()
		return time.Since(start).Seconds() * 1000
	}
	for i := range moves {
		before := verdictsOnTracks(w)
		w.Until("a sweep to be under way", func() bool { return verdictsOnTracks(w) > before+4 })
		if shell.replay.TracksPainted() {
			b.Fatal("the sweep ended before the slider moved")
		}
		painting = append(painting, move(2*i))
		resting = append(resting, move(2*i+1))
	}
	slices.Sort(painting)
	slices.Sort(resting)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(painting[moves/2], "median-ms")
	b.ReportMetric(painting[moves-1], "worst-ms")
	b.ReportMetric(resting[moves/2], "unpainted-median-ms")
}

// BenchmarkPaintingAllTracks runs from a change that dates all four tracks until they are finished, and so includes
// the replay in front and the rest after it.
func BenchmarkPaintingAllTracks(b *testing.B) {
	w, shell := azureHourWithSLOs(b)
	timeEach(b, w, 3, func(i int) {
		if err := w.Bench.SetKnob("gpu_memory_utilization", "0.9"+strconv.Itoa(i)); err != nil {
			b.Fatal(err)
		}
		w.Until("the tracks", shell.replay.TracksPainted)
	})
	b.ReportMetric(float64(verdictsOnTracks(w)), "stops")
}
