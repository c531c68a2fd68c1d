//go:build unix

package ui

import (
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/uitest"
	"tailroom/internal/shareddata"
	"tailroom/replay/generate"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// These benchmarks drive the whole window at 1440 × 900, without a display. Each
// time runs from the user's action until every chart in sight has its new pixels.

func newWindow(tb testing.TB) *uitest.Window {
	tb.Helper()
	w, _ := openShell(tb, "", fyne.NewSize(1440, 900))
	return w
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timeEach reports the median and worst time of an action, and its mean CPU time.
func timeEach(b *testing.B, w *uitest.Window, times int, action func(i int)) {
	b.Helper()
	var took []float64
	cpu := cpuTime()
	for i := range times {
		start := time.Now()
		action(i)
		w.Settle()
		took = append(took, time.Since(start).Seconds()*1000)
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2], "median-ms")
	b.ReportMetric(took[len(took)-1], "worst-ms")
	b.ReportMetric((cpuTime()-cpu).Seconds()*1000/float64(times), "cpu-ms")
}

func azureHour(b *testing.B) (*uitest.Window, func(i int)) {
	b.Helper()
	tr, _, err := read.Open(b.Context(), []string{shareddata.Path(b, "traces", "azure2023", "AzureLLMInferenceTrace_conv.csv")}, read.Options{})
	if err != nil {
		b.Fatal(err)
	}
	var s scenario.Scenario
	s.MaxNumBatchedTokens, s.MaxNumSeqs = 2048, 256
	w := newWindow(b)
	w.Bench.Open(tr, s)
	w.Settle()
	w.Bench.PinCurrent()
	return w, func(i int) {
		if err := w.Bench.DragKnob("max_num_batched_tokens", strconv.Itoa(1024+128*(i%16)), i > 0); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSliderToCharts(b *testing.B) {
	w, move := azureHour(b)
	timeEach(b, w, 16, move)
}

func BenchmarkMemoryOver500SliderMoves(b *testing.B) {
	w, move := azureHour(b)
	b.ReportMetric(0, "ns/op")
	for i := 1; i <= 500; i++ {
		move(i)
		if w.Settle(); i == 20 || i == 500 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), "MiB-after-"+strconv.Itoa(i))
		}
	}
}

func BenchmarkMillionRequests(b *testing.B) {
	recipe, err := generate.Parse([]byte(`{seed: 1, duration: 50h, classes: [{arrivals: {rate: 5.56},
		input: {mean: 1150, sd: 1100, max: 14000}, output: {mean: 210, sd: 160, max: 1000}}]}`))
	if err != nil {
		b.Fatal(err)
	}
	tr, err := recipe.Generate(b.Context(), generate.Options{})
	if err != nil {
		b.Fatal(err)
	}
	w := newWindow(b)
	w.Bench.Open(tr, scenario.Scenario{})
	w.Bench.Save(store.Label{})
	w.Settle()
	id, axis := w.Bench.Current().Entry.ID, w.Bench.Time
	b.Run("reopen", func(b *testing.B) { timeEach(b, w, 3, func(int) { w.Bench.OpenStored(id) }) })
	b.Run("reopen-without-its-trace", func(b *testing.B) {
		few := &trace.Trace{Name: "few", Requests: slices.Clone(tr.Requests[:10])}
		var spent time.Duration
		const times = 3
		for range times {
			w.Bench.Open(few, scenario.Scenario{})
			w.Settle()
			before := cpuTime()
			w.Bench.OpenStored(id)
			w.Settle()
			spent += cpuTime() - before
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(spent.Seconds()*1000/times, "cpu-ms")
	})
	b.Run("zoom", func(b *testing.B) { timeEach(b, w, 18, func(int) { axis.Zoom(0.5, 0.5) }) })
	axis.Reset()
	axis.Zoom(1.0/40, 0.1) // about where the most steps have to be decoded
	w.Settle()
	b.Run("pan", func(b *testing.B) { timeEach(b, w, 20, func(int) { axis.Pan(0.25) }) })
	b.Run("timeline", func(b *testing.B) { benchmarkTimeline(b, w) })
}

// BenchmarkFrame is the layout that Fyne asks for on the UI thread before it paints a frame.
func BenchmarkFrame(b *testing.B) {
	w, _ := azureHour(b)
	objects := uitest.All[fyne.CanvasObject](w)
	for b.Loop() {
		for _, o := range objects {
			o.MinSize()
		}
	}
}
