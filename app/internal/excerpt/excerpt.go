// Package excerpt sums up the requests of a run that arrived in a range of time, as a zoomed axis chooses it.
package excerpt

import (
	"context"
	"slices"
	"sort"
	"time"

	"tailroom/engine"
	"tailroom/replay/result"
)

// Excerpt is the requests that arrived in a range, served or not, with all that became of them then or later.
type Excerpt struct {
	Whole    *result.Run
	From, To time.Duration

	// Run has those requests, numbered from 0, and their Summary. That judges no SLO, since those are about
	// the whole run, and has no sessions. Its lowest headroom and its preemptions are those of the range of time.
	Run   *result.Run
	First int // the id in Whole of the first of them

	// HasGaps says that the gaps between their tokens are known. Otherwise Run has no ITL.
	HasGaps bool
}

// Of cuts a range out of a run. It includes both ends.
func Of(ctx context.Context, run *result.Run, from, to time.Duration) (*Excerpt, error) {
	all := run.Requests
	first := sort.Search(len(all), func(id int) bool { return all[id].Arrival >= from })
	end := sort.Search(len(all), func(id int) bool { return all[id].Arrival > to })
	part := &result.Run{Trace: run.Trace, Setup: run.Setup, Timing: run.Timing, Classes: run.Classes}
	part.Requests = all[first:max(first, end)]
	e := &Excerpt{Whole: run, From: from, To: to, Run: part, First: first}
	part.Gaps, e.HasGaps = e.gaps(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	part.Summarize(nil)
	s := &part.Summary
	s.SLOMet, s.Windows, s.Warnings = nil, nil, nil
	for i, v := range s.SLOs {
		s.SLOs[i] = result.Verdict{SLO: v.SLO, Met: true} // without a value it is not judged
	}
	s.Server, s.ExpectedError = run.Summary.Server, run.Summary.ExpectedError
	part.Replicas = run.Replicas // only now, or the Summary would count every step
	e.addEngineFigures(s)
	return e, nil
}

func (e *Excerpt) addEngineFigures(s *result.Summary) {
	var headrooms []float64
	for _, scrape := range e.Whole.Scrapes {
		if scrape.At >= e.From && scrape.At <= e.To && scrape.KVUsage >= 0 {
			headrooms = append(headrooms, 1-scrape.KVUsage)
		}
	}
	var preemptions int64
	for _, replica := range e.Whole.Replicas {
		from := e.From
		if inFlight, ok := replica.Steps.At(replica.Steps.Index(from)); ok {
			from = min(from, inFlight.Start)
		}
		for _, bin := range replica.Steps.Bins(from, e.To, 1) {
			if bin.Steps > 0 {
				headrooms = append(headrooms, float64(bin.MinFree)/float64(replica.Blocks))
			}
			preemptions += bin.Preemptions
		}
		s.Preemptions = &preemptions
	}
	if len(headrooms) > 0 {
		s.LowestHeadroom = new(slices.Min(headrooms))
	}
}

// In is the excerpt's counterpart in another run of the same traffic. Where the runs have the same requests at other
// times, as under another load, it follows the requests. Otherwise it is the same range of time.
func (e *Excerpt) In(ctx context.Context, other *result.Run) (*Excerpt, error) {
	own, n := e.Run.Requests, len(e.Run.Requests)
	if n == 0 || len(other.Requests) != len(e.Whole.Requests) || len(other.Origins)+len(e.Whole.Origins) > 0 {
		return Of(ctx, other, e.From, e.To)
	}
	first, last := other.Requests[e.First].Arrival, other.Requests[e.First+n-1].Arrival
	if first == own[0].Arrival && last == own[n-1].Arrival {
		return Of(ctx, other, e.From, e.To)
	}
	return Of(ctx, other, first, last)
}

func hasToken(q *result.Request) bool { return q.FirstToken != engine.None }
