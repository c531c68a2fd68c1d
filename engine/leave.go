package engine

import (
	"cmp"
	"slices"
	"time"
)

func (r *Replica) watchDeadline(s *seq) {
	r.deadlines.remove(s)
	if at := s.deadline(); at != Forever {
		r.deadlines.push(s, rank{int64(max(at, s.received)), int64(s.ID)})
	}
}

// expire ends the requests whose clients have given up by t.
func (r *Replica) expire(t time.Duration) {
	for r.deadlines.len() > 0 && r.deadline() <= t {
		s, at := r.deadlines.top().seq, r.deadline()
		outcome, reason := s.Abandoned(s.deadline())
		r.cutOff(s, at, outcome, reason)
	}
}

// cutOff ends a request early, at t. One that is running stays in the step in
// flight, and its blocks are released before the next.
func (r *Replica) cutOff(s *seq, t time.Duration, outcome Outcome, reason Reason) {
	switch s.place {
	case arriving:
		s.blame(CauseStep, t)
		s.lane.backlog.add(s, -1)
		// Deadlines mostly pass in order of arrival, so the gap is closed from the front.
		copy(r.arriving[1:], r.arriving[:slices.Index(r.arriving, s)])
		r.arriving = r.arriving[1:]
	case waiting:
		r.dequeue(s, t)
	default:
		if s.steady {
			r.leaveCohort(s)
			r.active = insertInOrder(r.active, s)
		}
		s.blameStep(t)
		r.doomed = append(r.doomed, s)
	}
	if last := s.record.LastToken; last != None && t > last {
		r.gap(s, t-last)
		r.reportGaps()
	}
	r.conclude(s, t, outcome, reason)
	if s.place != running {
		r.recycle(s)
	}
}

// conclude reports a request's outcome.
func (r *Replica) conclude(s *seq, t time.Duration, outcome Outcome, reason Reason) {
	if s.awaitsFirstToken() {
		r.queuedPrompt -= int(s.Prompt)
	}
	r.outstanding--
	r.deadlines.remove(s)
	r.unaged.remove(s)
	s.ended, s.aged, r.settled = true, false, false
	s.record.End, s.record.Outcome, s.record.Reason = t, outcome, reason
	r.opts.Recorder.Done(s.ID, &s.record)
}

// abort takes out the running requests whose clients have left, in the order in which they did.
func (r *Replica) abort() {
	for _, s := range r.doomed {
		if s.place == running {
			r.evict(s, false)
		}
		r.recycle(s)
	}
	r.doomed = r.doomed[:0]
}

// retire takes out the requests that had all their output when the last step ended.
func (r *Replica) retire() {
	for i := 0; i < len(r.active); {
		if s := r.active[i]; s.retiring {
			r.evict(s, false)
			r.recycle(s)
		} else {
			i++
		}
	}
}

// evict takes a request, not of the cohort, out of its slot and releases its blocks.
func (r *Replica) evict(s *seq, mayResume bool) {
	r.vacate(s)
	full := s.done
	if mayResume && r.pipelined && s.decoding {
		full-- // a block is named only once the token that fills it is back
	}
	r.pool.Release(&s.table, full, mayResume)
}

func (r *Replica) vacate(s *seq) {
	r.running, r.active = removeInOrder(r.running, s), removeInOrder(r.active, s)
	s.place, r.settled = nowhere, false
}

func byOrder(a, b *seq) int { return cmp.Compare(a.order, b.order) }

// position is where s is, or would be, in a list in order of admission.
func position(list []*seq, s *seq) int {
	lo, hi := 0, len(list)
	for lo < hi {
		if mid := (lo + hi) / 2; list[mid].order < s.order {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func insertInOrder(list []*seq, s *seq) []*seq { return slices.Insert(list, position(list, s), s) }

func removeInOrder(list []*seq, s *seq) []*seq {
	if i := position(list, s); i < len(list) && list[i] == s {
		return append(list[:i], list[i+1:]...)
	}
	return list
}
