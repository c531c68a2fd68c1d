package lesson

import (
	"slices"

	"tailroom/app/internal/chart"
	"tailroom/replay/scenario"
)

// drawing builds a chart of the learner's run. Tails and waits also show the run that they began with.
type drawing struct {
	name string
	draw func(run, before *chart.Run, v chart.View) *chart.Chart
}

func drawings() []drawing {
	tail := func(metric scenario.Metric) drawing {
		return drawing{string(metric), func(run, before *chart.Run, _ chart.View) *chart.Chart { return run.Tail(metric, before) }}
	}
	plain := func(name string, draw func(*chart.Run, chart.View) *chart.Chart) drawing {
		return drawing{name, func(run, before *chart.Run, v chart.View) *chart.Chart {
			return run.Against(before, "pinned", draw, v)
		}}
	}
	return []drawing{
		tail(scenario.TTFT), tail(scenario.ITL), tail(scenario.TPOT), tail(scenario.E2E),
		plain("allocation", (*chart.Run).Allocation), plain("headroom", (*chart.Run).Headroom), plain("waiting", (*chart.Run).Waiting),
		plain("step_time", (*chart.Run).StepTime), plain("causes", (*chart.Run).Causes), plain("outcomes", (*chart.Run).Outcomes),
		plain("ttft_by_length", (*chart.Run).TTFTByLength), plain("speed", (*chart.Run).Speed), plain("goodput", (*chart.Run).Goodput),
		plain("decoding", (*chart.Run).Decoding), plain("recompute", (*chart.Run).Recompute), plain("hit_rate", (*chart.Run).HitRate),
	}
}

// ChartNames lists the charts that a lesson may ask for.
func ChartNames() (names []string) {
	for _, d := range drawings() {
		names = append(names, d.name)
	}
	return names
}

// Sources returns the lesson's charts for a run. Before may be nil.
func (l *Lesson) Sources(run, before *chart.Run) (sources []chart.Source) {
	names := l.Charts
	if len(names) == 0 {
		names = []string{"ttft", "itl", "allocation"}
	}
	for _, name := range names {
		d := drawings()[slices.Index(ChartNames(), name)]
		sources = append(sources, func(v chart.View) *chart.Chart { return d.draw(run, before, v) })
	}
	return sources
}
