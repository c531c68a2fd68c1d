package gpus

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/engine/gpu"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// NewTelemetry returns the tab that shows what NVML said of the card during the current run.
func NewTelemetry(b *bench.Bench) fyne.CanvasObject {
	type r = chart.Run
	energy, perToken, hottest, throttled := kit.NewStat("Energy"), kit.NewStat("Per output token"), kit.NewStat("Hottest"), kit.NewStat("Throttled")
	readings := kit.Column(kit.Gap, kit.Tiles(energy, perToken, hottest, throttled), kit.Grow(1, kit.Row(kit.Gap,
		kit.Grow(1, home.NewStack(b, (*r).GPULoad, (*r).GPUClocks)), kit.Grow(1, home.NewStack(b, (*r).GPUPower, (*r).GPUTemperature)))))
	tab, estimate := container.NewStack(), newEstimateView()

	return b.Watch(workbench.RunChanged, kit.Column(kit.Gap, estimate.content, kit.Grow(1, tab)), func() {
		run := b.Run()
		estimate.show(run)
		if run == nil || run.Telemetry == nil {
			tab.Objects = []fyne.CanvasObject{kit.NewSurface(kit.Placeholder("No GPU was watched", whyNoTelemetry(run),
				widget.NewButton("See this machine's GPUs", func() { b.Show("Hardware") })))}
			tab.Refresh()
			return
		}
		showEnergy(energy, perToken, run)
		showStrain(hottest, throttled, run.Telemetry)
		if len(tab.Objects) == 0 || tab.Objects[0] != fyne.CanvasObject(readings) {
			tab.Objects = []fyne.CanvasObject{readings}
			tab.Refresh()
		}
	})
}

func whyNoTelemetry(run *result.Run) string {
	const when = "Power, clocks, temperature and energy are read during a run that is measured on this machine's GPU."
	switch {
	case run != nil && run.Summary.Server != nil && run.Summary.Server.NoTelemetry != "":
		return "This run measured a server, and " + text.Line(run.Summary.Server.NoTelemetry) + ". " + when
	case run != nil && run.Timing != result.Measured:
		return fmt.Sprintf("This run's times are %s. %s", run.Timing, when)
	}
	return when
}

const notReported = "not reported"

func showEnergy(energy, perToken *kit.Stat, run *result.Run) {
	energy.Set(figure.Absent, notReported, kit.Muted)
	perToken.Set(figure.Absent, notReported, kit.Muted)
	if joules := run.Telemetry.EnergyJoules; joules > 0 {
		energy.Set(figure.Number(joules/3600)+" Wh", strings.TrimPrefix(text.Line(run.Telemetry.Device), "NVIDIA "), kit.Muted)
	}
	if joules := run.Summary.JoulesPerToken; joules != nil {
		perToken.Set(figure.Number(*joules)+" J", "prefill included", kit.Muted)
	}
}

func showStrain(hottest, throttled *kit.Stat, t *result.Telemetry) {
	celsius, slowed, reasons := -1, 0, gpu.Throttle(0)
	for _, s := range t.Samples {
		if mask := gpu.Throttle(s.ThrottleReasons); mask&gpu.Slowed != 0 {
			slowed, reasons = slowed+1, reasons|mask
		}
		celsius = max(celsius, s.Celsius)
	}
	if hottest.Set(figure.Absent, notReported, kit.Muted); celsius >= 0 {
		hottest.Set(fmt.Sprint(celsius, " °C"), "of "+figure.Plural(len(t.Samples), "reading"), kit.Muted)
	}
	tone := kit.Muted
	if reasons&gpu.Strained != 0 {
		tone = kit.Warn
	}
	if throttled.Set("never", "in any reading", kit.Muted); slowed > 0 {
		share := float64(slowed) / float64(len(t.Samples))
		throttled.Set(figure.Percent(share), "by "+strings.Join(reasons.Causes(), " and "), tone)
	}
}
