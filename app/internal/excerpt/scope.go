package excerpt

import (
	"context"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Scope is what the headline figures and the tails are of: a run and the pinned one, whole or for a range.
// It is never changed, so figures that are taken from one Scope go with its range.
type Scope struct {
	Whole, WholePinned *chart.Run // either may be nil

	// Part is nil for the whole run. PinnedPart is also nil unless a run of the same traffic is pinned.
	Part, PinnedPart *Excerpt

	charts, pinnedCharts *chart.Run // of the parts
}

// Comparable reports whether a run is pinned whose figures say something about the current run's.
func (s *Scope) Comparable() bool {
	return s.Whole != nil && s.WholePinned != nil && s.WholePinned.Result().Trace.SameTraffic(s.Whole.Result().Trace)
}

// Narrow returns the scope of a range of the same runs.
func (s *Scope) Narrow(ctx context.Context, from, to time.Duration) (*Scope, error) {
	part, err := Of(ctx, s.Whole.Result(), from, to)
	if err != nil {
		return nil, err
	}
	narrow := &Scope{Whole: s.Whole, WholePinned: s.WholePinned, Part: part, charts: chart.Of(part.Run)}
	if s.Comparable() {
		if narrow.PinnedPart, err = part.In(ctx, s.WholePinned.Result()); err != nil {
			return nil, err
		}
		narrow.pinnedCharts = chart.Of(narrow.PinnedPart.Run)
	}
	return narrow, nil
}

// Range writes the range of a scope that has one.
func (s *Scope) Range() string { return figure.Between(s.Part.From, s.Part.To) }

// Narrows reports whether a latency is known for a range. Where it is not, the whole run's stands in, and must say so.
func (s *Scope) Narrows(metric scenario.Metric) bool { return s.Part.knows(metric) }

func (e *Excerpt) knows(metric scenario.Metric) bool {
	return e != nil && metric != scenario.SessionTime && (metric != scenario.ITL || e.HasGaps)
}

// Summaries are the figures of the scope and those to compare them with, which may be nil.
func (s *Scope) Summaries() (now, before *result.Summary) { return s.SummariesFor(scenario.TTFT) }

// SummariesFor is Summaries for one latency, and so of the whole runs unless the scope Narrows it.
func (s *Scope) SummariesFor(metric scenario.Metric) (now, before *result.Summary) {
	switch {
	case !s.Narrows(metric):
		return s.WholeSummaries()
	case s.PinnedPart.knows(metric):
		before = &s.PinnedPart.Run.Summary
	}
	return &s.Part.Run.Summary, before
}

// WholeSummaries is Summaries without regard to the range.
func (s *Scope) WholeSummaries() (now, before *result.Summary) {
	if s.Comparable() {
		before = &s.WholePinned.Result().Summary
	}
	return &s.Whole.Result().Summary, before
}

// Tail draws a tail of the scope, and says on it what it is of. Extra curves are of whole runs, so a range has none.
func (s *Scope) Tail(metric scenario.Metric, extra ...chart.Curve) *chart.Chart {
	if !s.Narrows(metric) {
		c := s.Whole.Tail(metric, s.WholePinned, extra...)
		if s.Part != nil {
			c.Title += ", whole run"
		}
		return c
	}
	var pinned *chart.Run
	if s.PinnedPart.knows(metric) {
		pinned = s.pinnedCharts
	}
	c := s.charts.Tail(metric, pinned)
	c.Title, c.Y.Label = c.Title+", zoomed", s.Range() // a low chart has no room for its label
	if len(s.Part.Run.Requests) == 0 {
		c.Empty = "No request arrived in this range."
	}
	inPart := c.Request
	c.Request = func(h chart.Hit) (int, bool) {
		id, ok := inPart(h)
		return s.Part.First + id, ok
	}
	return c
}
