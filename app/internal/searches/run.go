package searches

import (
	"context"
	"sync/atomic"

	"tailroom/internal/observe"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Watcher is given a search as it grows, one call at a time. It may keep it.
type Watcher func(Search, trial.Progress)

// RunTune is tune.Run, with what was asked.
func RunTune(ctx context.Context, tr *trace.Trace, s scenario.Scenario, o tune.Options, watch Watcher) (Search, error) {
	asked := AskTune(tr.Source, s, o)
	o.Watch = func(r *tune.Report, p trial.Progress) { watch(Search{Tune: r, Asked: asked}, p) }
	r, err := tune.Run(ctx, tr, s, o)
	return Search{Tune: r, Asked: asked}, err
}

// RunPlan is capacity.Plan, with what was asked and the fleets that missed.
func RunPlan(
	ctx context.Context, tr *trace.Trace, s scenario.Scenario, o capacity.Options, watch Watcher,
) (Search, error) {
	asked := AskPlan(tr.Source, s, o)
	var misses atomic.Pointer[[]capacity.Fleet]
	misses.Store(new([]capacity.Fleet))
	found := func(r *capacity.Report) Search { return Search{Plan: r, Misses: *misses.Load(), Asked: asked} }
	o.Watch = func(r *capacity.Report, p trial.Progress) { watch(found(r), p) }
	r, err := capacity.Plan(observe.With(ctx, func(fleets []capacity.Fleet) { misses.Store(&fleets) }), tr, s, o)
	return found(r), err
}
