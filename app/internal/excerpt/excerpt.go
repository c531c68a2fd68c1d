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

	// Followed says that they were chosen as the requests of another excerpt, and not by the range.
	Followed bool

	// HasGaps says that the gaps between their tokens are known. Otherwise Run has no ITL.
	HasGaps bool
}

// Of cuts a range out of a run. It includes both ends.
func Of(ctx context.Context, run *result.Run, from, to time.Duration) (*Excerpt, error) {
	first, end := arrivedIn(run, from, to)
	return (&Excerpt{Whole: run, From: from, To: to, First: first}).sumUp(ctx, end-first)
}

// arrivedIn gives the ids from the first that arrived in a range to the first that arrived after it.
func arrivedIn(run *result.Run, from, to time.Duration) (first, end int) {
	all := run.Requests
	first = sort.Search(len(all), func(id int) bool { return all[id].Arrival >= from })
	return first, max(first, sort.Search(len(all), func(id int) bool { return all[id].Arrival > to }))
}

// sumUp gives the excerpt its Run, of so many requests from its First.
func (e *Excerpt) sumUp(ctx context.Context, count int) (*Excerpt, error) {
	run := e.Whole
	part := &result.Run{Trace: run.Trace, Setup: run.Setup, Timing: run.Timing, Classes: run.Classes}
	part.Requests, e.Run = run.Requests[e.First:e.First+count], part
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
	count := len(e.Run.Requests)
	haveSameIDs := len(other.Requests) == len(e.Whole.Requests) && slices.Equal(other.Origins, e.Whole.Origins)
	first, end := arrivedIn(other, e.From, e.To)
	if count == 0 || !haveSameIDs || first == e.First && end-first == count {
		return Of(ctx, other, e.From, e.To)
	}
	from, to := other.Requests[e.First].Arrival, other.Requests[e.First+count-1].Arrival
	return (&Excerpt{Whole: other, From: from, To: to, First: e.First, Followed: true}).sumUp(ctx, count)
}

func hasToken(q *result.Request) bool { return q.FirstToken != engine.None }
