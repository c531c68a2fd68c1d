package launch

import (
	"context"

	"tailroom/planner/internal/search"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Promise sets what an engine can keep beside what the scenario asked for.
type Promise struct {
	Given *result.Run
	Kept  *result.Run // with only the exported knobs; the same run if nothing changed
}

// Replay replays a trace as given and as exported. It never uses a real GPU or
// server: a scenario that names one is estimated.
func (x *Export) Replay(ctx context.Context, tr *trace.Trace) (*Promise, error) {
	scenarios := []scenario.Scenario{x.given}
	if x.Changed {
		scenarios = append(scenarios, x.Scenario)
	}
	runner := search.NewRunner(tr, 0)
	runs := make([]*result.Run, len(scenarios))
	err := search.Each(len(scenarios), func(i int) (err error) {
		runs[i], err = estimate(ctx, runner, scenarios[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Promise{Given: runs[0], Kept: runs[len(runs)-1]}, nil
}

// Fit is Replay for an export that may still change. Where stock flags must stand in for a prefill floor, it
// replays the few that could, and returns the export with those that keep the result best on this trace. They
// are never worse than leaving the floor out. x itself stays as it is.
func (x *Export) Fit(ctx context.Context, tr *trace.Trace) (*Export, *Promise, error) {
	if o := x.options; x.given.NumSpeculativeTokens > 0 && o.acceptanceListed != tr.ListsAcceptance() {
		o.acceptanceListed = !o.acceptanceListed
		noted, err := build(x.given, o, x.chosen)
		if err != nil {
			return nil, nil, err
		}
		x = noted
	}
	if len(x.standIns) < 2 {
		p, err := x.Replay(ctx, tr)
		return x, p, err
	}
	runner := search.NewRunner(tr, 0)
	given, err := estimate(ctx, runner, x.given)
	if err != nil {
		return nil, nil, err
	}
	standings := make([]standing, len(x.standIns)) // the runs of a long trace are too large to keep
	err = search.Each(len(standings), func(i int) error {
		run, err := estimate(ctx, runner, x.standIns[i].applyTo(x.bare))
		if err == nil {
			standings[i] = standingOf(run, given)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	fitted, err := build(x.given, x.options, &x.standIns[best(standings)])
	if err != nil {
		return nil, nil, err
	}
	kept, err := estimate(ctx, runner, fitted.Scenario)
	if err != nil {
		return nil, nil, err
	}
	return fitted, &Promise{Given: given, Kept: kept}, nil
}

// estimate replays a scenario, with the model in place of any executor that takes real time.
func estimate(ctx context.Context, runner *search.Runner, s scenario.Scenario) (*result.Run, error) {
	return runner.Replay(ctx, runner.Trace, s.Modelled())
}
