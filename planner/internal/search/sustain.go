package search

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// HasRate reports whether a trace is long enough to stand for traffic that goes
// on. A shorter one is a single burst.
func HasRate(tr *trace.Trace) bool { return len(tr.Requests) >= 50 && tr.Duration() >= 5*time.Second }

const (
	// A run that ends within this share of its length after the last arrival cannot hide much of a backlog.
	harmlessDrain = 0.05
	// Each half of a prolonged trace lasts this many drains, so that the first has settled.
	settlingDrains = 5
	// A backlog that grows by this share of the arrivals is not noise.
	growingShare = 0.02

	fewestProlonged, mostProlonged = 1000, 50_000 // requests in each half
)

// Prolong finds out whether a run kept up with its traffic or only outlasted it.
// It replays the trace over and over, and compares the backlog halfway with that
// at the end. The check is nil when the run leaves no doubt.
func (r *Runner) Prolong(ctx context.Context, run *result.Run) (*trial.Check, error) {
	if !HasRate(r.Trace) || run.Setup.Used.Concurrency > 0 {
		return nil, nil
	}
	requests := len(run.Requests)
	first, end := run.Span()
	last := run.Requests[requests-1].Arrival
	drain := float64(end-last) / float64(max(last-first, 1))
	if drain <= harmlessDrain {
		return nil, nil
	}
	half := int(min(math.Ceil(settlingDrains*drain), mostProlonged))
	half = max(1, min(max(half, fewestProlonged/requests), mostProlonged/requests))
	longer, err := r.skim(ctx, repeat(r.Trace, 2*half), run.Setup.Given)
	if err != nil {
		return nil, err
	}
	check := &trial.Check{Name: "sustained", About: fmt.Sprintf("the trace %d times in a row", 2*half), Score: Judge(longer, r.Context)}
	arrivals := half * requests
	growth := float64(backlog(longer, 2*arrivals)-backlog(longer, arrivals)) / float64(arrivals)
	// Timeouts and rejections keep a backlog from growing, and show as losses instead.
	if growth > growingShare || unexcusedShare(longer) > unexcusedShare(run)+growingShare {
		check.Score.Met, check.Score.Behind = false, true
	}
	return check, nil
}

// backlog counts those of the first n requests that had not ended when the last of them arrived.
func backlog(run *result.Run, n int) (count int) {
	for i := range n {
		if run.Requests[i].End > run.Requests[n-1].Arrival {
			count++
		}
	}
	return count
}

func unexcusedShare(run *result.Run) float64 {
	return float64(run.Summary.Unexcused) / float64(run.Summary.Requests.Offered)
}

// repeat plays a trace so many times in a row. No pass finds the prefixes of another in a cache.
func repeat(tr *trace.Trace, passes int) *trace.Trace {
	out := *tr
	out.Requests, out.HashIDs = make([]trace.Request, 0, passes*len(tr.Requests)), make([]int32, 0, passes*len(tr.HashIDs))
	period := tr.Duration() + tr.Duration()/time.Duration(len(tr.Requests)-1)
	var ids int32
	if len(tr.HashIDs) > 0 {
		ids = slices.Max(tr.HashIDs) + 1
	}
	for pass := range passes {
		for _, q := range tr.Requests {
			q.Shift(time.Duration(pass) * period)
			q.HashStart += uint32(len(out.HashIDs))
			out.Requests = append(out.Requests, q)
		}
		for _, id := range tr.HashIDs {
			out.HashIDs = append(out.HashIDs, id+int32(pass)*ids)
		}
	}
	return &out
}
