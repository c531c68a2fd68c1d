package chart

import (
	"cmp"
	"sync"
	"time"

	"tailroom/replay/result"
)

// Run builds the charts of one run, and keeps the indexes that make redrawing
// them fast. It is safe for concurrent use.
type Run struct {
	run *result.Run

	ttft, itl, tpot, e2e, sessions func() []*result.Distribution // by class
	bands                          func() []band
	scatter                        func() *Chart
	timeline                       func() *timelineIndex

	columns lastView[[]column]
	periods lastView[[]period]
}

// lastView keeps what was worked out for the latest view, which several charts share.
type lastView[T any] struct {
	mu    sync.Mutex
	view  View
	value T
}

func (l *lastView[T]) get(v View, compute func() T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.view != v {
		l.view, l.value = v, compute()
	}
	return l.value
}

// Of wraps a run. It does no work until a chart is asked for.
func Of(run *result.Run) *Run {
	r := &Run{run: run}
	r.rankLazily()
	r.bands = sync.OnceValue(func() []band { return bandsOf(run) })
	r.scatter = sync.OnceValue(r.ttftByLength)
	r.timeline = sync.OnceValue(func() *timelineIndex { return newTimelineIndex(run) })
	return r
}

// Result is the run that was wrapped.
func (r *Run) Result() *result.Run { return r.run }

// Span is the time that the zero View shows.
func (r *Run) Span() (from, to time.Duration) {
	from, to = r.run.Span()
	from = max(from, 0)
	return from, max(to, from+time.Millisecond)
}

// complete fills in what a view leaves out.
func (r *Run) complete(v View) View {
	if v.To <= v.From {
		v.From, v.To = r.Span()
	}
	if v.Replica < 0 || v.Replica > len(r.run.Replicas) || len(r.run.Replicas) == 1 {
		v.Replica = 0
	}
	v.Bins = max(1, cmp.Or(v.Bins, 400))
	return v
}

// OfWhole titles a chart that sums up the whole run as such, while the view shows only a part.
func (r *Run) OfWhole(c *Chart, v View) *Chart {
	from, to := r.Span()
	if v = r.complete(v); v.From <= from && v.To >= to {
		return c
	}
	titled := *c
	titled.Title += ", whole run"
	return &titled
}

// replicas are those that the view shows.
func (r *Run) replicas(v View) []result.Replica {
	if v.Replica > 0 {
		return r.run.Replicas[v.Replica-1 : v.Replica]
	}
	return r.run.Replicas
}

// Axis is the time axis of the view.
func (v View) Axis() Axis { return Axis{Unit: Seconds, Min: v.From.Seconds(), Max: v.To.Seconds()} }

// edge is where a bin starts.
func (v View) edge(bin int) time.Duration {
	return v.From + time.Duration(float64(v.To-v.From)*float64(bin)/float64(v.Bins))
}

// binAt is the bin of a moment, held to the view.
func (v View) binAt(t time.Duration) int {
	return int(min(max(float64(t-v.From)/float64(v.To-v.From)*float64(v.Bins), 0), float64(v.Bins-1)))
}

func moment(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

const (
	noSteps    = "This run was measured from outside the engine, so its steps could not be seen."
	noMetrics  = "This run was measured from outside the engine, which gave no such metric."
	noRequests = "No request has been offered yet."
)
