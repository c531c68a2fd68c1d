package gpus

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/hardware"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/app/internal/workbench"
	"tailroom/engine/cuda"
	"tailroom/engine/deploy"
	"tailroom/engine/gpu"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// warming is an L4 that is a degree hotter at each reading.
type warming struct{ readings atomic.Int32 }

func (*warming) Version() gpu.Version { return gpu.Version{Driver: "570.86", CUDA: 12080} }
func (*warming) Close()               {}
func (*warming) Cards() ([]gpu.Card, error) {
	return []gpu.Card{{
		Name: "NVIDIA L4", UUID: "GPU-5c1e09d2-7b1f-4e0a-9c55-0d3a6e8f2b41", MemoryBytes: 23 << 30, Major: 8, Minor: 9,
		DisplayActive: true,
	}}, nil
}
func (w *warming) Read(gpu.Card) gpu.Reading {
	return gpu.Reading{Celsius: 40 + int(w.readings.Add(1))}
}

func withL4() hardware.Machine {
	driver := &warming{}
	return hardware.Machine{
		Open:      func() (gpu.Driver, error) { return driver, nil },
		TryEngine: func(context.Context) (cuda.Card, error) { return cuda.Card{Name: "NVIDIA L4"}, nil },
		Check: func(_ context.Context, model deploy.Model, _ func(string)) (*hardware.Check, error) {
			return &hardware.Check{
				Model: model.Name, Numerics: []cuda.Comparison{{Limit: 1}}, Ceilings: &cuda.Ceilings{},
				Speeds: []cuda.Speed{{Batch: "prefill 2048", ComputeShare: 0.5, ComputeTarget: 0.7}},
			}, nil
		},
	}
}

func shortTrace(t *testing.T) *trace.Trace {
	t.Helper()
	var b trace.Builder
	if err := b.Add(trace.NewRequest(0, 100, 100), trace.Extra{}); err != nil {
		t.Fatal(err)
	}
	return b.Build()
}

func await(w *uitest.Window, words string) {
	w.Until(words, func() bool { return strings.Contains(w.Text(), words) })
}

func TestWithoutAGPUTheScreenSaysWhy(t *testing.T) {
	w := uitest.New(t)
	w.Put(newScreen(w.Bench, hardware.Machine{
		Open:      func() (gpu.Driver, error) { return nil, gpu.ErrNoDriver },
		TryEngine: func(context.Context) (cuda.Card, error) { return cuda.Card{}, cuda.ErrNoWorker },
	}))
	for _, words := range []string{"No NVIDIA GPU here", "No NVIDIA driver was found", "tailroom-cuda, was not found", hardware.Unproven} {
		await(w, words)
	}
}

func TestTheInstalledEnginesAreListed(t *testing.T) {
	uitest.PretendVLLM(t)
	t.Setenv("TAILROOM_SGLANG", "absent-sglang")
	w := uitest.New(t)
	w.Put(newScreen(w.Bench, withL4()))
	await(w, "vLLM at ")
	await(w, "SGLang not found")
}

func TestACardIsFollowedCheckedAndMeasuredOn(t *testing.T) {
	var asked scenario.Executor
	w := uitest.With(t, bench.Options{Gates: map[scenario.Executor]bench.Gate{
		scenario.ExecutorCUDA: func(b *bench.Bench, _ func(workbench.Runner)) { asked = b.Scenario().Executor },
	}})
	w.Bench.Open(shortTrace(t), scenario.Scenario{})
	w.Put(newScreen(w.Bench, withL4()))
	await(w, "can run on the NVIDIA L4")
	w.Until("a new reading", func() bool { return strings.Contains(w.Text(), "°C") && !strings.Contains(w.Text(), "41 °C") })

	await(w, "drives a display")
	if w.Press("Copy UUID"); !strings.HasPrefix(fyne.CurrentApp().Clipboard().Content(), "GPU-5c1e09d2") {
		t.Error("the UUID was not copied")
	}

	w.Press("Check the engine")
	await(w, "under 70%")
	w.Press("Estimate for it")
	w.Press("Measure this trace")
	if got := w.Bench.Scenario().GPU.Name; got != "l4" || asked != scenario.ExecutorCUDA {
		t.Errorf("gpu %q, executor %q", got, asked)
	}
}

func TestTheGateRefusesAModelAndOffersAnEstimate(t *testing.T) {
	w := uitest.With(t, bench.Options{Gates: map[scenario.Executor]bench.Gate{scenario.ExecutorCUDA: Gate}})
	w.Put(w.Bench.Banner)
	w.Bench.Open(shortTrace(t), scenario.Scenario{Executor: scenario.ExecutorCUDA, Quantization: "fp8"})
	if w.Bench.Start(); w.Bench.Live() || !strings.Contains(w.Bench.Banner.Message(), "quantised") {
		t.Fatalf("the banner says %q", w.Bench.Banner.Message())
	}
	w.Press("Estimate it")
	if w.Settle(); w.Bench.Run() == nil || w.Bench.Run().Timing != result.Estimated {
		t.Error("there is no estimate")
	}
}

func TestTheDetectedCardIsTheDefault(t *testing.T) {
	w := uitest.New(t)
	b := w.Bench
	b.Open(shortTrace(t), scenario.Scenario{})
	attach(b, withL4())
	w.Until("the card is adopted", func() bool { return b.Scenario().GPU.Name == "l4" })
	for want, s := range map[string]scenario.Scenario{
		"l4": {}, "h200": {GPU: scenario.Source{Name: "h200"}}, "": {Model: scenario.Source{Name: "qwen3-32b"}},
	} {
		if b.Open(shortTrace(t), s); b.Scenario().GPU.Name != want {
			t.Errorf("the GPU is %q, want %q", b.Scenario().GPU.Name, want)
		}
	}
}

func TestTelemetry(t *testing.T) {
	w := uitest.New(t)
	w.Bench.Open(shortTrace(t), scenario.Scenario{})
	w.Put(NewTelemetry(w.Bench))
	await(w, "This run's times are estimated")

	run, err := replay.Run(t.Context(), shortTrace(t), scenario.Scenario{}, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run.Telemetry = &result.Telemetry{Device: "NVIDIA L4", MemoryBytes: 100, EnergyJoules: 250}
	for i := range 4 {
		run.Telemetry.Samples = append(run.Telemetry.Samples, result.GPUSample{At: time.Duration(i) * 100 * time.Millisecond, Celsius: 80 + i, PowerWatts: -1})
	}
	run.Telemetry.Samples[2].ThrottleReasons = uint64(gpu.Heat)
	run.Summarize(nil)
	run.Summary.GPUEngine = &result.GPUEngineFigures{
		HostShare: 0.12, Estimate: &result.Figures{}, EstimateTiming: result.Estimated,
	}
	run.Summary.GPUEngine.Estimate.TPOT.P99 = result.Latency(17 * time.Second)
	w.Bench.ShowRun(run, nil, nil)
	for _, words := range []string{"2.5", "83 °C", "25% by heat", "estimated 17", "is modelled, and is 12%"} {
		await(w, words)
	}
	w.Settle()
	views := uitest.All[*kit.ChartView](w)
	for _, view := range views {
		c := view.Picture().Chart
		if shade, ok := c.Layers[0].(chart.Shade); !ok || shade.From != 0.2 || shade.To != 0.3 || (c.Empty != "") != (c.Title == "Power") {
			t.Errorf("%s: %+v, empty %q", c.Title, c.Layers[0], c.Empty)
		}
	}
	if len(views) != 4 {
		t.Errorf("%d charts show", len(views))
	}
}
