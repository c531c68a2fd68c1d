package capacity

import (
	"context"
	"slices"

	"tailroom/planner/internal/search"
	"tailroom/planner/launch"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
)

// mostReplicas is one under the scenario's bound, which leaves room for a spare.
const mostReplicas = 4095

// sizing is the search for the fewest replicas of one design.
type sizing struct {
	*design
	runner *search.Runner
	most   float64 // outlay

	found  bool
	doomed bool        // it misses even with each request alone
	size   size        // the fewest that meet the SLOs, or else the closest to them
	score  trial.Score // at that size; without one it has no requests
}

// meets replays a size. One that contradicts the scenario's fleet knobs does not meet anything.
func (z *sizing) meets(ctx context.Context, n size) (bool, error) {
	score, err := z.runner.Score(ctx, z.sized(n))
	if isRefusal(err) {
		return false, nil
	}
	isAllowed := z.gpus(n) <= z.maxGPUs // the search of a split also probes larger fleets
	if err == nil && isAllowed && !z.found && (!z.tried() || isAsClose(&score, &z.score)) {
		z.size, z.score = n, score
	}
	return score.Met, err
}

func (z *sizing) tried() bool { return z.score.Requests.Offered > 0 }

func (z *sizing) settle(ctx context.Context, n size) (err error) {
	if z.score, err = z.runner.Score(ctx, z.sized(n)); err == nil {
		z.found, z.size = true, n
	}
	return err
}

// run finds the cheapest size that meets the SLOs, starting from a guess. It
// supposes that more replicas never do harm, and makes sure by replay that one
// fewer of either kind misses.
func (z *sizing) run(ctx context.Context, guess size) error {
	if z.Split {
		return z.runSplit(ctx, guess)
	}
	decode, found, err := z.fewestDecode(ctx, 0, z.decodeRoom(z.most, 0), guess.decode)
	if !found {
		return err
	}
	return z.settle(ctx, size{decode: decode})
}

func (z *sizing) fewestDecode(ctx context.Context, prefill, most, guess int) (int, bool, error) {
	return search.Least(search.Span{Low: 1, High: most, Guess: guess}, func(decode int) (bool, error) { return z.meets(ctx, size{decode, prefill}) })
}

// runSplit walks along the fleets that use all the outlay allowed, from few prefill
// replicas to many. What is too few beside many that decode is too few beside
// fewer, so it never turns back. Each fleet that it finds lowers the allowance.
func (z *sizing) runSplit(ctx context.Context, guess size) error {
	most := z.most
	ample := size{guess.decode + 1, guess.prefill + 1}
	if guess.prefill > 0 && z.decodeRoom(most, ample.prefill) > ample.decode {
		ok, err := z.meets(ctx, ample)
		if err != nil {
			return err
		}
		if ok {
			most = z.outlay(ample)
		}
	}
	for prefill := 1; z.decodeRoom(most, prefill) > 0; {
		decode := z.decodeRoom(most, prefill)
		highest := min(mostReplicas, 1+z.room(z.prefill, size{1, 1}, most))
		span := search.Span{Low: prefill, High: highest, Guess: guess.prefill}
		if z.found {
			span.Guess = prefill
		}
		needed, found, err := search.Least(span, func(p int) (bool, error) { return z.meets(ctx, size{decode, p}) })
		if !found {
			return err
		}
		if prefill = needed; z.decodeRoom(most, prefill) < decode {
			guess.prefill = prefill
			continue
		}
		if err := z.trim(ctx, size{decode, prefill}, guess.decode); err != nil {
			return err
		}
		most = under(z.outlay(z.size))
	}
	return nil
}

// trim takes replicas from a split fleet that meets the SLOs, until neither kind can spare one.
func (z *sizing) trim(ctx context.Context, n size, guess int) error {
	for {
		decode, found, err := z.fewestDecode(ctx, n.prefill, n.decode, guess)
		if err != nil {
			return err
		}
		if found {
			n.decode = decode
		}
		spare := false
		if n.prefill > 1 {
			if spare, err = z.meets(ctx, size{n.decode, n.prefill - 1}); err != nil {
				return err
			}
		}
		if !spare {
			return z.settle(ctx, n)
		}
		n.prefill, guess = n.prefill-1, n.decode
	}
}

// hopeless reports whether the design misses a latency even with each request
// alone on a replica. That replay is far cheaper than those of huge fleets. It
// proves nothing about shared prefixes, of which a fleet can keep more, nor about
// prefill replicas that differ from the others.
func (z *sizing) hopeless(ctx context.Context) (bool, error) {
	differs := z.prefill != z.decode || z.scenario.PrefillMaxNumBatchedTokens > 0
	if z.runner.Trace.SharesPrefixes() || z.Split && differs {
		return false, nil
	}
	alone := withoutThroughput(search.Alone(z.scenario))
	score, err := z.runner.Score(ctx, alone)
	if err != nil || score.Met {
		return false, err
	}
	z.doomed, z.size, z.score = true, size{decode: z.decodeRoom(z.most, 0)}, score
	if z.Split {
		z.size.prefill = max(1, z.size.decode/2)
		z.size.decode = max(1, z.decodeRoom(z.most, z.size.prefill))
	}
	return true, nil
}

func withoutThroughput(s scenario.Scenario) scenario.Scenario {
	s.SLOs = slices.DeleteFunc(slices.Clone(s.SLOs), func(o scenario.SLO) bool { return o.Metric == scenario.Throughput })
	return s
}

// cost is 0 without a price. Fleets of as many GPUs of one price cost exactly the same, whatever their layouts.
func (z *sizing) cost() float64 {
	apart := z.gpusApart()
	return float64(z.gpus(z.size)-apart)*z.decode.price.PerHour + float64(apart)*z.prefill.price.PerHour
}

// gpusApart counts those of another type than the replicas that decode have.
func (z *sizing) gpusApart() int {
	if z.PrefillGPU == "" {
		return 0
	}
	return z.withSpares(z.size).prefill * z.prefill.gpus
}

// fleet prices the size that was found.
func (z *sizing) fleet() *Fleet {
	if !z.found {
		return nil
	}
	return z.priced()
}

// priced is the fleet of the size that was found, or else of the one that came closest.
func (z *sizing) priced() *Fleet {
	paid := z.withSpares(z.size)
	f := &Fleet{
		Shape: z.Shape, Replicas: paid.decode, PrefillReplicas: paid.prefill, Spare: z.spare, GPUs: z.gpus(z.size),
		Budget: z.budget, Price: z.decode.price, Score: z.score, Scenario: z.sized(paid), ExpectedError: z.expected,
	}
	if z.PrefillGPU != "" {
		f.PrefillGPUs, f.PrefillPrice = z.gpusApart(), z.prefill.price
	}
	f.Support = launch.SupportOf(&f.Scenario)
	f.CostPerHour = z.cost()
	if output := z.score.OutputTokensPerS; output > 0 {
		perMillionSeconds := f.CostPerHour / 3600 * 1e6
		f.CostPerMillionOutputTokens, f.CostPerMillionTokens = perMillionSeconds/output, perMillionSeconds/(output+z.score.PromptTokensPerS)
	}
	return f
}
