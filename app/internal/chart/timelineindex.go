package chart

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/replay/result"
)

// lifetime is when and where a request was there. It is small, so that a million are scanned in a few milliseconds.
type lifetime struct {
	arrival, waitEnd, end time.Duration
	id                    int32
	replica, prefilledOn  uint16
}

// noReplica is where a turn was that was never sent.
const noReplica = math.MaxUint16

func (l *lifetime) isIn(v View) bool {
	onReplica := v.Replica == 0 || int(l.replica) == v.Replica-1 || int(l.prefilledOn) == v.Replica-1
	return l.end >= v.From && l.arrival <= v.To && onReplica
}

// eventRef is a place in the events of a replica.
type eventRef struct{ replica, index int32 }

// timelineIndex finds the longest waits of any view, and the events of any request.
type timelineIndex struct {
	run              *result.Run
	served, unserved []lifetime // the longest wait first
	prefilledOn      map[int32]uint16

	events     []eventRef // by request, and then in order of time
	firstEvent []int32    // by id, with one more for the end

	// What the legend has to explain.
	hasCause                              [engine.NumCauses]bool
	hasPreemptions, hasCutOffs, hasBlanks bool
	hasBareWaits                          bool // whose causes are not known, or not yet
}

func newTimelineIndex(run *result.Run) *timelineIndex {
	x := &timelineIndex{run: run, prefilledOn: make(map[int32]uint16, len(run.Transfers))}
	for _, t := range run.Transfers {
		x.prefilledOn[t.Request] = t.From
	}
	x.served = make([]lifetime, 0, len(run.Requests))
	for id := range run.Requests {
		q := &run.Requests[id]
		if isNeverServed(run, q) {
			x.unserved = append(x.unserved, x.lifetimeOf(id))
		} else {
			x.served = append(x.served, x.lifetimeOf(id))
		}
		for cause, part := range q.Parts {
			x.hasCause[cause] = x.hasCause[cause] || part > 0
		}
		x.hasPreemptions = x.hasPreemptions || q.Preemptions > 0
		x.hasCutOffs = x.hasCutOffs || isCutOff(q)
		x.hasBlanks = x.hasBlanks || isUnrecorded(run, q)
		x.hasBareWaits = x.hasBareWaits || q.WaitEnd() > q.Arrival && q.Parts == [engine.NumCauses]time.Duration{}
	}
	longestFirst := func(a, b lifetime) int {
		if waitA, waitB := a.waitEnd-a.arrival, b.waitEnd-b.arrival; waitA != waitB {
			return cmp.Compare(waitB, waitA)
		}
		return cmp.Compare(a.id, b.id)
	}
	slices.SortFunc(x.served, longestFirst)
	slices.SortFunc(x.unserved, longestFirst)
	x.groupEvents()
	return x
}

func (x *timelineIndex) lifetimeOf(id int) lifetime {
	q := &x.run.Requests[id]
	if q.Reason == engine.NeverSent {
		return lifetime{q.Arrival, q.End, q.End, int32(id), noReplica, noReplica}
	}
	prefilledOn, handedOff := x.prefilledOn[int32(id)]
	if !handedOff {
		prefilledOn = q.Replica
	}
	return lifetime{q.Arrival, q.WaitEnd(), q.End, int32(id), q.Replica, prefilledOn}
}

// groupEvents is a counting sort of every replica's events by request.
func (x *timelineIndex) groupEvents() {
	x.firstEvent = make([]int32, len(x.run.Requests)+1)
	for i := range x.run.Replicas {
		for _, e := range x.run.Replicas[i].Events {
			x.firstEvent[e.Request+1]++
		}
	}
	for id := range x.run.Requests {
		x.firstEvent[id+1] += x.firstEvent[id]
	}
	x.events = make([]eventRef, x.firstEvent[len(x.run.Requests)])
	next := slices.Clone(x.firstEvent)
	for replica := range x.run.Replicas {
		for i, e := range x.run.Replicas[replica].Events {
			x.events[next[e.Request]] = eventRef{int32(replica), int32(i)}
			next[e.Request]++
		}
	}
	earlier := func(a, b eventRef) int { return cmp.Compare(x.event(a).At, x.event(b).At) }
	for id := range x.run.Requests {
		if own := x.eventsOf(int32(id)); len(own) > 1 && own[0].replica != own[len(own)-1].replica {
			slices.SortStableFunc(own, earlier)
		}
	}
}

func (x *timelineIndex) eventsOf(id int32) []eventRef {
	return x.events[x.firstEvent[id]:x.firstEvent[id+1]]
}

func (x *timelineIndex) event(ref eventRef) engine.Event {
	return x.run.Replicas[ref.replica].Events[ref.index]
}

// stepCursor finds when steps end. It decodes a run of them at a time, since a prompt's chunks are near one another.
type stepCursor struct {
	log          *result.StepLog
	starts, ends []time.Duration
}

// endOf is the end of the step that starts at a moment.
func (c *stepCursor) endOf(log *result.StepLog, start time.Duration) time.Duration {
	const ahead = 256
	if n := len(c.starts); c.log != log || n == 0 || start < c.starts[0] || start > c.starts[n-1] {
		c.log, c.starts, c.ends = log, c.starts[:0], c.ends[:0]
		for _, s := range log.Between(start, engine.Forever) {
			c.starts, c.ends = append(c.starts, s.Start), append(c.ends, s.End())
			if len(c.starts) == ahead {
				break
			}
		}
	}
	if i, found := slices.BinarySearch(c.starts, start); found {
		return c.ends[i]
	}
	return start
}
