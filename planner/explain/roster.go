package explain

import (
	"iter"
	"time"

	"tailroom/engine"
	"tailroom/planner/internal/occupancy"
	"tailroom/replay/result"
)

// Roster says who was on one replica at any moment of a run. It is safe for concurrent use.
type Roster struct {
	run   *result.Run
	index *occupancy.Index
}

// Presence is where a request stood once a step had been planned. Its times are on the engine's clock.
type Presence struct {
	Request   int32
	State     State         // Queued, Prefilling or Decoding
	Since     time.Duration // when it last joined the queue
	Until     time.Duration // when it left the replica
	Computed  int           // tokens of its prompt that had KV before the step
	Chunk     int           // those granted in the step, which may be none
	Total     int           // the prompt, with the output so far if it is being recomputed
	Recompute bool          // it has been preempted on this replica
}

// NewRoster reads the whole of a run that has causes, for one of its replicas.
func NewRoster(run *result.Run, replica int) *Roster {
	return &Roster{run, occupancy.New(run, uint16(replica))}
}

// At yields the requests that were there in the step that starts at t, earliest first.
func (r *Roster) At(t time.Duration) iter.Seq[Presence] {
	states := [...]State{
		occupancy.Waiting: Queued, occupancy.Preempted: Queued,
		occupancy.Prefilling: Prefilling, occupancy.Streaming: Decoding,
	}
	return func(yield func(Presence) bool) {
		for stay := range r.index.At(t) {
			s := stay.Start()
			s.Advance(t)
			if !yield(Presence{
				Request: stay.Request, State: states[s.Phase], Since: s.Since, Until: stay.To,
				Computed: s.Computed, Chunk: s.Chunk, Total: s.Total, Recompute: s.Recompute,
			}) {
				return
			}
		}
	}
}

// LongestWait is half-way through the replica's part of the worst wait for a first token, if anyone came to it.
func (r *Roster) LongestWait() (at time.Duration, found bool) {
	worst := engine.None
	for _, s := range r.index.Stays {
		if q := &r.run.Requests[s.Request]; q.WaitEnd()-q.Arrival > worst {
			worst, at = q.WaitEnd()-q.Arrival, (s.From+min(s.To, q.WaitEnd()))/2
		}
	}
	return at, worst != engine.None
}
