package diagnose

import (
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// summed is what the run's summary says of a group. It is nil where the view is not of the same
// requests, and where some did not complete, since which of those are excused takes their outcomes.
func (v *view) summed(g Group) *result.Figures {
	if !v.whole() || v.run.IsLog() || g.Prompts != AllPrompts {
		return nil
	}
	figures := v.run.Summary.Figures
	if g.Class != "" {
		figures = v.run.Summary.Classes[g.Class]
	}
	if figures.Requests.Offered == 0 || figures.Requests.Completed != figures.Requests.Offered {
		return nil
	}
	return &figures
}

// readSummary is read without a pass over the requests, for the gauges that the summary has.
func (v *view) readSummary(g Gauge) (_ Amount, ok bool) {
	figures := v.summed(g.Group)
	if figures == nil {
		return 0, false
	}
	switch g.Measure {
	case Unserved, Cancelled:
		return 0, true
	case TTFT, TPOT, E2E:
		t := figures.Tail(scenario.Metric(g.Measure))
		latency, has := map[float64]result.Latency{50: t.P50, 90: t.P90, 95: t.P95, 99: t.P99, 100: t.Max}[g.Percentile]
		return Amount(latency.Ms()), has
	}
	return 0, false
}

// isPlainlyUsual reports a gauge that the summary shows to be within its usual bound, which spares ranking requests.
func (v *view) isPlainlyUsual(g Gauge) bool {
	switch figures := v.summed(g.Group); {
	case figures == nil:
		return false
	case g.Measure == TTFT:
		return v.read(g) <= v.noticedWait(g)
	case g.Measure == WorstGap && figures.ITL.Max.Known():
		const margin = 2 // far more than a histogram's bucket
		return margin*Amount(figures.ITL.Max.Ms()) <= v.usual(g)
	}
	return false
}
