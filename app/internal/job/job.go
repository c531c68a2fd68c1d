// Package job runs work in the background on behalf of one goroutine, its owner, such as a window's UI thread.
package job

import (
	"context"
	"sync"
	"time"
)

// Report tells how far some work has come. It may be called from any goroutine, and often.
type Report func(done, total int64)

// Slot holds one piece of work at a time. Only its owner may use it.
type Slot struct {
	OnChanged func() // when it starts or stops being busy

	post      func(func())
	current   *job
	ended     chan struct{} // of the latest job
	progress  Progress
	followers []func()
}

// Progress is how a slot's work stands.
type Progress struct {
	Label      string
	Share      float64 // from 0 to 1
	Noticeable bool    // the slot has been busy long enough for a person to notice
}

type job struct {
	cancel context.CancelFunc

	mu       sync.Mutex
	reported time.Time
}

// NoticeableAfter is how long a wait lasts before a person notices it.
const NoticeableAfter = 250 * time.Millisecond

const reportEvery = 100 * time.Millisecond

// NewSlot returns an idle slot. post has a function called on the owner's goroutine, and does not wait for it.
func NewSlot(post func(func())) *Slot {
	s := &Slot{post: post, ended: make(chan struct{})}
	close(s.ended)
	return s
}

// Holder is a Slot, or something that embeds one.
type Holder interface{ slot() *Slot }

func (s *Slot) slot() *Slot { return s }

// Start cancels the slot's work in flight, whose done is then never called, and
// runs work on another goroutine once that has returned. done gets the result on the
// owner's goroutine; after Cancel its error is whatever work made of the cancelled context.
func Start[T any](in Holder, label string, work func(context.Context, Report) (T, error), done func(T, error)) {
	s := in.slot()
	s.Cancel()
	ctx, cancel := context.WithCancel(context.Background())
	j, before, ended := &job{cancel: cancel}, s.ended, make(chan struct{})
	s.current, s.ended = j, ended
	s.advance(func(p *Progress) { p.Label, p.Share = label, 0 })
	reveal := time.AfterFunc(NoticeableAfter, func() {
		s.whileCurrent(j, func() { s.advance(func(p *Progress) { p.Noticeable = true }) })
	})
	go func() {
		defer close(ended)
		<-before
		var result T
		err := ctx.Err()
		if err == nil {
			result, err = work(ctx, func(done, total int64) { s.report(j, done, total) })
		}
		reveal.Stop()
		s.whileCurrent(j, func() {
			s.forget()
			done(result, err)
			s.changed() // last, so that nobody sees the work ended and its result missing
		})
	}()
	s.changed()
}

// Rest waits, for work that a quick change is likely to make needless. The error is the context's if that ends first.
func Rest(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}

func (s *Slot) whileCurrent(j *job, f func()) {
	s.post(func() {
		if s.current == j {
			f()
		}
	})
}

func (s *Slot) report(j *job, done, total int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if total > 0 && time.Since(j.reported) >= reportEvery {
		j.reported = time.Now()
		s.whileCurrent(j, func() { s.advance(func(p *Progress) { p.Share = float64(done) / float64(total) }) })
	}
}

func (s *Slot) advance(change func(*Progress)) {
	change(&s.progress)
	for _, follow := range s.followers {
		follow()
	}
}

func (s *Slot) changed() {
	if s.OnChanged != nil {
		s.OnChanged()
	}
}

// Progress is how the work in flight stands.
func (s *Slot) Progress() Progress { return s.progress }

// Follow calls do whenever the Progress changes.
func (s *Slot) Follow(do func()) { s.followers = append(s.followers, do) }

// SetLabel renames the work in flight.
func (s *Slot) SetLabel(label string) { s.advance(func(p *Progress) { p.Label = label }) }

// Busy reports whether work is in flight.
func (s *Slot) Busy() bool { return s.current != nil }

// Cancel asks the work in flight to stop. Its done is still called.
func (s *Slot) Cancel() {
	if s.current != nil {
		s.current.cancel()
	}
}

// Drop cancels the work in flight, and forgets it.
func (s *Slot) Drop() {
	if s.current != nil {
		s.forget()
		s.changed()
	}
}

func (s *Slot) forget() {
	s.Cancel()
	s.current = nil
	s.advance(func(p *Progress) { p.Noticeable = false })
}

// Ended is closed when the latest work has returned.
func (s *Slot) Ended() <-chan struct{} { return s.ended }
