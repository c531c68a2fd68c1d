// Package capacity finds the cheapest fleet that serves a trace within its SLOs,
// and the highest load that a deployment holds.
//
// The scenario's load is the target, or its users if it has any or its turns wait
// for their answers. Its replica counts are searched, and so are
// the kinds of parallelism, KV type, budget, chunking and router where it leaves
// them unset; every other knob is held. Read designs.go, spreads.go and gpus.go for
// what is weighed, cheapest.go, sizing.go and budget.go for how, and study.go and
// trust.go for what is then asked of the winner. For long traffic, read screen.go and day.go.
// The same inputs give the same report on any number of cores.
package capacity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tailroom/internal/observe"
	"tailroom/planner/internal/search"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// For progress: sizing fleets is about this share of a plan, and the rest about so many replays.
const (
	fleetShare   = 0.6
	studyReplays = 90
)

type planner struct {
	options Options
	base    scenario.Scenario
	runner  *search.Runner

	lasts    time.Duration   // see search.Lasts
	screen   *search.Runner  // see screen.go; it may be the runner itself
	screened []time.Duration // the starts of its stretches

	offers  []*offer
	designs int
	sized   []*sizing

	tellMisses func([]Fleet) // see recordMisses; it may be nil

	mu       sync.Mutex
	report   Report // what it points to is replaced and never changed, so a copy is a snapshot
	progress trial.Progress
}

// Plan searches. Bad input gives a *scenario.Error and no report. If ctx ends,
// Plan returns its error together with the report so far.
func Plan(ctx context.Context, tr *trace.Trace, s scenario.Scenario, o Options) (*Report, error) {
	p := &planner{options: o, base: s.Clone(), runner: search.NewRunner(tr, o.Workers)}
	p.tellMisses = observe.From[[]Fleet](ctx)
	if err := p.prepare(); err != nil {
		return nil, err
	}
	err := p.run(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	p.report.Replays, p.report.Stopped = p.runner.Replays(), err != nil
	return &p.report, err
}

func (p *planner) prepare() error {
	tr, r := p.runner.Trace, &p.report
	if err := cmp.Or(p.options.check(), search.CheckExecutor(&p.base), checkScaling(p.base)); err != nil {
		return err
	}
	windowNotes := p.chooseWindows()
	// A higher load would only make people think faster, or move the peaks away from a schedule's hours.
	waits := p.base.Waits(tr)
	if waits || p.isLong() && p.base.Scales() && !p.changesPace() {
		p.base.Users = cmp.Or(p.base.Users, 1)
	}
	p.runner.SkipsTail = waits && p.base.Concurrency == 0
	all := &catalogue{tr: tr, base: search.Unscaled(p.base), options: &p.options}
	var err error
	if p.offers, err = all.offers(); err != nil {
		return err
	}
	for _, o := range p.offers {
		p.designs += len(o.designs)
	}
	const remedy = "list fewer GPUs, tensor-parallel sizes or KV types"
	if err := search.CheckSizeFor(tr, p.base.Users, float64(p.designs+studyReplays), "fleets", remedy); err != nil {
		return err
	}
	reference := all.reference
	if reference == nil {
		if reference, err = withoutFit(all.base, all); err != nil {
			return err
		}
	}
	speculating := *reference // the default SLOs must suit the drafts of any design
	speculating.Used.NumSpeculativeTokens = slices.Max(all.drafts())
	if r.Outcome, err = search.Begin(tr, &speculating); err != nil {
		return err
	}
	r.Notes, r.NoDay = slices.Concat(r.Notes, windowNotes, p.dayNotes()), p.whyNoDay()
	r.NotSearched = all.notSearched(p.offers)
	if p.designs == 0 {
		r.Why = []string{fmt.Sprintf("The model fits none of the layouts that were tried. In the largest, %v.", all.misfit)}
	}
	p.base.SLOs, r.Load = r.SLOs, cmp.Or(p.base.Load, 1)
	if p.base.Concurrency > 0 {
		r.Load = 1
	}
	if movesUsers(&p.base) {
		r.Users = p.base.Users
	}
	for _, o := range p.offers {
		for _, d := range o.designs {
			d.scenario.SLOs = r.SLOs
		}
		o.dropSlowPipelines()
	}
	// Where the model has longer contexts than a pool can hold, that layout sheds the requests which need them.
	p.runner.Context = cmp.Or(p.base.MaxModelLen, reference.Deployment.Model.MaxLen)
	if p.base.NumGPUBlocksOverride > 0 {
		p.runner.Context = reference.Used.MaxModelLen
	}
	p.runner.Sustain, r.Sustained = p.options.Sustained, p.options.Sustained
	if p.base.Concurrency == 0 && !search.HasRate(tr) {
		r.Notes = append(r.Notes, "The trace is too short to stand for a lasting rate, so the plan is for this one burst.")
	}
	r.Layouts, r.Checks = []Layout{}, []trial.Check{}
	return p.chooseScreen()
}

// withoutFit is for a plan in which nothing can run. It tells a model that is
// only too large, which is an answer, from a fault in the scenario.
func withoutFit(s scenario.Scenario, all *catalogue) (*scenario.Setup, error) {
	if all.misfit == nil {
		return nil, all.fault
	}
	s.NumGPUBlocksOverride, s.PrefillGPU = 1<<20, scenario.Source{}
	return scenario.Resolve(s)
}

// update changes the report and tells the watcher.
func (p *planner) update(change func(*Report)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.report)
	if p.options.Watch != nil {
		so := p.report
		so.Replays = p.runner.Replays()
		p.progress.Replays = so.Replays
		p.options.Watch(&so, p.progress)
	}
}

// stage names what is being done. Each of its replays adds so much to the progress.
func (p *planner) stage(name string, each float64) {
	p.update(func(*Report) { p.progress.Stage = name })
	p.runner.Replayed = func() {
		p.update(func(*Report) { p.progress.Share = min(p.progress.Share+each, 0.99) })
	}
}

func (p *planner) run(ctx context.Context) (stopped error) {
	p.stage("Sizing fleets", 0)
	stopped = p.weighAll(ctx)
	z := p.leader(func(*sizing) bool { return true })
	if z != nil && z.found {
		// A search that was stopped still owes its leader's result.
		run, err := p.runner.Replay(context.WithoutCancel(ctx), p.runner.Trace, z.fleet().Scenario)
		if err != nil {
			return err
		}
		p.update(func(r *Report) {
			r.Best = p.runner.Pick(run)
			if z.runner != p.runner && !r.Best.Score.Met { // it was stopped before the screen's fleet was confirmed
				r.Best, r.Fleet = nil, nil
				return
			}
			r.Notes = slices.Concat(r.Notes, p.caveats(z, run.Setup), acceptanceNotes(p.runner.Trace, run.Setup))
		})
	}
	switch {
	case stopped != nil || p.designs == 0:
		return stopped
	case z.found:
		p.stage("Testing the fleet", (1-fleetShare)/studyReplays)
		return p.study(ctx, z)
	}
	p.stage("Finding the nearest SLOs", (1-fleetShare)/studyReplays)
	return cmp.Or(p.explain(ctx, z), p.drawDeployment(ctx, nil), p.tryExtras(ctx, z))
}

// explain says why the closest design misses, and sizes it for the nearest SLOs that it meets.
func (p *planner) explain(ctx context.Context, closest *sizing) error {
	// A little slack spares the last GPUs, which would serve each request alone.
	const slack = 1.05
	if !closest.tried() {
		p.update(func(r *Report) {
			r.Why = []string{fmt.Sprintf("No layout that holds the model stays within the most GPUs allowed, %d.", p.options.MaxGPUs)}
		})
		return nil
	}
	run, err := p.runner.Replay(ctx, p.runner.Trace, closest.sized(closest.size))
	if err != nil {
		return err
	}
	var tried []search.Tried
	for _, z := range ranked(p.sized) {
		if z.tried() {
			tried = append(tried, search.Tried{Scenario: z.sized(z.size), Score: &z.score})
		}
	}
	crowded := fmt.Sprintf("so the load needs more than the most GPUs allowed, %d", p.options.MaxGPUs)
	why, err := p.runner.Why(ctx, run, tried, crowded)
	p.update(func(r *Report) {
		r.Why, r.ExpectedError = why, closest.expected
		r.Notes = slices.Concat(r.Notes, acceptanceNotes(p.runner.Trace, run.Setup))
	})
	if err != nil {
		return err
	}
	if run, err = p.runner.Loosen(ctx, run, slack); run == nil {
		return err
	}
	d := *closest.design
	d.scenario.SLOs = run.Setup.Given.SLOs
	z := &sizing{design: &d, runner: p.runner, most: anyOutlay}
	if err := z.run(ctx, size{}); err != nil || !z.found {
		return err
	}
	if run, err = p.runner.Replay(ctx, p.runner.Trace, z.fleet().Scenario); err != nil {
		return err
	}
	p.update(func(r *Report) { r.Nearest, r.NearestFleet = p.runner.Pick(run), z.fleet() })
	_, err = p.prolong(ctx, z, run)
	return err
}
