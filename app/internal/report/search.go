package report

import (
	"fmt"
	"slices"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// OfSearch is the report of a search of tune or plan. id is the search's in a database, or empty if it is not stored.
func OfSearch(s searches.Search, id, database string) *Document {
	o := s.Outcome()
	d := &Document{Kind: string(s.Kind()), Subject: o.Trace.Name}
	d.Basis = "Times are " + string(o.Timing) + "."
	facts := table.New()
	if run, about := searched(s); run != nil {
		r := NewRun(run, nil, "")
		d.Basis = basis(&r)
		d.warn(run.Summary.Warnings...)
		facts = uncompared(r).assumptions("Warnings", "Trace", "KV use", "Concurrency").Titled(about)
		if r.Offered > 0 {
			facts.Add("Requests", figure.Count(r.Offered))
		}
	} else if s.Asked != nil {
		d.warn(s.Asked.Scenario.ProfileWarning())
	}
	if o.Stopped {
		d.warn("The search was stopped before its end. A better answer may exist, and this one may not have been checked.")
	}
	var prices []string
	terms := append(definitionsWithout("Won and lost", "Goodput", "KV headroom"),
		Definition{"Room", "How far the tightest SLO's figure lies under its limit, as a share of that limit."})
	if s.Tune != nil {
		d.addTune(s.Tune)
		terms = append(terms, knobTerms(s.Tune)...)
	} else {
		d.addPlan(s)
		prices, terms = priceNotes(s), append(terms, planTerms(s.Plan)...)
	}

	facts.Add("Trace", fmt.Sprintf("%s, digest %.8s", o.Trace.Name, o.Trace.Digest))
	facts.Add("SLOs", trial.List(o.SLOs))
	facts.Add("Search", figure.Plural(o.Replays, "replay"))
	d.add("Assumptions", Block{Table: facts}, Block{List: slices.Concat(prices, o.Notes)})

	d.addEnding(searchCommand(s, id, database), terms)
	return d
}

// searched is the deployment that a search's assumptions describe, as a run without its requests, or nil.
func searched(s searches.Search) (run *result.Run, about string) {
	o := s.Outcome()
	switch {
	case o.Best != nil:
		return o.Best.Run(), "The deployment that is proposed"
	case o.Nearest != nil:
		return o.Nearest.Run(), "The deployment that comes nearest"
	case s.Given() == nil:
		return nil, ""
	}
	setup, err := scenario.Resolve(*s.Given())
	if err != nil {
		return nil, "" // the search's reasons say why it cannot run
	}
	run = &result.Run{Setup: setup, Timing: o.Timing, Trace: o.Trace}
	run.Summary = result.Summary{Warnings: setup.Warnings(), ExpectedError: o.ExpectedError}
	return run, "The deployment as it was given"
}

// addWhy adds the reasons that nothing meets the SLOs, if that is so.
func (d *Document) addWhy(o *trial.Outcome) { d.add("Why", Block{List: o.Why}) }
