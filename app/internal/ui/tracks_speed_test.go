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

// BenchmarkSliderToChartsWhilePainting is BenchmarkSliderToCharts with each move made in the midst of a sweep.
func BenchmarkSliderToChartsWhilePainting(b *testing.B) {
	w, shell := azureHourWithSLOs(b)
	const moves = 16
	var took []float64
	var cpu time.Duration
	for i := range moves {
		before := verdictsOnTracks(w)
		w.Until("a sweep to be under way", func() bool { return verdictsOnTracks(w) > before+4 })
		if shell.replay.TracksPainted() {
			b.Fatal("the sweep ended before the slider moved")
		}
		start, cpuAtStart := time.Now(), cpuTime()
		if err := w.Bench.DragKnob("max_num_batched_tokens", strconv.Itoa(1024+128*i), i > 0); err != nil {
			b.Fatal(err)
		}
		w.Settle()
		took, cpu = append(took, time.Since(start).Seconds()*1000), cpu+cpuTime()-cpuAtStart
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[moves/2], "median-ms")
	b.ReportMetric(took[moves-1], "worst-ms")
	b.ReportMetric(cpu.Seconds()*1000/moves, "cpu-ms")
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
