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

// tailWait writes TTFT p99. An SLO on it has the last word, since that leaves out the rejections which are allowed.
func tailWait(s *trial.Score) string {
	for i := range s.SLOs {
		if slo := s.SLOs[i].SLO; slo.Class == "" && slo.Metric == scenario.TTFT && slo.Percentile == 99 {
			return s.SLOs[i].Observed()
		}
	}
	return s.TTFT.P99.OrNever().String()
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

func tailColumn(metric scenario.Metric) string { return ">" + strings.ToUpper(string(metric)) + " p99" }

// Verdict is Room at length, with each SLO that was missed.
func Verdict(s *trial.Score) string { return s.String() }

// Checks lists the replays that tested a pick, judged by Room or Verdict.
func Checks(checks []trial.Check, judge func(*trial.Score) string) *table.Table {
	pace := scenario.ITL
	if len(checks) > 0 {
		pace = paceMetric(&checks[0].Score)
	}
	t := table.New("Checked on", ">TTFT p99", tailColumn(pace), "SLOs")
	for _, c := range checks {
		cells := []string{c.About, tailWait(&c.Score), paceOf(&c.Score, pace).P99.String(), judge(&c.Score)}
		t.Rows = append(t.Rows, table.Row{Cells: cells, Missed: !c.Score.Met})
	}
	return t
}

// Nearest lists the SLOs of a search's nearest pick that are not among those asked for.
func Nearest(o *trial.Outcome) string {
	if o.Nearest == nil {
		return ""
	}
	return trial.List(slices.DeleteFunc(slices.Clone(o.Nearest.Setup.Given.SLOs), func(slo scenario.SLO) bool { return slices.Contains(o.SLOs, slo) }))
}
