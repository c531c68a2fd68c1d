package searches

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// replayedFleets has a fleet for each layout of a plan that was replayed: first those that meet the SLOs, the
// cheapest at the top, and then those that came closest, the closest at the top.
func replayedFleets(s Search) (met, missed []*capacity.Fleet) {
	for _, l := range s.Plan.Layouts {
		if l.Fleet != nil {
			met = append(met, l.Fleet)
		}
	}
	for i := range s.Misses {
		missed = append(missed, &s.Misses[i])
	}
	slices.SortStableFunc(missed, func(a, b *capacity.Fleet) int { return cmp.Compare(a.Score.Usage, b.Score.Usage) })
	return met, missed
}

// Weighed is Layouts with a row for each mark of Costs, and after those the layouts that have none.
func Weighed(s Search) *table.Table {
	var met, missed, unmarked []capacity.Layout
	_, misses := replayedFleets(s)
	for _, l := range s.Plan.Layouts {
		switch i := slices.IndexFunc(misses, func(f *capacity.Fleet) bool { return f.Shape == l.Shape }); {
		case l.Fleet != nil:
			met = append(met, l)
		case i >= 0:
			missed = append(missed, capacity.Layout{Shape: l.Shape, Fleet: misses[i]})
		default:
			unmarked = append(unmarked, l)
		}
	}
	t := Layouts(&capacity.Report{Layouts: slices.Concat(met, missed, unmarked)}, OfLimit)
	return leadWith(t, 0, len(t.Columns)-1) // or a narrow window would show a cheap miss without its verdict
}

// costed is every fleet that Costs plots.
func costed(s Search) []*capacity.Fleet {
	met, missed := replayedFleets(s)
	if f := s.Plan.NearestFleet; f != nil {
		met = append(met, f)
	}
	return append(met, missed...)
}

func allPriced(fleets []*capacity.Fleet) bool {
	return !slices.ContainsFunc(fleets, func(f *capacity.Fleet) bool { return f.CostPerHour == 0 })
}

// Costs plots the cost of each layout's fleet against its wait for a first token, and against its pace after that.
// Without a price, GPUs stand for the cost.
func Costs(s Search) (wait, pace Plot) {
	return costPlot(s, scenario.TTFT, scenario.E2E), costPlot(s, scenario.ITL, scenario.TPOT)
}

// tightest is the SLO on some metrics that a fleet comes nearest to missing, or else the first metric's p99.
// Its limit is the one that the plan was asked for.
func tightest(r *capacity.Report, f *capacity.Fleet, metrics []scenario.Metric) measure {
	m, usage := measure{scenario.SLO{Metric: metrics[0], Percentile: 99}}, -1.0
	for _, slo := range r.SLOs {
		used := measure{slo}.of(&f.Score) / result.Latency(slo.Limit).Ms()
		if slices.Contains(metrics, slo.Metric) && used > usage {
			m, usage = measure{slo}, used
		}
	}
	return m
}

func costPlot(s Search, metrics ...scenario.Metric) Plot {
	title := func(metric scenario.Metric) string { return "Cost against " + strings.ToUpper(string(metric)) }
	r, all := s.Plan, costed(s)
	if len(all) == 0 {
		return Plot{Chart: chart.Blank(title(metrics[0]), "No fleet has been replayed.")}
	}
	m := tightest(r, all[0], metrics)
	across, cost := costAxis(all)
	plot := &scatter{chart: &chart.Chart{
		Title: title(m.Metric), X: across,
		Y: chart.Axis{Label: m.Subject() + m.over(&all[0].Score), Unit: chart.Millis, Log: true},
	}}
	// Misses by minutes would press the fleets that matter into a sliver, so they stand in a row at the top.
	const far = 10
	top := far * result.Latency(m.Limit).Ms()
	if r.Fleet == nil || top == 0 {
		top = math.Inf(1)
	}
	isFar := func(f *capacity.Fleet) bool { return m.of(&f.Score) > top }
	marks := func(fleets ...*capacity.Fleet) (marks []mark) {
		for _, f := range fleets {
			at := chart.XY{X: cost(f), Y: min(m.of(&f.Score), top)}
			about := func() chart.Reading { return aboutFleet(r, f) }
			marks = append(marks, mark{at: at, scenario: withoutSpares(f), about: about})
		}
		return marks
	}
	met, missed := replayedFleets(s)
	plot.addVerdicts(marks(met...), marks(slices.DeleteFunc(slices.Clone(missed), isFar)...))
	plot.add(chart.Points{Name: fmt.Sprintf("over %d× the SLO", far), Color: chart.Missed, Shape: chart.Triangle},
		marks(slices.DeleteFunc(missed, func(f *capacity.Fleet) bool { return !isFar(f) })...)...)
	ring := chart.Points{Name: "the plan", Color: chart.Ink, Shape: chart.Ring, Radius: 7}
	if r.Fleet != nil {
		plot.add(ring, marks(r.Fleet)...)
	} else if r.NearestFleet != nil {
		ring.Name = "for the nearest SLOs"
		plot.add(ring, marks(r.NearestFleet)...)
	}
	named := marks(all...)
	for i, f := range all {
		if slices.IndexFunc(all, func(better *capacity.Fleet) bool { return better.GPU == f.GPU }) == i {
			named[i].label = f.Hardware()
		}
	}
	plot.addLimit(m.SLO, false)
	plot.add(chart.Points{Shape: chart.Unmarked}, named...)
	return plot.plot()
}

// withoutSpares is the scenario that a fleet's score is of.
func withoutSpares(f *capacity.Fleet) *scenario.Scenario {
	s := f.Scenario
	if f.Spare {
		s.Replicas, s.PrefillReplicas = s.Replicas-1, max(s.PrefillReplicas-1, 0)
	}
	return &s
}

// caveat is a way in which a fleet's figures are not those of one replay of it on the whole trace.
type caveat struct {
	holds       func(*capacity.Fleet) bool
	brief, note string
}

var caveats = []caveat{
	{
		func(f *capacity.Fleet) bool { return f.Spare }, "with no spare at work",
		"A spare replica counts in the cost, but not in the latency or the replay of a mark.",
	},
	{
		func(f *capacity.Fleet) bool { return f.Score.Excerpt }, "in the busiest hours",
		"Some marks are of the busiest hours alone, and may do worse on the whole trace.",
	},
	{
		func(f *capacity.Fleet) bool { return f.Score.Prolonged }, "if the traffic lasts",
		"Some fleets miss only if the traffic lasts, and their marks are of several passes of the trace.",
	},
}

// costAxis is in dollars, or in GPUs unless every fleet has a price.
func costAxis(fleets []*capacity.Fleet) (axis chart.Axis, cost func(*capacity.Fleet) float64) {
	axis.Label, cost = "cost an hour, $", func(f *capacity.Fleet) float64 { return f.CostPerHour }
	if !allPriced(fleets) {
		axis = chart.Axis{Label: "GPUs, since no price is known", Unit: chart.Count}
		cost = func(f *capacity.Fleet) float64 { return float64(f.GPUs) }
	}
	low, high := math.Inf(1), 0.0
	for _, f := range fleets {
		low, high = min(low, cost(f)), max(high, cost(f))
	}
	if axis.Log = high > 10*low; !axis.Log {
		axis.Max = 1.15 * high
	}
	return axis, cost
}

func aboutFleet(r *capacity.Report, f *capacity.Fleet) chart.Reading {
	verdict, cost := OfLimit(&f.Score), "no price"
	if f == r.NearestFleet {
		verdict = "meets only looser SLOs"
	}
	for _, c := range caveats {
		if c.holds(f) {
			verdict += ", " + c.brief
		}
	}
	if f.CostPerHour > 0 {
		cost = figure.Money(f.CostPerHour)
	}
	rows := []chart.Row{
		{Name: "Layout", Value: f.String()}, {Name: "Replicas", Value: Replicas(f)},
		{Name: "An hour", Value: cost},
	}
	if f.Budget > 0 {
		rows = slices.Insert(rows, 2, chart.Row{Name: "Budget", Value: figure.Count(f.Budget)})
	}
	return chart.Reading{Title: f.Hardware() + ": " + verdict, Rows: append(rows, verdictRows(&f.Score)...)}
}

// CostNote says what the marks of Costs are, what their prices rest on, and which layouts have none.
func CostNote(s Search) string {
	all := costed(s)
	if len(all) == 0 {
		return ""
	}
	words := "A mark is a layout's cheapest fleet that meets every SLO, or else its closest miss. " +
		"A cross under the line misses for another reason."
	for _, c := range caveats {
		if slices.ContainsFunc(all, c.holds) {
			words += " " + c.note
		}
	}
	isExample := func(f *capacity.Fleet) bool { return f.Price.Example || f.PrefillPrice.Example }
	switch {
	case !allPriced(all):
		words += " No price is known, so GPUs stand for the cost."
	case slices.ContainsFunc(all, isExample):
		words += " Prices that you did not give are examples."
	}
	unmarked := 0
	for _, l := range s.Plan.Layouts {
		if !slices.ContainsFunc(all, func(f *capacity.Fleet) bool { return f.Shape == l.Shape }) {
			unmarked++
		}
	}
	if unmarked > 0 {
		words += " The Layouts tab lists the " + figure.Count(unmarked) + " without a mark."
	}
	return words
}
