package searches

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// measure is a latency of a replay: the figure by which an SLO was judged, or without a limit the whole run's.
type measure struct{ scenario.SLO }

// of is in milliseconds: +Inf for never, and NaN with nothing to measure.
func (m measure) of(s *trial.Score) float64 {
	isOwn := func(v result.Verdict) bool { return v.SLO.Subject() == m.Subject() }
	if i := slices.IndexFunc(s.SLOs, isOwn); i >= 0 {
		return observed(&s.SLOs[i])
	}
	if m.Limit > 0 {
		return math.NaN()
	}
	tail := paceOf(s, m.Metric)
	if m.Metric == scenario.TTFT {
		tail = result.Percentiles{P50: s.TTFT.P50.OrNever(), P99: s.TTFT.P99.OrNever()}
	}
	if m.Percentile == 50 {
		return tail.P50.Ms()
	}
	return tail.P99.Ms()
}

// over says what part of the run the figure is of, where the SLOs are judged by window.
func (m measure) over(s *trial.Score) string {
	switch {
	case s.Windows == nil:
		return ""
	case m.Limit > 0:
		return ", worst window"
	}
	return ", whole run"
}

// curveMeasures are the median, and the figures of the first few SLOs on a metric or else its p99.
func curveMeasures(s *trial.Score, metric scenario.Metric) (measures []measure) {
	const mostSLOs = 3
	for _, v := range s.SLOs {
		if v.SLO.Metric == metric && len(measures) < mostSLOs {
			measures = append(measures, measure{v.SLO})
		}
	}
	if len(measures) == 0 {
		measures = []measure{{scenario.SLO{Metric: metric, Percentile: 99}}}
	}
	median := measure{scenario.SLO{Metric: metric, Percentile: 50}}
	if !slices.ContainsFunc(measures, func(m measure) bool { return m.Subject() == median.Subject() }) {
		measures = append(measures, median)
	}
	return measures
}

// Latency plots one latency against load, with its SLOs, the highest load within them, and the knee.
// An SLO's line is the figure that it was judged by, so it crosses its limit where the shading starts.
// A curve of users has a target of its own.
func Latency(curve *capacity.Curve, metric scenario.Metric, target float64) Plot {
	if Axis(curve) == "users" {
		target = curve.Scenario.Users
	}
	c := &chart.Chart{
		Title: strings.ToUpper(string(metric)) + " against " + Axis(curve),
		X:     chart.Axis{Label: Axis(curve), Suffix: "×"}, Y: chart.Axis{Unit: chart.Millis, Log: true},
	}
	first, last := &curve.Points[0], curve.Points[len(curve.Points)-1].Load
	if from := cmp.Or(curve.Highest, first).Load; from < last && curve.NoCapacity == "" {
		c.Layers = append(c.Layers, chart.Shade{Name: "an SLO is missed", Color: chart.Missed, From: from, To: last})
	}
	measures := curveMeasures(&first.Score, metric)
	lines := make([]chart.Line, len(measures))
	for i, m := range measures {
		name := strings.TrimPrefix(m.Subject(), string(metric)+".") + m.over(&first.Score)
		lines[i] = chart.Line{Name: name, Color: chart.Series(i), Dots: true}
		if i > 0 && m.Limit == 0 {
			lines[i].Color = chart.Muted
		}
		for _, p := range curve.Points {
			lines[i].Points = append(lines[i].Points, chart.XY{X: p.Load, Y: m.of(&p.Score)})
		}
		if c.Layers = append(c.Layers, lines[i]); m.Limit > 0 {
			limit := result.Latency(m.Limit).Ms()
			c.Layers = append(c.Layers, chart.Rule{Name: "SLO", At: limit, Color: lines[i].Color, Optional: true})
		}
	}
	if target <= last {
		c.Layers = append(c.Layers, chart.Rule{Name: "target", At: target, Color: chart.Ink, Vertical: true})
	}
	if k := curve.Knee; k != nil && metric == scenario.TTFT {
		at := []chart.XY{{X: k.Load, Y: measures[0].of(&k.Score)}}
		about := func(int) chart.Reading {
			return chart.Reading{Title: "Past the knee, at " + figure.Times(k.Load) + ", TTFT outgrows the load"}
		}
		knee := chart.Points{Name: "knee", Color: chart.Ink, Shape: chart.Ring, Radius: 7, Points: at, About: about}
		c.Layers = append(c.Layers, knee)
	}
	nearest := func(x float64) *capacity.Point {
		byDistance := func(a, b capacity.Point) int { return cmp.Compare(math.Abs(a.Load-x), math.Abs(b.Load-x)) }
		return new(slices.MinFunc(curve.Points, byDistance))
	}
	c.Describe = func(x, _ float64) chart.Reading {
		p := nearest(x)
		var rows []chart.Row
		for i, m := range measures {
			value := figure.Millis(m.of(&p.Score))
			rows = append(rows, chart.Row{Color: lines[i].Color, Name: lines[i].Name, Value: value})
		}
		return chart.Reading{Title: load(p), Rows: append(rows,
			chart.Row{Name: "output tokens/s", Value: figure.Number(p.OutputTokensPerS)},
			chart.Row{Name: "SLOs", Value: OfLimit(&p.Score)})}
	}
	return Plot{c, func(hit chart.Hit) *scenario.Scenario { return new(curve.At(nearest(hit.X))) }}
}
