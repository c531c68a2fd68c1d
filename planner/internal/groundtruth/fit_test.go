package groundtruth_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"tailroom/engine"
	"tailroom/engine/steptime"
	"tailroom/internal/leastsq"
	"tailroom/planner/calibrate"
	"tailroom/planner/internal/groundtruth"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

var (
	fit     = flag.Bool("fit", false, "fit the general constants to the public measurements, and print them")
	without = flag.String("without", "", "with -fit, leave out this measured run, and print the errors on it")
)

// source is one body of evidence: its residuals, as logarithms, with the constants at x.
type source func(x []float64) []leastsq.Residual

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func modelsOf(t *testing.T, s scenario.Scenario) func(x []float64) *steptime.Model {
	setup := must[*scenario.Setup](t)(scenario.Resolve(s))
	return func(x []float64) *steptime.Model {
		return must[*steptime.Model](t)(steptime.NewAt(setup.Deployment, steptime.Options{Async: setup.Used.AsyncScheduling == engine.On}, x))
	}
}

// distributions pairs a replay's latencies with the measured ones: TTFT, then TPOT.
type distributions [2]struct{ got, want *result.Distribution }

func replayer(t *testing.T, r groundtruth.Run) func(x []float64) distributions {
	measured, models := must[*result.Run](t)(replay.Measured(r.Trace, r.Scenario)), modelsOf(t, r.Scenario)
	return func(x []float64) (d distributions) {
		model, s := models(x), r.Scenario
		s.Overhead = s.Overhead.Or(model.Overhead())
		run := must[*result.Run](t)(replay.Run(t.Context(), r.Trace, s, replay.Options{StepModel: model}))
		for i, metric := range []scenario.Metric{scenario.TTFT, scenario.TPOT} {
			d[i].got, d[i].want = run.Distribution(metric, result.Everyone), measured.Distribution(metric, result.Everyone)
		}
		return d
	}
}

func (d distributions) logError(metric int, percentile float64) float64 {
	return math.Log(d[metric].got.At(percentile).Ms() / d[metric].want.At(percentile).Ms())
}

// runSource compares each fifth of a distribution by its median error, because a
// single percentile may sit on a cliff. A p99 more than 14% off is penalised steeply.
func runSource(t *testing.T, r groundtruth.Run) source {
	const band = 20
	replayed := replayer(t, r)
	return func(x []float64) (residuals []leastsq.Residual) {
		d := replayed(x)
		for metric := range d {
			for from := 0; from < 100; from += band {
				errors := make([]float64, band)
				for i := range errors {
					errors[i] = d.logError(metric, float64(from+i)+0.5)
				}
				slices.Sort(errors)
				residuals = append(residuals, leastsq.Residual{Value: errors[band/2], Noise: 0.03, Weight: 1.2})
			}
			residuals = append(residuals, leastsq.Residual{Value: max(0, math.Abs(d.logError(metric, 99))-math.Log(1.14)), Noise: 0.01, Weight: 10})
		}
		return residuals
	}
}

// stepSource makes each kind of step worth as much as a run's TTFT.
func stepSource(t *testing.T, logs groundtruth.StepLogs) source {
	const kept = 300
	var kinds [2][]calibrate.Step
	for _, s := range logs.Load(t, logs.Budgets[:]...).Steps {
		kind := min(s.Totals.Prefills, 1)
		kinds[kind] = append(kinds[kind], s)
	}
	models := modelsOf(t, logs.Scenario)
	return func(x []float64) (residuals []leastsq.Residual) {
		model := models(x)
		for _, steps := range kinds {
			for i := range kept {
				s := steps[i*len(steps)/kept]
				residuals = append(residuals, leastsq.Residual{Value: math.Log(float64(model.StepTime(s.Totals)) / float64(s.Time)), Noise: 0.03, Weight: 6.0 / kept})
			}
		}
		return residuals
	}
}

// loopSource compares a row's TPOT, and not its TTFT, which depends on a
// protocol that is a guess. A closed loop runs the same batches at any speed, so
// the row is replayed once, and its TPOT then follows the time of a sample of them.
func loopSource(t *testing.T, c groundtruth.ClosedLoop) source {
	const every = 23
	var batches []engine.Totals
	models, steps := modelsOf(t, c.Scenario), 0
	first := models(make([]float64, len(steptime.Constants())))
	_, tpot := c.Replay(t, replay.Options{StepModel: first, OnStep: func(_ int, _ *engine.Step, b *engine.Batch) error {
		if steps++; steps%every == 0 {
			batches = append(batches, b.Totals)
		}
		return nil
	}})
	waited := func(m *steptime.Model) (sum float64) {
		for _, b := range batches {
			sum += float64(b.Decodes) * float64(m.StepTime(b))
		}
		return sum
	}
	scale := tpot / waited(first) / c.TPOTMs
	return func(x []float64) []leastsq.Residual {
		return []leastsq.Residual{{Value: math.Log(scale * waited(models(x))), Noise: 0.06, Weight: 0.5}}
	}
}

// TestFitConstants is the tool behind `make fit`. It takes some seconds.
func TestFitConstants(t *testing.T) {
	if !*fit {
		t.Skip("runs under -fit")
	}
	var sources []source
	var unseen func(x []float64) distributions
	for _, r := range groundtruth.Runs(t) {
		if r.Name == *without {
			unseen = replayer(t, r)
		} else {
			sources = append(sources, runSource(t, r))
		}
	}
	for _, logs := range groundtruth.Steps() {
		sources = append(sources, stepSource(t, logs))
	}
	rows, _ := groundtruth.ClosedLoops(t)
	for _, c := range slices.DeleteFunc(rows, func(c groundtruth.ClosedLoop) bool { return !c.Fitted }) {
		sources = append(sources, loopSource(t, c))
	}

	constants := steptime.Constants()
	problem := leastsq.Problem{Step: 0.04, Rounds: 8, Residuals: func(x []float64) (all []leastsq.Residual, _ error) {
		for _, s := range sources {
			all = append(all, s(x)...)
		}
		return all, nil
	}}
	for _, c := range constants {
		problem.Spread = append(problem.Spread, c.Spread)
	}
	x := must[[]float64](t)(problem.Solve(t.Context(), make([]float64, len(constants))))

	if unseen == nil {
		for i, c := range constants {
			fmt.Printf("%s: %.3g,\n", c.Name, c.Value(x[i]))
		}
		return
	}
	d := unseen(x)
	for metric, name := range []string{"TTFT", "TPOT"} {
		for _, p := range []float64{50, 90, 99} {
			fmt.Printf("%s %s p%g %+.1f%%\n", *without, name, p, 100*math.Expm1(d.logError(metric, p)))
		}
	}
}
