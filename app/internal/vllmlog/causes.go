package vllmlog

import (
	"math"
	"time"

	"tailroom/engine"
	"tailroom/internal/vllmplugin"
)

// vLLM does not say why a request waits, so the causes are read from each step's
// counts, by the rules with which package engine accounts for a replay's waits.

// queue holds the requests that wait for their first admission, in lanes of
// those that wait for the same cause. A step thus costs nothing for each request.
type queue map[laneKey]*lane

type laneKey struct {
	long     bool  // under the bound on long prefills
	priority int32 // under the priority order
}

type lane struct {
	laneKey
	requests int
	clock    [engine.NumCauses]time.Duration // how long it has waited for each cause
	cause    engine.Cause                    // the latest
}

func (h *history) laneOf(r *request) laneKey {
	key := laneKey{long: h.isBounded(r)}
	if h.log.Engine.SchedulingPolicy == string(engine.Priority) {
		key.priority = r.Priority
	}
	return key
}

func (h *history) isBounded(r *request) bool {
	policy := &h.log.Engine.Policy
	return policy.MaxLongPrefills > 0 && int(r.Prompt) >= policy.LongPromptTokens
}

func (q queue) enter(r *request, key laneKey) {
	if q[key] == nil {
		q[key] = &lane{laneKey: key}
	}
	r.lane = q[key]
	r.lane.requests++
	r.credit(-1)
}

// leave gives a request the causes of its lane since it entered, up to a moment.
func (q queue) leave(r *request, at time.Duration) {
	l := r.lane
	if l == nil {
		r.blame(engine.CauseStep, at)
		return
	}
	r.credit(+1)
	r.blame(l.cause, at)
	r.lane = nil
	if l.requests--; l.requests == 0 {
		delete(q, l.laneKey)
	}
}

func (r *request) credit(sign time.Duration) {
	for cause, waited := range r.lane.clock {
		r.record.Parts[cause] += sign * waited
		r.accounted += sign * waited
	}
}

// blame gives the time not yet accounted for, up to a moment, to one cause.
func (r *request) blame(cause engine.Cause, until time.Duration) {
	if r.record.FirstToken == engine.None && until > r.accounted {
		r.record.Parts[cause] += until - r.accounted
		r.accounted = until
	}
}

// blameQueue accounts for a step in the lanes, and returns what held the head of the queue.
func (h *history) blameQueue(s *vllmplugin.Step, tokens int) engine.Cause {
	if s.Waiting == 0 {
		return engine.CausePrefill
	}
	e, preempted := &h.log.Engine, len(s.Preempted) > 0
	blocked := engine.CauseKV
	switch {
	case preempted:
	case int(s.Running) >= e.MaxNumSeqs:
		blocked = engine.CauseSlot
	case tokens >= e.Budget || !e.ChunkedPrefill && h.poolHasRoom(s):
		blocked = engine.CauseBudget
	}

	longPrefills, served := 0, int32(math.MaxInt32) // the best priority that is being served
	for r := range h.prefilling {
		if h.isBounded(r) {
			longPrefills++
		}
		if r.record.Scheduled == s.Start {
			served = min(served, h.laneOf(r).priority)
		}
	}
	held := func(l *lane) bool { return l.long && longPrefills >= e.Policy.MaxLongPrefills && !preempted }
	numHeld := 0
	for _, l := range h.queue {
		if held(l) {
			numHeld += l.requests
		} else {
			served = min(served, l.priority)
		}
	}
	for _, l := range h.queue {
		l.cause = blocked
		if held(l) || l.priority > served && !preempted {
			l.cause = engine.CausePolicy
		}
		l.clock[l.cause] += s.End - s.Start
	}
	if numHeld == int(s.Waiting) {
		return engine.CausePolicy
	}
	return blocked
}

// poolHasRoom reports whether the longest possible prompt would have found its blocks.
func (h *history) poolHasRoom(s *vllmplugin.Step) bool {
	return int(s.FreeBlocks)*h.log.Engine.BlockSize >= h.log.Engine.MaxModelLen
}

// blamePrefills accounts for a step in the running prompts. A grant below what
// one would get with the engine to itself is prefill only in that proportion.
func (h *history) blamePrefills(s *vllmplugin.Step) {
	e := &h.log.Engine
	for r := range h.prefilling {
		alone := min(int(r.numTokens()-r.computed), e.Budget)
		if e.ChunkCap > 0 && h.engine == engine.VLLM010 {
			alone = min(alone, e.ChunkCap)
		}
		shortBy := engine.CauseBudget
		switch {
		case r.computed < r.redoUntil:
			r.blame(engine.CausePreempted, s.End)
			continue
		case r.granted == 0 && len(s.Preempted) > 0:
			shortBy = engine.CauseKV
		case e.ChunkCap > 0 && int(r.granted) == e.ChunkCap:
			shortBy = engine.CausePolicy
		}
		share := min(1, float64(r.granted)/float64(max(1, alone)))
		r.blame(engine.CausePrefill, r.accounted+time.Duration(share*float64(s.End-r.accounted)))
		r.blame(shortBy, s.End)
	}
}
