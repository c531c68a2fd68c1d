package searches

import (
	"math"
	"slices"
	"strconv"

	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/planner/trial"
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

// Verdict is Room at length, with each SLO that was missed.
func Verdict(s *trial.Score) string { return s.String() }

// Checks lists the replays that tested a pick, judged by Room or Verdict.
func Checks(checks []trial.Check, judge func(*trial.Score) string) *table.Table {
	t := table.New("Checked on", ">TTFT p99", ">ITL p99", "SLOs")
	for _, c := range checks {
		cells := []string{c.About, tailWait(&c.Score), c.Score.ITL.P99.String(), judge(&c.Score)}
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
