// Package tune finds the knobs under which a deployment serves a trace with the
// most room before its SLOs break.
//
// Every setting that it weighs is a replay. The scenario it is given is the
// starting point: the knobs that it searches may move, and no other does. Read
// ranges.go for what is searched, explore.go and refine.go for how, and rank in
// report.go for what wins.
// The same inputs give the same report on any number of cores.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/planner/internal/search"
	"tailroom/planner/launch"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// DefaultTrials is how many settings a search weighs unless told otherwise.
const DefaultTrials = 200

// Options steer a search; the zero value will do.
type Options struct {
	// Ranges add knobs to the search, or replace the values that it would try. It does not go between these.
	Ranges []Range
	// Sweep replays every combination of Ranges, and moves no other knob.
	Sweep bool
	// Hold names knobs that must stay as the scenario has them.
	Hold []string
	// Deployable keeps to the knobs that the real engine has.
	Deployable bool
	// Trials is about how many settings to weigh. A grid no larger is replayed whole.
	Trials int

	// HoldOut is the share of the trace, at its end, to keep from the search and check the winner on.
	// Sessions that wait are held out evenly through the trace instead.
	HoldOut float64
	// Unseen is another trace to check the winner on, or nil.
	Unseen *trace.Trace

	Workers int // replays at once; 0 is one for each core

	// Watch is given the report so far after each trial, one call at a time. It may keep it.
	Watch func(*Report, trial.Progress)
}

type tuner struct {
	options        Options
	whole, heldOut *trace.Trace
	runner         *search.Runner // on the part that the search sees
	space          *space
	report         Report
}

// Run searches. Bad input gives a *scenario.Error and no report. If ctx ends, Run
// returns its error together with the report so far.
func Run(ctx context.Context, tr *trace.Trace, s scenario.Scenario, o Options) (*Report, error) {
	t := &tuner{options: o, whole: tr}
	if err := t.prepare(s); err != nil {
		return nil, err
	}
	err := t.weigh(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if err = cmp.Or(err, t.conclude(ctx)); err != nil && ctx.Err() == nil {
		return nil, err
	}
	if err = cmp.Or(err, t.noteAcceptance(ctx)); err != nil && ctx.Err() == nil {
		return nil, err
	}
	t.report.Replays, t.report.Stopped = t.runner.Replays(), err != nil
	return &t.report, err
}

// check puts the options' names into one spelling and refuses those that make no sense.
func (o *Options) check(tr *trace.Trace, users float64) (err error) {
	o.Ranges, o.Hold = slices.Clone(o.Ranges), slices.Clone(o.Hold)
	for i, knob := range o.Hold {
		if o.Hold[i], err = keyOf(knob); err != nil {
			return err
		}
	}
	for i, r := range o.Ranges {
		if r, err = r.checked(); err != nil {
			return err
		}
		if slices.Contains(o.Hold, r.Knob) || slices.ContainsFunc(o.Ranges[:i], func(earlier Range) bool { return earlier.Knob == r.Knob }) {
			return search.Refuse("%s is named twice; give all its values at once, or hold it", r.Knob)
		}
		o.Ranges[i] = r
	}
	switch inRange := o.HoldOut >= 0 && o.HoldOut <= 0.9; {
	case !inRange:
		return search.Refuse("the share to hold out must be from 0%% to 90%%, not %g%%", 100*o.HoldOut)
	case o.Trials < 0:
		return search.Refuse("a search cannot have %d trials", o.Trials)
	case o.Sweep && len(o.Ranges) == 0:
		return search.Refuse("a sweep needs a knob and its values, such as max-num-seqs=64,128,256")
	case o.Sweep:
		o.Trials = int(min(size(o.Ranges), search.MostReplays))
		return search.CheckSizeFor(tr, users, size(o.Ranges), "settings", "sweep fewer values")
	}
	o.Trials = cmp.Or(o.Trials, DefaultTrials)
	return search.CheckSizeFor(tr, users, float64(o.Trials), "settings", "ask for fewer trials")
}

func (t *tuner) prepare(s scenario.Scenario) (err error) {
	o, seen := &t.options, t.whole
	if err := o.check(t.whole, s.Users); err != nil {
		return err
	}
	var notes []string
	if o.Deployable && !launch.Deployable(&s) {
		if s, notes, err = keepDeployable(s, o.Hold); err != nil {
			return err
		}
	}
	setup, err := reference(s, o.Ranges)
	if err != nil {
		return err
	}
	if t.report.Outcome, err = search.Begin(t.whole, withMostDrafts(*setup, o.Ranges)); err != nil {
		return err
	}
	s.SLOs = t.report.SLOs
	if !o.names("autoscale_metric") && !o.names("data_parallel_size") {
		s.AutoscaleTarget = setup.Used.AutoscaleTarget // whose default follows the slots, so fewer would buy replicas
	}
	if !search.BoundsWaiting(s.SLOs) {
		notes = append(notes, fmt.Sprintf("No SLO bounds the wait for a first token, so among the settings that meet the SLOs, those with a TTFT p99 within %v come first.", trial.ChatTTFT))
	}
	if o.Unseen != nil {
		if err := checkUnseen(o.Unseen, setup, s.SLOs); err != nil {
			return err
		}
	}
	if o.HoldOut > 0 {
		if seen, t.heldOut, err = split(t.whole, o.HoldOut); err != nil {
			return err
		}
		if err := checkUnseen(t.heldOut, setup, s.SLOs); err != nil {
			return fmt.Errorf("the part that is held out cannot be checked %w", err)
		}
		const words = "The settings were weighed on %s; the winner's result is for the whole trace."
		notes = append(notes, fmt.Sprintf(words, describePart(seen, "first", 1-o.HoldOut)))
	}
	if t.space, err = newSpace(t.whole, s, setup, o); err != nil {
		return err
	}
	t.runner = search.NewRunner(seen, o.Workers)
	t.runner.Context = setup.Used.MaxModelLen
	t.report.Notes = append(t.report.Notes, notes...)
	t.report.Ranges, t.report.Checks, t.report.Trials = t.space.ranges, []trial.Check{}, []Trial{}
	return nil
}

// checkUnseen refuses, before the search, a trace that the winner could not be replayed on.
func checkUnseen(tr *trace.Trace, setup *scenario.Setup, slos []scenario.SLO) error {
	with := *setup
	with.Used.SLOs = slos
	if _, err := with.Classify(tr); err != nil {
		return fmt.Errorf("on %s: %w", tr.Name, err)
	}
	return search.CheckSizeFor(tr, setup.Used.Users, 1, "checks", "check on a shorter trace")
}

func keepDeployable(s scenario.Scenario, hold []string) (kept scenario.Scenario, notes []string, err error) {
	from := s.Clone()
	if slices.Contains(hold, "max_num_batched_tokens") {
		from.PrefillFloor = 0 // or a larger budget would take its place
	}
	export, err := launch.New(from, launch.Options{})
	if err != nil {
		return s, nil, err
	}
	var names []string
	for _, d := range scenario.Diff(&s, &export.Scenario) {
		names = append(names, d.Name)
	}
	return export.Scenario, []string{fmt.Sprintf("To keep to what %s has, the starting point differs from the scenario in %s.", export.Target.Title(), strings.Join(names, ", "))}, nil
}

// reference resolves the scenario. One that cannot run as it is, such as a model
// too large for one GPU, will do if a single value of a range mends it.
func reference(s scenario.Scenario, ranges []Range) (*scenario.Setup, error) {
	setup, err := scenario.Resolve(s)
	for _, r := range ranges {
		for i := 0; i < len(r.Values) && setup == nil; i++ {
			if mended := s.Clone(); set(&mended, r.Knob, r.Values[i]) == nil {
				setup, _ = scenario.Resolve(mended)
			}
		}
	}
	if setup == nil {
		return nil, err
	}
	return setup, nil
}

// weigh scores the start and explores the space.
func (t *tuner) weigh(ctx context.Context) error {
	r, sp := &t.report, t.space
	if setup, err := scenario.Resolve(sp.base); err == nil {
		start := sp.trial(sp.start, setup)
		if start.Score, err = t.runner.Score(ctx, sp.base); err != nil {
			return err
		}
		r.Start = &start
	} else {
		sp.start = slices.Repeat(point{-1}, len(sp.ranges))
	}
	e := newExplorer(sp, t.runner, r.Start, t.options.Trials)
	e.found = func(trials []Trial) {
		if t.options.Watch != nil {
			so := *r
			so.Ranges, so.Trials, so.Replays, so.unranked = sp.ranges, trials, t.runner.Replays(), true
			share := min(float64(len(trials))/float64(e.limit), 1)
			t.options.Watch(&so, trial.Progress{Stage: "Trying settings", Share: share, Replays: so.Replays})
		}
	}
	err := e.explore(ctx)
	r.Ranges = sp.ranges
	for _, weighed := range e.ranked() {
		r.Trials = append(r.Trials, *weighed)
	}
	r.Exhaustive = err == nil && e.whole && !slices.ContainsFunc(r.Ranges, func(r Range) bool { return r.Between > 0 })
	switch {
	case err == nil && len(r.Trials) == 0:
		return search.Refuse("none of the %d settings can run: %v", e.invalid, e.firstErr)
	case e.invalid > 0 && len(t.options.Ranges) > 0:
		r.Notes = append(r.Notes, fmt.Sprintf("Settings that cannot run were left out, %d in all. The first: %v.", e.invalid, e.firstErr))
	}
	return err
}

// noteGPUHours says what the winner costs in a fleet that scales, since knobs of the engine move its autoscaler too.
func (t *tuner) noteGPUHours(ctx context.Context, winner *result.Run) error {
	if winner.Setup.Used.Autoscale != engine.On || t.report.Start == nil {
		return nil
	}
	start, err := t.runner.Replay(ctx, t.whole, t.space.base)
	if err == nil {
		const words = "Settings are not ranked by what the autoscaler then buys. The winner takes %.2f GPU hours, " +
			"and the starting point %.2f."
		t.report.Notes = append(t.report.Notes, fmt.Sprintf(words, *winner.Summary.GPUHours, *start.Summary.GPUHours))
	}
	return err
}

// conclude replays the leader on the whole trace, and checks it or explains why it misses.
func (t *tuner) conclude(ctx context.Context) (err error) {
	r := &t.report
	if len(r.Trials) == 0 {
		return nil
	}
	// A search that was stopped still owes its leader's result.
	run, err := t.runner.Replay(context.WithoutCancel(ctx), t.whole, r.Trials[0].Scenario)
	if err != nil {
		return err
	}
	t.runner.Trace, r.ExpectedError = t.whole, run.Summary.ExpectedError
	if pick := t.runner.Pick(run); pick.Score.Met {
		r.Best = pick
		if err := t.noteGPUHours(ctx, run); err != nil {
			return err
		}
		r.Checks, err = t.check(ctx, run)
		return err
	}
	var tried []search.Tried
	crowded := "so the load is too much for this deployment; a plan finds one that holds it"
	if o := &t.options; len(o.Ranges)+len(o.Hold) > 0 || o.Trials < DefaultTrials {
		crowded = "so the load is too much for the settings that were tried; search more widely, or plan a larger fleet"
	}
	if r.Trials[0].Met {
		r.Why = []string{"The winner met the SLOs on the part that the search saw, and misses them on the whole trace; search again with nothing held out."}
		crowded = "so the load is too much for this setting"
	} else {
		for i := range r.Trials {
			tried = append(tried, search.Tried{Scenario: r.Trials[i].Scenario, Score: &r.Trials[i].Score})
		}
	}
	why, err := t.runner.Why(ctx, run, tried, crowded)
	if r.Why = append(r.Why, why...); err != nil {
		return err
	}
	if run, err = t.runner.Loosen(ctx, run, 1); run != nil {
		r.Nearest = t.runner.Pick(run)
	}
	return err
}
