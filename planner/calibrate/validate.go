package calibrate

import (
	"context"
	"math"
	"slices"

	"tailroom/engine"
	"tailroom/internal/percentile"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Validation holds predictions against a measurement. A comparison is nil where nothing of its kind was measured.
type Validation struct {
	Deployment string        `json:"deployment"`
	Source     string        `json:"source"`
	Timing     result.Timing `json:"timing"` // of the predictions

	TTFT         *Comparison `json:"ttft_ms,omitempty"`
	TPOT         *Comparison `json:"tpot_ms,omitempty"`
	E2E          *Comparison `json:"e2e_ms,omitempty"`
	DecodeSteps  *Comparison `json:"decode_step_ms,omitempty"`
	PrefillSteps *Comparison `json:"prefill_step_ms,omitempty"`

	Warnings []string `json:"warnings"`

	// Steps has a pair for each of the measurement's steps, in order.
	Steps []Pair `json:"-"`
}

// Pair is a measured value and its prediction.
type Pair struct {
	Measured  result.Latency `json:"measured_ms"`
	Predicted result.Latency `json:"predicted_ms"`
}

// Error is the prediction's signed error as a share of the measurement. It has none where either is not a time.
func (p Pair) Error() (share float64, ok bool) {
	if !p.Measured.Known() || !p.Predicted.Known() || p.Measured == 0 {
		return 0, false
	}
	return float64(p.Predicted)/float64(p.Measured) - 1, true
}

// Point compares two distributions at one percentile, or their means.
type Point struct {
	Pair
	ErrorPercent *float64 `json:"error_percent"`
	Thin         bool     `json:"thin"` // fewer than ten samples lie above it
}

// Comparison sets the predictions for some requests or steps against their measurements.
type Comparison struct {
	Name  string `json:"-"`
	Count int    `json:"count"`

	P50  Point `json:"p50"`
	P90  Point `json:"p90"`
	P95  Point `json:"p95"`
	P99  Point `json:"p99"`
	Mean Point `json:"mean"` // over those that were served

	// MedianErrorPercent is the median size of the error on single samples.
	MedianErrorPercent *float64 `json:"median_error_percent"`

	Measured  *result.Distribution `json:"-"`
	Predicted *result.Distribution `json:"-"`
}

// Comparisons lists those that are not nil.
func (v *Validation) Comparisons() []*Comparison {
	return slices.DeleteFunc([]*Comparison{v.TTFT, v.TPOT, v.E2E, v.DecodeSteps, v.PrefillSteps}, func(c *Comparison) bool { return c == nil })
}

// Validate predicts a measurement under a scenario, with its profile if it has
// one. Requests without a measured latency are replayed but not compared.
func Validate(ctx context.Context, m *Measurement, s scenario.Scenario) (*Validation, error) {
	s = asMeasured(s)
	setup, err := Resolve(s)
	if err != nil {
		return nil, err
	}
	v := &Validation{Deployment: setup.Deployment.String(), Source: m.Kind(), Timing: result.Estimated, Warnings: append([]string{}, m.Warnings...)}
	if setup.Used.Profile.Name != "" {
		v.Timing = result.TimingOf(&setup.Used)
	}
	if warning := setup.Used.ProfileWarning(); warning != "" {
		v.warn(warning)
	}
	var pairs [numQuantities][]Pair
	if len(m.Steps) > 0 {
		if executor := setup.Used.Executor; executor != scenario.ExecutorModel {
			return nil, &scenario.Error{Knobs: []string{"executor"}, Message: "logged steps are predicted by executor model, not " + string(executor)}
		}
		if err := v.predictSteps(m.Steps, setup); err != nil {
			return nil, err
		}
		for i, step := range m.Steps {
			pairs[step.quantity()] = append(pairs[step.quantity()], v.Steps[i])
		}
	}
	for _, tr := range m.Traces {
		run, err := replay.Run(ctx, tr, m.scenarioFor(tr, s), replay.Options{})
		if err != nil {
			return nil, err
		}
		v.Timing, v.Deployment = run.Timing, run.Setup.Deployment.String()
		v.warn(run.Summary.Warnings...)
		for q, more := range pairRequests(tr.Requests, run.Requests) {
			pairs[q] = append(pairs[q], more...)
		}
	}
	v.TTFT, v.TPOT, v.E2E = compare(ttft, pairs[ttft]), compare(tpot, pairs[tpot]), compare(e2e, pairs[e2e])
	v.DecodeSteps, v.PrefillSteps = compare(decodeStep, pairs[decodeStep]), compare(prefillStep, pairs[prefillStep])
	return v, nil
}

// Resolve checks a scenario that is to predict a measurement, and starts nothing.
func Resolve(s scenario.Scenario) (*scenario.Setup, error) {
	if s.Executor == scenario.ExecutorCUDA {
		return replay.CheckCUDA(s)
	}
	return scenario.Resolve(asMeasured(s))
}

func (v *Validation) warn(warnings ...string) {
	for _, w := range warnings {
		if !slices.Contains(v.Warnings, w) {
			v.Warnings = append(v.Warnings, w)
		}
	}
}

func (v *Validation) predictSteps(steps []Step, setup *scenario.Setup) error {
	model, err := setup.StepModel()
	if err != nil {
		return err
	}
	for _, s := range steps {
		v.Steps = append(v.Steps, Pair{result.Latency(s.Time), result.Latency(model.StepTime(s.Totals))})
	}
	v.warn(model.Warnings(largest(steps))...)
	return nil
}

// largest is a batch as large, field by field, as any of the steps.
func largest(steps []Step) (t engine.Totals) {
	for _, s := range steps {
		t.Cover(&s.Totals)
	}
	return t
}

func pairRequests(recorded []trace.Request, replayed []result.Request) (pairs [numQuantities][]Pair) {
	for id, r := range recorded {
		quantities := quantitiesOf(r)
		if len(quantities) > 0 && quantities[0] == ttft && finished(r) {
			quantities = append(quantities, e2e)
		}
		for _, q := range quantities {
			if predicted := replayed[id].Latency(q.metric()); predicted != result.Absent {
				pairs[q] = append(pairs[q], Pair{result.Latency(measured(r, q)), predicted})
			}
		}
	}
	return pairs
}

func compare(q quantity, pairs []Pair) *Comparison {
	if len(pairs) == 0 {
		return nil
	}
	var measured, predicted []result.Latency
	var errors []float64
	for _, p := range pairs {
		measured, predicted = append(measured, p.Measured), append(predicted, p.Predicted)
		if e, ok := p.Error(); ok {
			errors = append(errors, math.Abs(e))
		} else {
			errors = append(errors, math.Inf(1))
		}
	}
	actual, model := result.NewDistribution(measured), result.NewDistribution(predicted)
	at := func(percentile float64) Point {
		return point(Pair{actual.At(percentile), model.At(percentile)}, actual.Thin(percentile))
	}
	c := &Comparison{
		Name: q.String(), Count: len(pairs), Measured: actual, Predicted: model,
		P50: at(50), P90: at(90), P95: at(95), P99: at(99), Mean: point(Pair{actual.Mean(), model.Mean()}, false),
	}
	if off := percent(percentile.Median(errors)); !math.IsInf(off, 0) {
		c.MedianErrorPercent = &off
	}
	return c
}

func point(pair Pair, thin bool) Point {
	p := Point{Pair: pair, Thin: thin}
	if e, ok := pair.Error(); ok {
		e = percent(e)
		p.ErrorPercent = &e
	}
	return p
}
