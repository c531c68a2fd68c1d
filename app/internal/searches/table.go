package searches

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Judge words how a replay did against its SLOs. Room, OfLimit and Verdict are Judges.
type Judge func(*trial.Score) string

// OfLimit is Room for a place that also gives a headroom in load, beside which a second percentage would mislead.
func OfLimit(s *trial.Score) string {
	if !s.Met {
		return Room(s)
	}
	return "met, " + figure.Trimmed(math.Ceil(float64(s.Usage)*100)/100, 2) + "× the limit"
}

// Room writes how much of the tightest SLO is left, or by what factor it is missed.
func Room(s *trial.Score) string {
	switch usage := float64(s.Usage); {
	case s.Met:
		return strconv.Itoa(int(100*(1-usage))) + "% room"
	case math.IsInf(usage, 1):
		return "never met"
	case usage > 1:
		return figure.Number(math.Ceil(usage*100)/100) + "× the limit"
	case s.Shed > 0:
		return "sheds " + figure.Count(s.Shed)
	}
	return "falls behind"
}

// tail is the heading of a column for a latency, and a score's cell in it. That is the figure of the SLO on the
// latency's highest percentile, as it was judged, and without such an SLO the p99.
func tail(s *trial.Score, metric scenario.Metric) (heading, cell string) {
	var bound *result.Verdict
	for i, v := range s.SLOs {
		if v.SLO.Class == "" && v.SLO.Metric == metric && (bound == nil || v.SLO.Percentile > bound.SLO.Percentile) {
			bound = &s.SLOs[i]
		}
	}
	heading = ">" + strings.ToUpper(string(metric))
	switch {
	case bound == nil && metric == scenario.TTFT:
		return heading + " p99", s.TTFT.P99.OrNever().String()
	case bound == nil:
		return heading + " p99", paceOf(s, metric).P99.String()
	}
	heading += " " + strings.TrimPrefix(bound.SLO.Subject(), string(metric)+".")
	if s.Windows != nil {
		heading += " at worst"
	}
	return heading, bound.Observed()
}

// tails are tail's headings and cells for the first token, and for those after it by some metric.
func tails(s *trial.Score, pace scenario.Metric) (headings, cells [2]string) {
	headings[0], cells[0] = tail(s, scenario.TTFT)
	headings[1], cells[1] = tail(s, pace)
	return headings, cells
}

// paceMetric is the metric to show of the tokens after the first: TPOT where only that has an SLO, and otherwise ITL.
func paceMetric(s *trial.Score) scenario.Metric {
	bounds := func(metric scenario.Metric) bool {
		return slices.ContainsFunc(s.SLOs, func(v result.Verdict) bool { return v.SLO.Metric == metric })
	}
	if bounds(scenario.TPOT) && !bounds(scenario.ITL) && s.TPOT != (result.Percentiles{}) {
		return scenario.TPOT
	}
	return scenario.ITL
}

func paceOf(s *trial.Score, pace scenario.Metric) result.Percentiles {
	if pace == scenario.TPOT {
		return s.TPOT
	}
	return s.ITL
}

// Verdict is Room at length, with each SLO that was missed.
func Verdict(s *trial.Score) string { return s.String() }

// Checks lists the replays that tested a pick, judged by Room or Verdict.
func Checks(checks []trial.Check, judge Judge) *table.Table {
	var first trial.Score
	if len(checks) > 0 {
		first = checks[0].Score
	}
	headings, _ := tails(&first, paceMetric(&first))
	t := table.New("Checked on", headings[0], headings[1], "SLOs")
	for _, c := range checks {
		_, latencies := tails(&c.Score, paceMetric(&first))
		cells := []string{c.About, latencies[0], latencies[1], judge(&c.Score)}
		t.Rows = append(t.Rows, table.Row{Cells: cells, Missed: !c.Score.Met})
	}
	return t
}

// leadWith moves some columns of a table to its front. The last, which has the verdicts, must be among them.
func leadWith(t *table.Table, order ...int) *table.Table {
	for column := range t.Columns {
		if !slices.Contains(order, column) {
			order = append(order, column)
		}
	}
	moved := &table.Table{Rows: make([]table.Row, len(t.Rows))}
	for _, column := range order {
		moved.Columns = append(moved.Columns, t.Columns[column])
		for i, row := range t.Rows {
			to := &moved.Rows[i]
			to.Cells, to.Scenario = append(to.Cells, row.Cell(column)), row.Scenario
			to.Changes = append(to.Changes, table.Change{Missed: row.MissedAt(column)})
		}
	}
	return moved
}

// Nearest lists the SLOs of a search's nearest pick that are not among those asked for.
func Nearest(o *trial.Outcome) string {
	if o.Nearest == nil {
		return ""
	}
	return trial.List(slices.DeleteFunc(slices.Clone(o.Nearest.Setup.Given.SLOs), func(slo scenario.SLO) bool { return slices.Contains(o.SLOs, slo) }))
}
