package report

import (
	"fmt"
	"strings"

	"tailroom/app/internal/searches"
	"tailroom/internal/figure"
	"tailroom/planner/tune"
	"tailroom/replay/scenario"
)

func (d *Document) addTune(r *tune.Report) {
	d.Conclusion, d.Data = searches.TuneHeadline(r), r
	d.warn(searches.FailedChecks(r.Checks)...)
	d.addWhy(&r.Outcome)
	if len(r.Trials) == 0 {
		return
	}
	const key = "In the first chart each mark is a setting, and any dotted lines are SLOs. In the second each cell " +
		"holds the best setting that was tried with those knobs: a green one meets the SLOs, and the best is outlined."
	pictures := charts(half, searches.Frontier(r).Chart, searches.Heat(r).Chart)
	if len(pictures) == 2 {
		pictures = append(pictures, Block{Text: key})
	}
	d.add("The settings that were weighed", pictures...)
	const mostRows = 20
	best := searches.Trials(r, searches.First(r, mostRows)).Titled("The settings, the best first")
	best.Note = "Those that break an SLO which the start meets rank last. Fewer SLOs missed rank before a narrower miss."
	if len(r.Trials) > mostRows {
		const cut = " These are the first %d of %s. A JSON report holds them all."
		best.Note += fmt.Sprintf(cut, mostRows, figure.Count(len(r.Trials)))
	}
	frontier := searches.Trials(r, searches.NearFrontier(r, mostRows)).
		Titled("Along the frontier near the SLOs, where shorter gaps cost a later first token")
	d.add("Figures",
		Block{Table: searches.Gains(r).Titled("Before and after"), Width: half},
		Block{Table: searches.Checks(r.Checks, searches.Verdict).Titled("Checks of the winner"), Width: half},
		Block{Table: frontier}, Block{Table: best})
}

// knobTerms explain the knobs that were searched, to a reader who has only the report.
func knobTerms(r *tune.Report) (terms []Definition) {
	for _, searched := range r.Ranges {
		k, err := scenario.Lookup(searched.Knob)
		if err != nil {
			continue // a class's knob
		}
		meaning := k.Help + " The knob is " + k.Name + "."
		if strings.Contains(strings.Join(searched.Values, ""), "%") {
			meaning += " A percentage is of the budget."
		}
		terms = append(terms, Definition{k.Label, meaning})
	}
	return terms
}
