// Package occupancy says who was waiting, prefilling, streaming or preempted on a replica at any moment of a
// finished run. All its times are on the engine's clock.
package occupancy

import (
	"time"

	"tailroom/engine"
)

// Stay is the time that a request spent on one replica.
type Stay struct {
	Request  int32
	Replica  uint16
	From, To time.Duration
	Released time.Duration // when its KV was freed, which after a hand-off is later than To
	Events   []engine.Event

	scheduled      time.Duration
	prompt, cached int32
}

// Phase is what a request is doing in a step.
type Phase uint8

// The phases. The last two hold a slot.
const (
	Waiting Phase = iota
	Preempted
	Prefilling
	Streaming
)

// State is where a request stood once a step had been planned. Events do not say how far a stream has come,
// so its counts stay as they were when its prompt was done.
type State struct {
	Phase     Phase
	Since     time.Duration // when it last joined the queue
	Computed  int           // tokens that had KV before the step
	Chunk     int           // tokens granted in it, which may be none
	Total     int           // the prompt, with the output so far if it is being recomputed
	Lost      int           // tokens whose KV the latest preemption took
	Recompute bool          // it has been preempted on this replica

	stay *Stay
	next int // the first of the stay's events that has not been applied
}

// Start is the state in which the stay begins.
func (s *Stay) Start() State {
	return State{Since: s.From, Computed: int(s.cached), Total: int(s.prompt), stay: s}
}

// Advance moves on to a later step, which starts at t.
func (s *State) Advance(t time.Duration) {
	s.Computed += s.Chunk
	s.Chunk = 0
	if at := s.stay.scheduled; s.Phase == Waiting && s.stay.From <= at && at <= t {
		s.Phase = Prefilling // a first admission has no event of its own
	}
	for events := s.stay.Events; s.next < len(events) && events[s.next].At <= t; s.next++ {
		s.Phase = Prefilling
		switch e := &events[s.next]; {
		case e.Kind() == engine.EventPreempt:
			s.Phase, s.Since = Preempted, e.At
			s.Lost = e.Tokens()
			s.Total = max(s.Total, s.Lost+1) // a stream's latest token has no KV yet
			s.Recompute = true
		case e.Kind() == engine.EventResume:
			s.Computed = e.Tokens()
		case e.At == t:
			s.Chunk = e.Tokens()
		default:
			s.Computed += e.Tokens()
		}
	}
	if s.Phase == Prefilling && s.Computed >= s.Total {
		s.Phase = Streaming
	}
}

// SlotTime is how long the request held a slot between two times.
func (s *Stay) SlotTime(from, to time.Duration) (held time.Duration) {
	to = min(to, s.To)
	state := s.Start()
	for at := max(from, s.From, s.scheduled); at < to; {
		state.Advance(at)
		next := to
		if state.next < len(s.Events) {
			next = min(to, s.Events[state.next].At)
		}
		if state.Phase >= Prefilling {
			held += next - at
		}
		at = next
	}
	return held
}
