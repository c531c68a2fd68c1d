package searches

import (
	"cmp"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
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
	m, cost := tightest(r, all[0], metrics), func(f *capacity.Fleet) float64 { return f.CostPerHour }
	c := &chart.Chart{
		Title: title(m.Metric), X: chart.Axis{Label: "cost an hour, $", Log: true},
		Y: chart.Axis{Label: m.Subject() + m.over(&all[0].Score), Unit: chart.Millis, Log: true},
	}
	if !allPriced(all) {
		c.X.Label, c.X.Unit = "GPUs, since no price is known", chart.Count
		cost = func(f *capacity.Fleet) float64 { return float64(f.GPUs) }
	}
	marks := func(fleets ...*capacity.Fleet) (marks []mark) {
		for _, f := range fleets {
			about := func() chart.Reading { return aboutFleet(r, f) }
			marks = append(marks, mark{at: chart.XY{X: cost(f), Y: m.of(&f.Score)}, scenario: &f.Scenario, about: about})
		}
		return marks
	}
	plot := &scatter{chart: c}
	met, missed := replayedFleets(s)
	plot.addVerdicts(marks(met...), marks(missed...))
	ring := chart.Points{Name: "the plan", Color: chart.Ink, Shape: chart.Ring, Radius: 7}
	if r.Fleet != nil {
		plot.add(ring, marks(r.Fleet)...)
	} else if r.NearestFleet != nil {
		ring.Name = "for the nearest SLOs"
		plot.add(ring, marks(r.NearestFleet)...)
	}
	leaders := bestOfEachGPU(all)
	named := marks(leaders...)
	for i, f := range leaders {
		named[i].label = f.Hardware()
	}
	plot.add(chart.Points{Shape: chart.Unmarked}, named...)
	plot.addLimit(m.SLO, false)
	return plot.plot()
}

func bestOfEachGPU(bestFirst []*capacity.Fleet) (best []*capacity.Fleet) {
	for _, f := range bestFirst {
		if !slices.ContainsFunc(best, func(other *capacity.Fleet) bool { return other.GPU == f.GPU }) {
			best = append(best, f)
		}
	}
	return best
}

func aboutFleet(r *capacity.Report, f *capacity.Fleet) chart.Reading {
	verdict, cost := OfLimit(&f.Score), "no price"
	if f == r.NearestFleet {
		verdict = "meets only looser SLOs"
	}
	if f.Score.Excerpt {
		verdict += ", in the busiest hours"
	}
	if f.CostPerHour > 0 {
		cost = figure.Money(f.CostPerHour)
	}
	rows := []chart.Row{
		{Name: "Layout", Value: f.Shape.String()}, {Name: "Replicas", Value: Replicas(f)}, {Name: "An hour", Value: cost},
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
	words := "Each mark is one layout: its cheapest fleet that meets the SLOs, or the closest miss of the sizes tried."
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
		words += " The table of layouts says why " + figure.Count(unmarked) + " of them went without a mark."
	}
	return words
}
