package tune

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tailroom/planner/internal/search"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// check replays the winner on traffic that the search did not see, under heavier bursts, and with other drafters.
func (t *tuner) check(ctx context.Context, winner *result.Run) ([]trial.Check, error) {
	var jobs []func() (*trial.Check, error)
	s, used := winner.Setup.Given, &winner.Setup.Used
	on := func(name, about string, traffic func() *trace.Trace) {
		jobs = append(jobs, func() (*trial.Check, error) { return t.runner.Check(ctx, name, about, traffic(), s) })
	}
	if t.heldOut != nil {
		on("held_out", fmt.Sprintf("the last %d requests, held out", len(t.heldOut.Requests)), func() *trace.Trace { return t.heldOut })
	}
	if other := t.options.Unseen; other != nil {
		on("other_trace", other.Name, func() *trace.Trace { return other })
	}
	on("unseen", "unseen traffic, redrawn", func() *trace.Trace {
		classOf := make([]uint16, len(winner.Requests))
		for id := range classOf {
			classOf[id] = winner.Requests[id].Class
		}
		return redraw(t.whole, classOf, uint64(used.Seed))
	})
	if used.Concurrency == 0 && t.whole.Duration() > 0 {
		period := min(time.Duration(float64(burstPeriod)*used.Load), t.whole.Duration())
		for _, factor := range []float64{1.5, 2} {
			on(fmt.Sprintf("bursts_%gx", factor), fmt.Sprintf("bursts %g× as dense", factor), func() *trace.Trace { return bunch(t.whole, period, factor) })
		}
	}
	if t.heldOut == nil {
		jobs = append(jobs, func() (*trial.Check, error) { return t.runner.Prolong(ctx, winner) })
	}
	jobs = append(jobs, t.drafterChecks(ctx, s)...)
	done := make([]*trial.Check, len(jobs))
	err := search.Each(len(jobs), func(i int) (err error) {
		done[i], err = jobs[i]()
		return err
	})
	checks := []trial.Check{}
	for _, c := range done {
		if c != nil {
			checks = append(checks, *c)
		}
	}
	return checks, err
}

// burstPeriod is the time, on the replay's clock, from one added burst to the next.
const burstPeriod = 10 * time.Second

// bunch makes the arrivals of each period come factor times as fast, and leaves the rest of it quiet.
func bunch(tr *trace.Trace, period time.Duration, factor float64) *trace.Trace {
	out := *tr
	out.Requests = slices.Clone(tr.Requests)
	for i := range out.Requests {
		into := (tr.Requests[i].Arrival - tr.Requests[0].Arrival) % max(period, 1)
		out.Requests[i].Shift(time.Duration(float64(into)/factor) - into)
	}
	return &out
}

// redraw returns another sample of the traffic that a trace recorded. Each
// request is replaced by one of its class from the same stretch of the trace, and
// each few gaps between arrivals start from another place. So the rate, the
// bursts and the mix change over time as they did, and the coincidences are new.
func redraw(tr *trace.Trace, classOf []uint16, seed uint64) *trace.Trace {
	const stretch, few = 512, 32 // requests
	random := rand.New(rand.NewPCG(seed, 0xd4a3))
	out := *tr
	out.Requests = make([]trace.Request, 0, len(tr.Requests))
	for part := range slices.Chunk(tr.Requests, stretch) {
		classes, peers := classOf[len(out.Requests):], map[uint16][]trace.Request{}
		for i, q := range part {
			peers[classes[i]] = append(peers[classes[i]], q)
		}
		for i, q := range part {
			left := peers[classes[i]]
			at := random.IntN(len(left))
			drawn := left[at]
			if len(tr.HashIDs) > 0 {
				// A request with prefix ids is drawn only once: its copy would be all cache hits.
				left[at], peers[classes[i]] = left[0], left[1:]
			}
			drawn.Shift(q.Arrival - drawn.Arrival)
			out.Requests = append(out.Requests, drawn)
		}
	}
	for first := 0; first < len(tr.Requests); first += few {
		part := tr.Requests[first:min(first+few, len(tr.Requests))]
		at, turn := part[0].Arrival, random.IntN(len(part))
		for i := 1; i < len(part); i++ {
			gap := (i + turn) % (len(part) - 1)
			at += part[gap+1].Arrival - part[gap].Arrival
			out.Requests[first+i].Shift(at - part[i].Arrival)
		}
	}
	return &out
}

// split cuts the last share of its requests off a trace.
func split(tr *trace.Trace, share float64) (seen, heldOut *trace.Trace, err error) {
	cut := len(tr.Requests) - int(share*float64(len(tr.Requests)))
	if cut == len(tr.Requests) {
		return nil, nil, search.Refuse("holding out %g%% of %d requests leaves none to check on", 100*share, len(tr.Requests))
	}
	head, tail := *tr, *tr
	head.Requests, tail.Requests = tr.Requests[:cut], slices.Clone(tr.Requests[cut:])
	for i := range tail.Requests {
		tail.Requests[i].Shift(-tr.Requests[cut].Arrival)
	}
	return &head, &tail, nil
}
