package tune

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"tailroom/planner/internal/search"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// explorer chooses the points of a space to replay, in batches that depend only on those before.
type explorer struct {
	space  *space
	runner *search.Runner
	start  *Trial               // or nil
	limit  int                  // of trials
	whole  bool                 // the limit allows for all of the grid
	found  func(trials []Trial) // is told of each, with the lock held
	random *rand.Rand

	visited  map[string]bool // points, and the scenarios that they resolve to
	invalid  int             // of the grid's points
	firstErr error           // of those
	expanded []Trial         // those that climb has looked around

	mu     sync.Mutex
	trials []Trial // in the order they ended; entries never change
}

func newExplorer(sp *space, runner *search.Runner, start *Trial, limit int) *explorer {
	const trialsPerDial = 40 // beyond a grid that is replayed whole
	e := &explorer{space: sp, runner: runner, start: start, limit: limit, visited: map[string]bool{}}
	e.random = rand.New(rand.NewPCG(uint64(sp.base.Seed), 0x7a11))
	if grid := size(sp.ranges); grid <= float64(limit) {
		// A grid that takes all of the limit is still searched between its points, briefly.
		beyond := min(max(limit-int(grid), batchSize), trialsPerDial*len(sp.dials))
		e.whole, e.limit = true, int(grid)+beyond
	}
	return e
}

// explore replays the grid, or as much of it as shows where the SLOs lie, and then searches between its points.
func (e *explorer) explore(ctx context.Context) error {
	sp := e.space
	stages := []func() error{
		func() error { return e.try(ctx, sp.all(), e.limit) },
		func() error { return e.refine(ctx, sp.dials, e.limit) },
	}
	if !e.whole {
		stages = e.stages(ctx)
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return e.simplify(ctx)
}

// stages map the first two knobs, refine the first alone, and scatter points over the rest. Then they take turns
// to try other values of the grid around the best, and to refine all the dials at once.
func (e *explorer) stages(ctx context.Context) []func() error {
	sp, origin := e.space, e.space.origin()
	more := func(share int) int { return min(e.limit, len(e.trials)+(e.limit+share-1)/share) }
	second := -1
	if len(sp.ranges) > 1 {
		second = 1
	}
	stages := []func() error{
		func() error { return e.try(ctx, []point{origin}, 1) },
		func() error { return e.try(ctx, spread(sp.grid(origin, 0), e.limit/3), e.limit) },
		func() error { return e.refine(ctx, sp.dials[:min(1, len(sp.dials))], more(20)) },
		func() error { return e.tryDrafts(ctx) },
		func() error { return e.tryRequestCaps(ctx) },
		func() error { return e.try(ctx, spread(sp.grid(origin, 0, second), e.limit/3), more(3)) },
		func() error { return e.try(ctx, e.scatter(), more(10)) },
	}
	const turns = 3
	for left := turns; left > 0 && len(sp.dials) > 0; left-- {
		stages = append(stages, func() error {
			end := len(e.trials) + (e.limit-len(e.trials))/left
			if _, err := e.climb(ctx, sp.stepped(), (len(e.trials)+end+1)/2); err != nil {
				return err
			}
			return e.refine(ctx, sp.dials, end)
		})
	}
	return append(stages, func() error {
		for len(e.trials) < e.limit {
			climbed, err := e.climb(ctx, indices(len(sp.ranges)), e.limit)
			if err != nil {
				return err
			}
			if !climbed {
				return e.try(ctx, e.scatter(), e.limit)
			}
		}
		return nil
	})
}

// tryDrafts maps the number of drafts against the first knob, the budget, which they come out of.
func (e *explorer) tryDrafts(ctx context.Context) error {
	sp := e.space
	axis := sp.axis(draftsKnob)
	if axis <= 0 {
		return nil
	}
	return e.try(ctx, spread(sp.grid(sp.origin(), axis, 0), e.limit/5), e.limit)
}

// tryRequestCaps tries the grid's request caps on the best trial that misses only what a shorter queue would mend.
// A cap does nothing until it is below the queue's length, so small moves from none would never find one.
func (e *explorer) tryRequestCaps(ctx context.Context) error {
	trials := e.byStrain()
	if len(trials) == 0 {
		return nil
	}
	missesMore := func(v result.Verdict) bool { return !v.Met && !search.BoundsWaiting([]scenario.SLO{v.SLO}) }
	from := max(0, slices.IndexFunc(trials, func(t *Trial) bool { return !slices.ContainsFunc(t.SLOs, missesMore) }))
	return e.try(ctx, e.space.grid(trials[from].At, e.space.axis(queueKnob)), e.limit)
}

// spread keeps at most so many points, evenly.
func spread(points []point, most int) []point {
	kept := make([]point, min(most, len(points)))
	for i := range kept {
		kept[i] = points[i*len(points)/len(kept)]
	}
	return kept
}

// scatter draws more points than are needed, since some will be invalid. Beyond
// the first axes a knob mostly stays where it started, as most do nothing alone.
func (e *explorer) scatter() []point {
	const mainAxes = 3
	sp := e.space
	points := make([]point, 4*e.limit)
	for i := range points {
		points[i] = sp.origin()
		for axis, r := range sp.ranges {
			if axis < mainAxes || e.random.IntN(2) == 0 {
				points[i][axis] = e.random.IntN(len(r.grid()))
			}
		}
	}
	return points
}

// climb tries the grid along some axes around the trial nearest to the SLOs that it has not yet looked around, and
// reports whether there was one. It passes over those that did just as one that it has, since they differ
// only in knobs that do nothing.
func (e *explorer) climb(ctx context.Context, axes []int, limit int) (bool, error) {
	for _, t := range e.byStrain() {
		if !slices.ContainsFunc(e.expanded, func(done Trial) bool { return alike(t, &done) }) {
			e.expanded = append(e.expanded, *t)
			return true, e.try(ctx, e.around(t.At, axes), limit)
		}
	}
	return false, nil
}

func alike(a, b *Trial) bool {
	return a.TTFT == b.TTFT && a.ITL == b.ITL && a.Requests == b.Requests && a.OutputTokensPerS == b.OutputTokensPerS
}

// around lists the points that differ from p along one of the axes, or by one value along
// the first and along another, the nearest first.
func (e *explorer) around(p point, axes []int) (points []point) {
	ranges := e.space.ranges
	move := func(p point, axis, by int) (point, bool) {
		index := min(p[axis], len(ranges[axis].grid())) + by
		return p.with(axis, index), index >= 0 && index < len(ranges[axis].grid())
	}
	longest := len(slices.MaxFunc(ranges, func(a, b Range) int { return len(a.grid()) - len(b.grid()) }).grid())
	for distance := 1; distance <= longest; distance++ {
		for _, axis := range axes {
			for _, by := range [...]int{-distance, distance} {
				if q, ok := move(p, axis, by); ok {
					points = append(points, q)
				}
			}
		}
	}
	const pairedAxes = 4
	for i := 1; i < min(len(axes), pairedAxes) && axes[0] == 0; i++ {
		for _, by := range [...][2]int{{-1, -1}, {-1, 1}, {1, -1}, {1, 1}} {
			q, first := move(p, 0, by[0])
			if q, other := move(q, axes[i], by[1]); first && other {
				points = append(points, q)
			}
		}
	}
	return points
}

// simplify puts back each knob of the leader that does not earn its change. It also fills the leader's row and
// column of the heat map, which would otherwise credit the budget with what the other knobs did.
func (e *explorer) simplify(ctx context.Context) error {
	for len(e.trials) > 0 {
		leader := point(e.leader().At)
		var simpler []point
		for axis, index := range e.space.origin() {
			simpler = append(simpler, leader.with(axis, index))
		}
		if len(leader) > 1 && leader[0] >= len(e.space.ranges[0].grid()) {
			simpler = append(simpler, spread(e.space.grid(leader, 1), batchSize)...)
		}
		if len(leader) > 2 && !slices.Equal(leader[2:], e.space.origin()[2:]) {
			const longestRow = 12
			simpler = append(simpler, spread(e.space.grid(leader, 0), longestRow)...)
		}
		// These few go beyond the limit, which would otherwise leave idle knobs in the answer.
		if err := e.try(ctx, simpler, len(e.trials)+len(simpler)); err != nil || slices.Equal(e.leader().At, leader) {
			return err
		}
	}
	return nil
}

func (e *explorer) leader() *Trial { return e.ranked()[0] }

func (e *explorer) ranked() []*Trial {
	trials := make([]*Trial, len(e.trials))
	for place, i := range rank(e.trials, e.start) {
		trials[place] = &e.trials[i]
	}
	return trials
}

// byStrain lists the trials from the nearest to the SLOs, or the roomiest. It steers the search, which the ranking
// would do badly: that overlooks small gains, and prefers one wide miss to two narrow ones.
func (e *explorer) byStrain() []*Trial {
	trials := e.ranked()
	key := func(t *Trial) float64 {
		if t.Met {
			return -1 / t.strain()
		}
		return t.steeringStrain()
	}
	slices.SortStableFunc(trials, func(a, b *Trial) int {
		return cmp.Or(cmp.Compare(a.Shed, b.Shed), cmp.Compare(key(a), key(b)))
	})
	return trials
}

// try replays those of the points that are new and valid, until there are limit trials in all.
func (e *explorer) try(ctx context.Context, points []point, limit int) error {
	var batch []Trial
	for _, p := range points {
		if len(e.trials)+len(batch) >= limit || ctx.Err() != nil {
			break
		}
		switch setup, err := e.visit(p); {
		case err != nil:
			e.invalid++
			e.firstErr = cmp.Or(e.firstErr, err)
		case setup != nil:
			batch = append(batch, e.space.trial(p, setup))
		}
	}
	return e.replay(ctx, batch)
}

func (e *explorer) replay(ctx context.Context, batch []Trial) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return search.Each(len(batch), func(i int) (err error) {
		if batch[i].Score, err = e.runner.Score(ctx, batch[i].Scenario); err != nil {
			return err
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.trials = append(e.trials, batch[i])
		e.found(slices.Clip(e.trials))
		return nil
	})
}

// visit resolves a point. The setup is nil if it has been seen, or would replay as another does.
func (e *explorer) visit(p point) (*scenario.Setup, error) {
	key := e.space.key(p)
	if e.visited[key] {
		return nil, nil
	}
	e.visited[key] = true
	setup, err := e.space.resolve(p)
	if err != nil || e.space.hasIdleFloor(p, &setup.Used) {
		return nil, err
	}
	used, err := setup.Used.MarshalJSON()
	if err != nil || e.visited[string(used)] {
		return nil, err
	}
	e.visited[string(used)] = true
	return setup, nil
}
