package excerpt

import (
	"context"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
)

// restBeforeSumming leaves the processor to the charts for as long as an axis keeps moving.
const restBeforeSumming = 120 * time.Millisecond

// Follower keeps a Scope up with the runs and the zoom, working in the background. One goroutine owns it.
type Follower struct {
	slot      *job.Slot
	scope     *Scope
	wanted    subject
	lagging   bool
	listeners []func()
}

type subject struct {
	current, pinned *chart.Run
	from, to        time.Duration
}

// NewFollower returns a follower of no run. post has a function called on the owner's goroutine.
func NewFollower(post func(func())) *Follower {
	f := &Follower{slot: job.NewSlot(post), scope: &Scope{}}
	f.slot.Follow(func() {
		if f.slot.Progress().Noticeable && !f.lagging {
			f.show(f.scope, true)
		}
	})
	return f
}

// Scope is the latest that is ready.
func (f *Follower) Scope() *Scope { return f.scope }

// Busy reports whether another scope is on its way.
func (f *Follower) Busy() bool { return f.slot.Busy() }

// Lagging reports whether the scope should be dimmed: the axis has moved on, or a new run's is slow to come.
func (f *Follower) Lagging() bool { return f.lagging }

// On calls do whenever Scope or Lagging has changed.
func (f *Follower) On(do func()) { f.listeners = append(f.listeners, do) }

// Close drops the work in flight.
func (f *Follower) Close() { f.slot.Drop() }

// Set gives the runs, of which either may be nil, and the range. Equal ends stand for the whole run.
func (f *Follower) Set(current, pinned *chart.Run, from, to time.Duration) {
	if pinned != nil && current != nil && pinned.Result() == current.Result() {
		pinned = nil
	}
	was := f.wanted
	f.wanted = subject{current, pinned, from, to}
	if f.wanted == was {
		return
	}
	whole := &Scope{Whole: current, WholePinned: pinned}
	if current == nil || to <= from {
		f.slot.Drop()
		f.show(whole, false)
		return
	}
	var rest time.Duration
	if from != was.from || to != was.to {
		rest = restBeforeSumming
	}
	job.Start(f.slot, "", func(ctx context.Context, _ job.Report) (*Scope, error) {
		if err := job.Rest(ctx, rest); err != nil {
			return nil, err
		}
		return whole.Narrow(ctx, from, to)
	}, func(narrow *Scope, err error) {
		if err == nil {
			f.show(narrow, false)
		}
	})
	if rest > 0 && !f.lagging {
		f.show(f.scope, true)
	}
}

func (f *Follower) show(scope *Scope, lagging bool) {
	f.scope, f.lagging = scope, lagging
	for _, do := range f.listeners {
		do()
	}
}
