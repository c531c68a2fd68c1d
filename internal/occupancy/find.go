package occupancy

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// lostReplica is the only one that a run can lose.
const lostReplica = 0

// Stays follows one request through the replicas that it was on, in order.
func (r *Run) Stays(id int, q Request) []Stay {
	var stays []Stay
	last := []Stay{wholeLife(id, &q)}
	r.split(last, func(s Stay) { stays = append(stays, s) })
	stays = append(stays, last...)
	for i := range stays {
		r.addEvents(stays[i : i+1])
	}
	return stays
}

// Holders lists the stays on a replica of all who may have held a slot or KV between two times.
func (r *Run) Holders(replica uint16, from, to time.Duration) []Stay {
	var stays []Stay
	for id := range r.Requests.search(func(q Request) bool { return q.Arrival >= to }) {
		q := r.Requests.Row(id)
		if q.End > from && q.Scheduled >= 0 && q.Scheduled < to && r.mayVisit(&q, replica) {
			stays = append(stays, wholeLife(id, &q))
		}
	}
	return r.staysOn(replica, stays)
}

// anyMoved is false for a run in which every request stayed on one replica.
func (r *Run) anyMoved() bool {
	return r.Transfers.Len > 0 || r.Replicas[lostReplica].Down != math.MaxInt64
}

// mayVisit is false for a request that cannot have been on a replica.
func (r *Run) mayVisit(q *Request, replica uint16) bool {
	here := &r.Replicas[replica]
	return q.Replica == replica || r.anyMoved() && (here.HandsOff || q.End >= here.Down)
}

// wholeLife is a request's stay if it never moved. It leaves out the time in transit, which split gives
// back for each hand-off that arrived, so a request whose client left during one ends where that began.
func wholeLife(id int, q *Request) Stay {
	return Stay{
		Request: int32(id), Replica: q.Replica, From: q.Arrival, To: q.End - q.InTransit, Released: q.End,
		scheduled: q.Scheduled, prompt: q.Prompt, cached: q.Cached,
	}
}

// staysOn cuts whole lives, in order of id, down to their stays on one replica.
func (r *Run) staysOn(replica uint16, lives []Stay) []Stay {
	if len(lives) == 0 || !r.anyMoved() {
		r.addEvents(lives)
		return lives
	}
	var earlier []Stay
	r.split(lives, func(s Stay) {
		if s.Replica == replica {
			earlier = append(earlier, s)
		}
	})
	stays := append(slices.DeleteFunc(lives, func(s Stay) bool { return s.Replica != replica }), earlier...)
	slices.SortFunc(stays, func(a, b Stay) int { return cmp.Compare(a.Request, b.Request) })
	r.addEvents(stays)
	return stays
}

// split makes each whole life its request's last stay, and reports the earlier ones. A run does not keep who
// only queued on a replica that was lost, so such a request counts as having queued where it was sent next.
func (r *Run) split(lives []Stay, earlier func(Stay)) {
	leave := func(s *Stay, replica uint16, at, released time.Duration) {
		left := *s
		left.Replica, left.To, left.Released = replica, at, released
		earlier(left)
		s.From = released
	}
	down := r.Replicas[lostReplica].Down
	leaveLost := func(s *Stay) {
		if s != nil && s.Replica != lostReplica && down <= s.Released {
			leave(s, lostReplica, down, down)
		}
	}
	find := finder(lives)
	from, to := extent(lives)
	for i := r.Transfers.search(func(t Transfer) bool { return t.End >= from }); i < r.Transfers.Len; i++ {
		t := r.Transfers.Row(i)
		if t.End > to {
			break
		}
		if s := find(t.Request, t.Queued); s != nil {
			s.To += t.End - t.Queued
			leave(s, t.From, t.Queued, t.End)
			if t.To == lostReplica {
				leaveLost(s)
			}
		}
	}
	if down <= to {
		r.EachEvent(lostReplica, from, down, func(e Event) { leaveLost(find(e.Request, e.At)) })
	}
}

// addEvents gives their events to some stays on one replica, which are in order of id.
func (r *Run) addEvents(stays []Stay) {
	if len(stays) == 0 {
		return
	}
	room := make([]Event, len(stays)) // most have one event, so this saves an allocation for each
	for i := range stays {
		stays[i].Events = room[i : i : i+1]
	}
	find := finder(stays)
	from, to := extent(stays)
	r.EachEvent(stays[0].Replica, from, to, func(e Event) {
		if s := find(e.Request, e.At); s != nil {
			s.Events = append(s.Events, e)
		}
	})
}

// EachEvent visits the events of the steps that start from from and before to.
func (r *Run) EachEvent(replica uint16, from, to time.Duration, visit func(Event)) {
	events := r.Replicas[replica].Events
	end := events.search(func(e Event) bool { return e.At >= to })
	for i := events.search(func(e Event) bool { return e.At >= from }); i < end; i++ {
		visit(events.Row(i))
	}
}

// extent is the time that some stays cover together.
func extent(stays []Stay) (from, to time.Duration) {
	from = math.MaxInt64
	for i := range stays {
		from, to = min(from, stays[i].From), max(to, stays[i].Released)
	}
	return from, to
}

// finder returns a function that gives the stay which a request was in at a time, or nil. The stays are in order of id.
func finder(stays []Stay) func(request int32, at time.Duration) *Stay {
	lowest := stays[0].Request
	first := make([]int32, stays[len(stays)-1].Request-lowest+1)
	for i := len(stays) - 1; i >= 0; i-- {
		first[stays[i].Request-lowest] = int32(i)
	}
	return func(request int32, at time.Duration) *Stay {
		if request < lowest || int(request-lowest) >= len(first) {
			return nil
		}
		for i := int(first[request-lowest]); i < len(stays) && stays[i].Request == request; i++ {
			if s := &stays[i]; s.From <= at && at < s.Released {
				return s
			}
		}
		return nil
	}
}
