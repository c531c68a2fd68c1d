package capacity

import (
	"context"
	"fmt"
	"slices"

	"tailroom/planner/internal/search"
)

// contest is the weighing of one GPU's designs.
type contest struct {
	*planner
	most    float64 // outlay
	best    *sizing // that has a fleet, or nil
	weighed []*sizing
}

// weigh sizes the designs of one GPU, then those in reserve whose kin came near, and then looks between their budgets.
func (p *planner) weigh(ctx context.Context, designs []*design) error {
	c := &contest{planner: p, most: p.allowance()}
	first := slices.DeleteFunc(slices.Clone(designs), func(d *design) bool { return d.reserve })
	if err := c.admit(ctx, first); err != nil {
		return err
	}
	second := slices.DeleteFunc(slices.Clone(designs), func(d *design) bool { return !d.reserve || !c.kinCameNear(d) })
	if err := c.admit(ctx, second); err != nil {
		return err
	}
	for _, family := range families(c.weighed) {
		refined, err := refine(ctx, family, family[0].toBeat(c.best, c.most))
		if c.add(refined); err != nil {
			return err
		}
	}
	return nil
}

// admit sizes designs a few at a time. Each is tried first at the cost of the best before it,
// so that most take a single replay.
func (c *contest) admit(ctx context.Context, rest []*design) error {
	const widest = 8
	for width := 2; len(rest) > 0; width = min(2*width, widest) {
		batch := make([]*sizing, min(width, len(rest)))
		err := search.Each(len(batch), func(i int) error {
			z := &sizing{design: rest[i], runner: c.screen, most: c.most}
			err := z.challenge(ctx, c.best, len(c.weighed) == 0)
			if err == nil || z.found {
				batch[i] = z
			}
			return err
		})
		rest = rest[len(batch):]
		if c.add(slices.DeleteFunc(batch, func(z *sizing) bool { return z == nil })); err != nil {
			return err
		}
	}
	return nil
}

func (c *contest) add(sizings []*sizing) {
	c.weighed = append(c.weighed, sizings...)
	if z := leaderOf(c.weighed); z != nil && z.found {
		c.best = z
	}
	c.record(sizings)
}

// kinCameNear reports whether the design's other budgets leave hope for it: one of them
// met the SLOs or nearly did, or they missed for different reasons.
func (c *contest) kinCameNear(d *design) bool {
	const near = 2 // times an SLO's limit
	kin := slices.DeleteFunc(slices.Clone(c.weighed), func(z *sizing) bool {
		return !z.isKinOf(d) || !z.tried() || z.doomed
	})
	return slices.ContainsFunc(kin, func(z *sizing) bool { return z.score.Usage <= near || !z.missesAlike(kin[0]) })
}

// toBeat is the highest outlay at which a design would beat the best so far. Without one that is most.
func (d *design) toBeat(best *sizing, most float64) float64 {
	switch {
	case best == nil:
		return most
	case d.plainness < best.plainness:
		return best.outlay(best.size)
	}
	return under(best.outlay(best.size))
}

// allowance is the highest outlay worth trying. What would cost over twice the cheapest so far needs no exact answer.
func (p *planner) allowance() float64 {
	leader := p.leader(func(z *sizing) bool { return z.found })
	if leader == nil {
		return anyOutlay
	}
	return 2 * leader.outlay(leader.size)
}

// challenge sizes the design if it can match the best so far, which may be nil.
func (z *sizing) challenge(ctx context.Context, best *sizing, first bool) error {
	if best != nil {
		if z.most = best.outlay(best.size); z.plainness > best.plainness {
			z.most = under(z.most)
		}
		return z.run(ctx, size{decode: mostReplicas})
	}
	if z.decodeRoom(z.most, min(z.prefill.gpus, 1)) == 0 {
		return nil
	}
	if hopeless, err := z.hopeless(ctx); hopeless || err != nil {
		return err
	}
	if !first && !z.Split {
		// Others have failed at every size, so this one is likely to.
		if ok, err := z.meets(ctx, size{decode: z.decodeRoom(z.most, 0)}); !ok {
			return err
		}
	}
	return z.run(ctx, size{})
}

// record adds sizings to the report.
func (p *planner) record(sizings []*sizing) {
	p.sized = append(p.sized, sizings...)
	var layouts []Layout
	var leaders, missed []*sizing
	for _, o := range p.offers {
		for _, layout := range o.layouts {
			switch z := p.leader(func(z *sizing) bool { return z.Shape == layout.Shape }); {
			case z != nil && z.found:
				leaders = append(leaders, z)
			case z != nil:
				layout.Verdict = p.verdict(z)
				layouts, missed = append(layouts, layout), append(missed, z)
			case layout.Verdict != "":
				layouts = append(layouts, layout)
			}
		}
	}
	p.recordMisses(missed)
	leaders = ranked(leaders)
	found := make([]Layout, len(leaders))
	for i, z := range leaders {
		found[i] = Layout{Shape: z.Shape, Fleet: z.fleet(), ExpectedError: z.expected}
	}
	p.update(func(r *Report) {
		if r.Fleet, r.Layouts = nil, append(found, layouts...); len(found) > 0 {
			r.Fleet, r.ExpectedError = found[0].Fleet, found[0].ExpectedError
		}
		p.progress.Share = fleetShare * min(1, float64(len(p.sized))/float64(max(p.designs, 1)))
	})
}

// recordMisses tells an observer of the fleet that came closest in each layout that has none which meets the SLOs.
func (p *planner) recordMisses(closest []*sizing) {
	if p.tellMisses == nil {
		return
	}
	var misses []Fleet
	for _, z := range closest {
		if z.tried() && !z.doomed && !z.score.Met { // a doomed design's score is of lone requests, and of no fleet
			misses = append(misses, *z.priced())
		}
	}
	p.tellMisses(misses)
}

// leader returns the cheapest of some sizings, or the closest to the SLOs if none found a fleet, or nil.
func (p *planner) leader(among func(*sizing) bool) *sizing {
	return leaderOf(slices.DeleteFunc(slices.Clone(p.sized), func(z *sizing) bool { return !among(z) }))
}

func (p *planner) verdict(z *sizing) string {
	switch {
	case z.score.Shed > 0 && z.score.Usage <= 1:
		return fmt.Sprintf("cannot serve %d of the requests", z.score.Shed)
	case p.leader(func(other *sizing) bool { return other.GPU == z.GPU }).found:
		return "no cheaper"
	case z.decodeRoom(z.most, 0) < z.decodeRoom(anyOutlay, 0) && !z.doomed:
		return "over twice the cost"
	case !z.tried():
		return "too many GPUs"
	}
	return z.score.String()
}
