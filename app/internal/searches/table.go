package searches

import (
	"math"
	"slices"
	"strconv"

	"tailroom/app/internal/text"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Table is a part of a report, ready to show.
type Table struct {
	Columns []Column
	Rows    []Row
}

// Column is a heading, with how its cells are aligned.
type Column struct {
	Title   string
	Numeric bool
}

// Row is one line of a Table.
type Row struct {
	Cells    []string
	Missed   bool               // its last cell tells of a missed SLO
	Scenario *scenario.Scenario // that it stands for, or nil
}

func words(title string) Column   { return Column{Title: title} }
func figures(title string) Column { return Column{Title: title, Numeric: true} }

// Room writes how much of the tightest SLO is left, or by what factor it is missed.
func Room(s *trial.Score) string {
	switch usage := float64(s.Usage); {
	case s.Met:
		return strconv.Itoa(int(100*(1-usage))) + "% room"
	case math.IsInf(usage, 1):
		return "never met"
	case usage > 1:
		return text.Number(math.Ceil(usage*100)/100) + "× the limit"
	case s.Shed > 0:
		return "sheds " + text.Count(s.Shed)
	}
	return "falls behind"
}

// Wait is a TTFT percentile. Everyone offered has one, so what is not a time is never.
func Wait(l result.Latency) result.Latency {
	if !l.Known() {
		return result.Never
	}
	return l
}

// Verdict is Room at length, with each SLO that was missed.
func Verdict(s *trial.Score) string { return s.String() }

// Checks lists the replays that tested a pick, judged by Room or Verdict.
func Checks(checks []trial.Check, judge func(*trial.Score) string) Table {
	t := Table{Columns: []Column{words("Checked on"), figures("TTFT p99"), figures("ITL p99"), words("SLOs")}}
	for _, c := range checks {
		t.Rows = append(t.Rows, Row{Cells: []string{c.About, Wait(c.Score.TTFT.P99).String(), c.Score.ITL.P99.String(), judge(&c.Score)}, Missed: !c.Score.Met})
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
