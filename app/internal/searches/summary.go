package searches

import (
	"cmp"
	"fmt"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
)

// Given is the scenario that a search started from, or the nearest to it that an older version stored, or nil.
func (s Search) Given() *scenario.Scenario {
	switch {
	case s.Asked != nil:
		return &s.Asked.Scenario
	case s.Tune != nil && s.Tune.Start != nil:
		return &s.Tune.Start.Scenario
	case s.Plan != nil && s.Plan.Deployment != nil:
		return &s.Plan.Deployment.Scenario
	}
	return s.Pick()
}

// Pick is the scenario that a search proposes, or comes nearest with, or nil.
func (s Search) Pick() *scenario.Scenario {
	switch o := s.Outcome(); {
	case o == nil:
		return nil
	case o.Best != nil:
		return &o.Best.Setup.Given
	case o.Nearest != nil:
		return &o.Nearest.Setup.Given
	case s.Tune != nil && len(s.Tune.Trials) > 0:
		return &s.Tune.Trials[s.Tune.Leader()].Scenario
	}
	return nil
}

// Served names a scenario's model and, unless a plan is to choose them, all its GPUs: "llama-3.1-70b on 12 × h100".
func Served(s scenario.Scenario, kind Kind) string {
	model, gpus := cmp.Or(s.Model.Name, "the default model"), describe.GPUsAsked(&s)
	if setup, err := scenario.Resolve(s); err == nil {
		model, gpus = setup.Deployment.Model.Name, describe.GPUs(setup)
	}
	if kind == Plan {
		return text.Line(model)
	}
	return text.Line(model + " on " + gpus)
}

// Question says what a search was asked: the model, the trace with its load, and the SLOs.
func Question(s Search) string {
	o, served := s.Outcome(), "A model that was not recorded"
	if named := cmp.Or(s.Pick(), s.Given()); named != nil {
		served = Served(*named, s.Kind())
	}
	traffic, load := text.Line(o.Trace.Name), capacity.Report{Load: 1}
	if s.Plan != nil {
		load = *s.Plan
	} else if given := s.Given(); given != nil {
		load.Load, load.Users = cmp.Or(given.Load, 1), given.Users
	}
	if load.Load != 1 || cmp.Or(load.Users, 1) != 1 {
		traffic += aside(Target(&load))
	}
	return fmt.Sprintf("%s · %s · %s", served, traffic, trial.List(o.SLOs))
}

// Answer is a search's headline in a few words.
func Answer(s Search) (words string) {
	switch o := s.Outcome(); {
	case o.Best != nil && s.Tune != nil:
		words = "Met with " + Changes(s.Tune, &s.Tune.Trials[s.Tune.Leader()])
	case o.Best != nil:
		words = "Met with " + s.Plan.Fleet.Hardware()
		if cost := s.Plan.Fleet.CostPerHour; cost > 0 {
			words += ", for " + figure.Money(cost) + " an hour"
		}
		if s.Plan.FallsBehind {
			words += ", but not if the traffic lasts"
		}
	case o.Stopped:
		return "Stopped before anything met the SLOs"
	case s.Tune != nil:
		return "None of " + figure.Plural(len(s.Tune.Trials), "setting") + " meets the SLOs"
	default:
		return "No fleet meets the SLOs"
	}
	if s.Outcome().Stopped {
		words += " (stopped early)"
	}
	return words
}
