// Package occupancy says who was waiting, prefilling, streaming or preempted on a replica at any moment of a
// finished run. All its times are on the engine's clock.
//
// It imports neither engine nor result, as nothing under internal may, so its callers describe a run to it.
package occupancy

import (
	"sort"
	"time"
)

// Run is a view of a result.Run that copies none of its tables.
type Run struct {
	Requests  Table[Request]  // by id, which is in order of arrival
	Transfers Table[Transfer] // in order of End
	Replicas  []Replica
}

// Table reads the rows of a slice of another type.
type Table[T any] struct {
	Len int
	Row func(i int) T
}

// search finds the first row that passes a test which all later rows pass too.
func (t Table[T]) search(passes func(T) bool) int {
	return sort.Search(t.Len, func(i int) bool { return passes(t.Row(i)) })
}

// Request is the part of a result.Request that says where it was.
type Request struct {
	Arrival, End   time.Duration
	Scheduled      time.Duration // negative if it never was
	InTransit      time.Duration // spent between replicas
	Prompt, Cached int32
	Replica        uint16 // where it ended
	Rejected       bool
}

// Transfer has the fields of result.Transfer, and converts from it.
type Transfer struct {
	Queued, Start, End time.Duration
	Bytes              int64
	Request            int32
	From, To           uint16
}

// Replica is when an engine served, and its events in order of time.
type Replica struct {
	Up, Down time.Duration
	HandsOff bool // it only prefills
	Events   Table[Event]
}

// Event is an engine.Event, unpacked.
type Event struct {
	At              time.Duration
	Request, Tokens int32
	Kind            Kind
}

// Kind has the stored values of engine.EventKind.
type Kind uint8

// The kinds of event.
const (
	Chunk Kind = iota
	Preempt
	Resume
)
