package describe

import (
	"tailroom/app/internal/text"
	"tailroom/planner/launch"
	"tailroom/replay/result"
)

// PromiseRow is one figure of a scenario as it was given, and with only the knobs that an engine has.
type PromiseRow struct {
	Name, Given, Kept string
	Missed            bool // it is an SLO, and the engine would miss it
}

// Promise lists the figures that show what a launch command can keep.
func Promise(p *launch.Promise) (rows []PromiseRow) {
	add := func(name string, write func(*result.Summary) string) {
		rows = append(rows, PromiseRow{Name: name, Given: write(&p.Given.Summary), Kept: write(&p.Kept.Summary)})
	}
	var classes []string
	for _, class := range p.Given.Classes {
		if p.Given.Summary.Classes[class].Requests.Offered > 0 {
			classes = append(classes, class)
		}
	}
	if len(classes) == 1 || len(classes) > 4 {
		classes = nil
		add("TTFT p99", func(s *result.Summary) string { return s.TTFT.P99.String() })
	}
	for _, class := range classes {
		add("TTFT p99, "+text.Shorten(text.Line(class), 30), func(s *result.Summary) string { return s.Classes[class].TTFT.P99.String() })
	}
	add("ITL p99", func(s *result.Summary) string { return s.ITL.P99.String() })
	add("Not completed", func(s *result.Summary) string { return text.Count(s.Requests.Offered - s.Requests.Completed) })
	add("Output tokens/s", func(s *result.Summary) string { return text.Number(s.OutputTokensPerS) })
	for i, verdict := range p.Kept.Summary.SLOs {
		add("SLO "+text.Line(verdict.SLO.String()), func(s *result.Summary) string { return s.SLOs[i].Observed() })
		rows[len(rows)-1].Missed = !verdict.Met
	}
	return rows
}
