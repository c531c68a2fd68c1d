package calibration

import (
	"context"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

type validated struct {
	*calibrate.Validation
	measurement *calibrate.Measurement
	run         *result.Run // of the measured latencies, if they make one
}

// Validate compares the workbench's predictions with a measurement.
func Validate(b *bench.Bench) {
	const about = "A validation predicts what a real deployment did, under the present knobs and profile, and compares the two percentile by percentile."
	f := newFlow(b)
	f.open("Validate", about, Validate, recordedSources(b), func(label string, measure measure) {
		run(f, label, func(ctx context.Context, report job.Report) (*validated, error) {
			m, s, err := measure(ctx, report)
			if err != nil {
				return nil, err
			}
			s.Executor, s.URL, s.StepMS = "", "", 0 // only Start may begin a measured run
			v := &validated{measurement: m}
			if v.Validation, err = calibrate.Validate(ctx, m, s); err == nil && v.TTFT != nil {
				v.run, err = replay.Measured(m.Traces[0], s)
			}
			return v, err
		}, func(v *validated) { showValidation(b, v) })
	})
}

func showValidation(b *bench.Bench, v *validated) {
	timing := string(v.Timing)
	columns, thin := kit.Row(kit.Gap), kit.Note("")
	thin.Hidden = true
	for _, c := range v.Comparisons() {
		rows, anyThin := describe.Points(c)
		if anyThin {
			thin.Say(describe.ThinNote, kit.Muted)
		}
		figures := kit.Column(6, grid(72, []string{"", "Measured", "Predicted", "Error"}, rows), kit.Note(describe.Scatter(c)))
		columns.Add(kit.Grow(1, kit.Column(kit.Gap, kit.Grow(1, kit.Height(200, tailCard(c, timing))), kit.Card("", figures))))
	}
	about := strings.Join(v.measurement.Names, ", ") + " (" + v.Source + ") against " + v.Deployment + ", " + timing + "."
	content := container.NewVScroll(kit.Column(kit.Gap, kit.Note(about), warningList(v.Warnings), kit.Grow(1, columns), thin))

	var dialog *kit.Dialog
	var buttons []fyne.CanvasObject
	if v.run != nil {
		buttons = append(buttons, kit.Primary("Open the measurement as a run", nil, func() {
			dialog.Close()
			b.ShowRun(v.run, v.measurement.Traces[0], nil)
			b.Notify("This run is the measurement. Pin it, then turn a knob to see predictions beside it.")
		}))
	}
	dialog = kit.ShowDialog(b.Window, "Measured against predicted", fyne.NewSize(1080, 600), content, "Close", buttons...)
}

// tailCard draws a comparison's two tails, and any others behind them.
func tailCard(c *calibrate.Comparison, predicted string, others ...chart.Curve) fyne.CanvasObject {
	tail := chart.Tail(scenario.TTFT, append(others,
		chart.Curve{Name: predicted, Color: chart.Series(1), Distribution: c.Predicted},
		chart.Curve{Name: "measured", Color: chart.Ink, Distribution: c.Measured})...)
	tail.Title = strings.ToUpper(c.Name[:1]) + c.Name[1:]
	view := kit.NewChartView(nil)
	view.Set(tail)
	return kit.ChartCard(view)
}
