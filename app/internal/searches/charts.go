package searches

import (
	"math"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Plot is a chart whose marks stand for scenarios.
type Plot struct {
	Chart *chart.Chart
	// At returns the scenario behind a click, or nil.
	At func(chart.Hit) *scenario.Scenario
}

// scatter builds a Plot of points.
type scatter struct {
	chart  *chart.Chart
	behind [][]*scenario.Scenario // by layer, then point
}

// mark is a point with what it stands for.
type mark struct {
	at       chart.XY
	label    string
	scenario *scenario.Scenario
	about    func() chart.Reading
}

// add draws marks in a style, but for those with nothing to measure.
func (s *scatter) add(style chart.Points, marks ...mark) {
	var kept []mark
	var behind []*scenario.Scenario
	for _, m := range marks {
		if !math.IsNaN(m.at.X+m.at.Y) && !math.IsInf(m.at.X, 0) {
			style.Points, style.Labels = append(style.Points, m.at), append(style.Labels, m.label)
			kept, behind = append(kept, m), append(behind, m.scenario)
		}
	}
	if len(kept) > 0 {
		style.About = func(i int) chart.Reading { return kept[i].about() }
		s.chart.Layers, s.behind = append(s.chart.Layers, style), append(s.behind, behind)
	}
}

// addVerdicts draws the marks that meet the SLOs over those that miss them.
func (s *scatter) addVerdicts(met, missed []mark) {
	s.add(chart.Points{Name: "misses", Color: chart.Missed, Shape: chart.Cross, Radius: 2.5}, missed...)
	s.add(chart.Points{Name: "meets", Color: chart.Met, Radius: 3.5}, met...)
}

// addLimit draws an SLO, unless it is only a measure without a limit.
func (s *scatter) addLimit(slo scenario.SLO, vertical bool) {
	if slo.Limit > 0 {
		rule := chart.Rule{Name: "SLO", At: result.Latency(slo.Limit).Ms(), Color: chart.Ink, Vertical: vertical}
		s.chart.Layers, s.behind = append(s.chart.Layers, rule), append(s.behind, nil)
	}
}

func (s *scatter) plot() Plot {
	return Plot{s.chart, func(hit chart.Hit) *scenario.Scenario {
		if hit.Layer < 0 || hit.Layer >= len(s.behind) || hit.Index < 0 || hit.Index >= len(s.behind[hit.Layer]) {
			return nil
		}
		return s.behind[hit.Layer][hit.Index]
	}}
}

// verdictRows are the lines of a hover text that say how each SLO fared.
func verdictRows(s *trial.Score) (rows []chart.Row) {
	for _, v := range s.SLOs {
		row := chart.Row{Color: chart.Met, Name: v.SLO.String(), Value: v.Observed() + ", met"}
		if !v.Met {
			row.Color, row.Value = chart.Missed, v.Observed()+", missed"
		}
		rows = append(rows, row)
	}
	return rows
}

// aboutTrial gives the two knobs of the heat map, any other that differs from the start, and the SLOs.
func aboutTrial(r *tune.Report, t *tune.Trial) chart.Reading {
	reading := chart.Reading{Title: Room(&t.Score)}
	for axis, knob := range r.Ranges {
		if axis < 2 || r.Start == nil || t.Values[axis] != r.Start.Values[axis] {
			reading.Rows = append(reading.Rows, chart.Row{Name: knob.Label(), Value: t.Values[axis]})
		}
	}
	reading.Rows = append(reading.Rows, chart.Row{Name: "Deployed by", Value: deployedBy(t)})
	reading.Rows = append(reading.Rows, verdictRows(&t.Score)...)
	return reading
}

// Frontier plots every trial's TTFT against its ITL or TPOT, with a line through those that no other beats on both.
func Frontier(r *tune.Report) Plot {
	ttft, itl := r.Measures()
	s := &scatter{chart: &chart.Chart{
		Title: "TTFT against " + strings.ToUpper(string(itl.SLO.Metric)),
		X:     chart.Axis{Label: itl.SLO.Subject(), Unit: chart.Millis, Log: true},
		Y:     chart.Axis{Label: ttft.SLO.Subject(), Unit: chart.Millis, Log: true},
		// Between the points, the line's height belongs to no setting.
		Describe: func(_, _ float64) chart.Reading { return chart.Reading{Title: "Point at a mark for its knobs"} },
	}}
	markOf := func(t *tune.Trial) mark {
		about := func() chart.Reading { return aboutTrial(r, t) }
		return mark{at: chart.XY{X: itl.Of(t), Y: ttft.Of(t)}, scenario: &t.Scenario, about: about}
	}
	line := chart.Line{Name: "frontier", Color: chart.Muted, Thin: true}
	for _, i := range r.Frontier() {
		line.Points = append(line.Points, markOf(&r.Trials[i]).at)
	}
	s.chart.Layers, s.behind = append(s.chart.Layers, line), append(s.behind, nil)
	marks := map[bool][]mark{} // by whether they meet the SLOs
	for i, t := range r.Trials {
		marks[t.Met] = append(marks[t.Met], markOf(&r.Trials[i]))
	}
	if s.addVerdicts(marks[true], marks[false]); len(s.chart.Layers) == 1 {
		s.chart.Empty = "No setting has both a first token and gaps to measure."
	}
	if r.Start != nil {
		s.add(chart.Points{Name: "start", Color: chart.Ink, Shape: chart.Triangle, Radius: 5}, markOf(r.Start))
	}
	if leader := r.Leader(); leader >= 0 {
		s.add(chart.Points{Name: "best", Color: chart.Ink, Shape: chart.Ring, Radius: 7}, markOf(&r.Trials[leader]))
	}
	s.addLimit(ttft.SLO, false)
	s.addLimit(itl.SLO, true)
	return s.plot()
}

// Heat colours each pair of values of the first two knobs by the tightest SLO of its best trial.
func Heat(r *tune.Report) Plot {
	h, leader := r.Heat(), r.Leader()
	trialAt := func(column, row int) *tune.Trial { return &r.Trials[h.Cells[row][column]] }
	layer := chart.Heat{
		Scale:  chart.Axis{Label: "tightest SLO", Suffix: "×"},
		Met:    func(column, row int) bool { return trialAt(column, row).Met },
		Marked: func(column, row int) bool { return leader >= 0 && h.Cells[row][column] == leader },
		About:  func(column, row int) chart.Reading { return aboutTrial(r, trialAt(column, row)) },
	}
	for row, cells := range h.Cells {
		values := slices.Repeat([]float64{math.NaN()}, len(cells))
		for column, i := range cells {
			if i >= 0 {
				values[column] = shade(trialAt(column, row))
			}
		}
		layer.Values = append(layer.Values, values)
	}
	c := &chart.Chart{
		Title: "Tightest SLO, as a multiple of its limit", Layers: []chart.Layer{layer},
		X: chart.Axis{Label: h.Columns.Label(), Names: h.Columns.Values}, Y: chart.Axis{Names: h.Rows.Values},
	}
	if h.Rows.Knob != "" {
		c.X.Label += " across, " + h.Rows.Label() + " up"
	}
	return Plot{c, func(hit chart.Hit) *scenario.Scenario {
		columns := len(h.Columns.Values)
		if hit.Layer != 0 || h.Cells[hit.Index/columns][hit.Index%columns] < 0 {
			return nil
		}
		return &trialAt(hit.Index%columns, hit.Index/columns).Scenario
	}}
}

// shade is a trial's usage, rounded up to what a cell has room for. One that sheds requests is as bad as never.
func shade(t *tune.Trial) float64 {
	switch usage := float64(t.Usage); {
	case t.Shed > 0:
		return math.Inf(1)
	case usage >= 10:
		return math.Ceil(usage)
	case usage > 1.1:
		return math.Ceil(usage*10) / 10
	default:
		return max(math.Ceil(usage*100), 1) / 100
	}
}
