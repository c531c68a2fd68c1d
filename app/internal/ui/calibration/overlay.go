package calibration

import (
	"context"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

const overlayOwner = "measured"

// overlay has the curves of each metric that a trace records, in the order of recordedMetrics.
type overlay [3][]chart.Curve

func recordedMetrics() [3]scenario.Metric {
	return [3]scenario.Metric{scenario.TTFT, scenario.TPOT, scenario.E2E}
}

// Attach draws a trace's recorded latencies on the tail charts, while the run
// on them replays that traffic as it came.
func Attach(b *bench.Bench) {
	task, drawn := kit.NewTask(), false
	draw := func(o overlay, _ error) { // a trace that makes no measured run has no curves
		if some := len(o[0]) > 0; some || drawn {
			for i, metric := range recordedMetrics() {
				b.SetOverlay(overlayOwner, metric, o[i]...)
			}
			drawn = some
		}
	}
	b.OnClose(task.Drop)
	b.On(workbench.RunChanged, func() {
		shown := b.Current()
		if !replaysAsRecorded(shown) {
			task.Drop()
			draw(overlay{}, nil)
			return
		}
		job.Start(task, "", func(context.Context, job.Report) (overlay, error) {
			return measuredCurves(shown.Trace, shown.Run.KnobsAsMeasured())
		}, draw)
	})
}

func replaysAsRecorded(shown workbench.Shown) bool {
	if shown.Run == nil || shown.Trace == nil {
		return false
	}
	s := &shown.Run.Setup.Used
	isTheMeasurement := shown.Run.Timing == result.Measured && s.Executor == scenario.ExecutorModel
	return describe.AsRecorded(s) && !isTheMeasurement
}

func measuredCurves(tr *trace.Trace, s scenario.Scenario) (o overlay, _ error) {
	if !calibrate.HasLatencies(tr) {
		return o, nil
	}
	run, err := replay.Measured(tr, s)
	if err != nil {
		return o, err
	}
	for i, metric := range recordedMetrics() {
		// Two classes can be told apart, in the colours after the classes' own; more are pooled.
		first := max(len(run.Classes), 2)
		inks := []chart.Color{chart.Series(first + 1), chart.Series(first)}
		for class, name := range run.Classes {
			if d := run.Distribution(metric, class); d.Count() > 0 && len(run.Classes) <= len(inks) {
				o[i] = append(o[i], chart.Curve{Name: name + ", measured", Color: inks[class], Distribution: d})
			}
		}
		if d := run.Distribution(metric, result.Everyone); len(o[i]) < 2 && d.Served().Count() > 0 {
			o[i] = []chart.Curve{{Name: "measured", Color: inks[0], Distribution: d}}
		} else if d.Served().Count() == 0 {
			o[i] = nil
		}
	}
	return o, nil
}
