package tune

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
)

// explorer chooses the points of a space to replay, in batches that depend only on those before.
type explorer struct {
	space  *space
	runner *search.Runner
	limit  int                  // of trials
	found  func(trials []Trial) // is told of each, with the lock held

	visited  map[string]bool // points, and the scenarios that they resolve to
	invalid  int
	firstErr error // of an invalid point

	mu     sync.Mutex
	trials []Trial // in the order they ended; entries never change
}

// explore replays the whole space if the limit allows. Otherwise it maps the
// knobs that matter most, scatters points over the rest, and climbs from the best.
func (e *explorer) explore(ctx context.Context) error {
	sp := e.space
	if size(sp.ranges) <= float64(e.limit) {
		return e.try(ctx, sp.all(), e.limit)
	}
	origin := sp.origin()
	if err := e.try(ctx, []point{origin}, 1); err != nil {
		return err
	}
	second := -1
	if len(sp.ranges) > 1 {
		second = 1
	}
	if err := e.try(ctx, spread(sp.grid(origin, 0, second), e.limit/2), e.limit/2); err != nil {
		return err
	}
	if err := e.try(ctx, e.scatter(), len(e.trials)+e.limit/5); err != nil {
		return err
	}
	if err := e.climb(ctx, e.limit); err != nil {
		return err
	}
	return e.simplify(ctx)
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
	random := rand.New(rand.NewPCG(uint64(sp.base.Seed), 0x7a11))
	points := make([]point, 4*e.limit)
	for i := range points {
		points[i] = sp.origin()
		for axis, r := range sp.ranges {
			if axis < mainAxes || random.IntN(2) == 0 {
				points[i][axis] = random.IntN(len(r.Values))
			}
		}
	}
	return points
}

// climb tries every value of each knob around the best point that it has not yet
// looked around, and the neighbours of that point on the first two axes at once.
// It passes over points that did just as one that it has, since they differ
// only in knobs that do nothing.
func (e *explorer) climb(ctx context.Context, limit int) error {
	var expanded []Trial
	for len(e.trials) < limit {
		ranked := e.ranked()
		next := slices.IndexFunc(ranked, func(t Trial) bool {
			return !slices.ContainsFunc(expanded, func(done Trial) bool { return alike(&t, &done) })
		})
		if next < 0 {
			return e.try(ctx, e.scatter(), limit)
		}
		expanded = append(expanded, ranked[next])
		if err := e.try(ctx, e.around(ranked[next].At), limit); err != nil {
			return err
		}
	}
	return nil
}

func alike(a, b *Trial) bool {
	return a.TTFT == b.TTFT && a.ITL == b.ITL && a.Requests == b.Requests && a.OutputTokensPerS == b.OutputTokensPerS
}

// around lists the points that differ from p in one knob, or by one value in
// the first knob and in another, the nearest first.
func (e *explorer) around(p point) (points []point) {
	ranges := e.space.ranges
	move := func(p point, axis, by int) (point, bool) {
		index := p[axis] + by
		return p.with(axis, index), index >= 0 && index < len(ranges[axis].Values)
	}
	longest := len(slices.MaxFunc(ranges, func(a, b Range) int { return len(a.Values) - len(b.Values) }).Values)
	for distance := 1; distance < longest; distance++ {
		for axis := range ranges {
			for _, by := range [...]int{-distance, distance} {
				if q, ok := move(p, axis, by); ok {
					points = append(points, q)
				}
			}
		}
	}
	const pairedAxes = 4
	for axis := 1; axis < min(len(ranges), pairedAxes); axis++ {
		for _, by := range [...][2]int{{-1, -1}, {-1, 1}, {1, -1}, {1, 1}} {
			q, first := move(p, 0, by[0])
			if q, other := move(q, axis, by[1]); first && other {
				points = append(points, q)
			}
		}
	}
	return points
}

// simplify puts back each knob of the leader that does not earn its change.
func (e *explorer) simplify(ctx context.Context) error {
	for len(e.trials) > 0 {
		leader, before := point(e.ranked()[0].At), len(e.trials)
		var simpler []point
		for axis, index := range e.space.origin() {
			simpler = append(simpler, leader.with(axis, index))
		}
		// These few go beyond the limit, which would otherwise leave idle knobs in the answer.
		if err := e.try(ctx, simpler, before+len(simpler)); err != nil || slices.Equal(e.ranked()[0].At, leader) {
			return err
		}
	}
	return nil
}

func (e *explorer) ranked() []Trial {
	ranked := slices.Clone(e.trials)
	slices.SortFunc(ranked, func(a, b Trial) int { return rank(&a, &b) })
	return ranked
}

// try replays those of the points that are new and valid, until there are limit trials in all.
func (e *explorer) try(ctx context.Context, points []point, limit int) error {
	var batch []Trial
	for _, p := range points {
		if len(e.trials)+len(batch) >= limit || ctx.Err() != nil {
			break
		}
		if setup := e.visit(p); setup != nil {
			batch = append(batch, e.space.trial(p, setup))
		}
	}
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

// visit resolves a point, and returns nil if it is invalid or has been seen.
func (e *explorer) visit(p point) *scenario.Setup {
	if e.visited[p.key()] {
		return nil
	}
	e.visited[p.key()] = true
	setup, err := e.space.resolve(p)
	var used []byte
	if err == nil {
		used, err = setup.Used.MarshalJSON()
	}
	if err != nil {
		if e.invalid++; e.firstErr == nil {
			e.firstErr = err
		}
		return nil
	}
	if e.visited[string(used)] {
		return nil
	}
	e.visited[string(used)] = true
	return setup
}

func (sp *space) trial(p point, setup *scenario.Setup) Trial {
	t := Trial{Values: sp.values(setup), At: p, Scenario: setup.Given}
	for axis := range p {
		if p[axis] != sp.start[axis] {
			t.Changes++
		}
	}
	return t
}
