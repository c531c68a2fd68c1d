package engine

import "time"

// EventKind says what an Event records.
type EventKind uint8

// The kinds of event. Their values are stored.
const (
	EventChunk   EventKind = iota // Tokens of prefill were granted
	EventPreempt                  // the KV of Tokens was given up
	EventResume                   // admitted again, or after a hand-off, with KV for Tokens in place
)

// Event is something that the step starting at At did to one request.
type Event struct {
	At      time.Duration
	Request int32
	Packed  uint32 // the kind above the tokens
}

const eventTokenBits = 28

// NewEvent returns an event. Its tokens must be below 2^28.
func NewEvent(at time.Duration, request int32, kind EventKind, tokens int) Event {
	return Event{At: at, Request: request, Packed: uint32(kind)<<eventTokenBits | uint32(tokens)}
}

// Kind says what happened.
func (e Event) Kind() EventKind { return EventKind(e.Packed >> eventTokenBits) }

// Tokens is the amount that the kind speaks of.
func (e Event) Tokens() int { return int(e.Packed & (1<<eventTokenBits - 1)) }

// Recorder is told what a replica does. It must not keep the pointers or
// slices it is given, nor call back into the replica.
type Recorder interface {
	Step(*Step)

	// Stretch reports back-to-back decode-only steps. They differ from first only
	// in their durations and free blocks, and each adds Decodes to the context.
	Stretch(first *Step, durations []time.Duration, freeBlocks []int32)

	// Gaps reports that each of several streams of a class saw these gaps between tokens.
	Gaps(class uint16, streams int, gaps []time.Duration)

	Event(Event)

	// Done reports a request's outcome, exactly once. A request that was handed
	// off, or that has not ended when the replica stops, is reported Unfinished.
	Done(request int32, record *Record)
}
