package vllmlog

import (
	"time"

	"tailroom/engine"
	"tailroom/internal/vllmplugin"
	"tailroom/replay/result"
)

// history is a log followed step by step, into the records that a replay would have left.
type history struct {
	log      *vllmplugin.Log
	engine   engine.Name // whose rules the log's release follows
	window   int         // the model's, for a step's totals
	requests []request   // as the log numbers them
	byID     []*request  // those that are in the run
	steps    []engine.Step
	events   []engine.Event

	received   int // how many requests the scheduler has seen
	queue      queue
	prefilling map[*request]bool // running, and not yet streaming
}

// request is one of the log's, with its state as the scheduler had it.
type request struct {
	*vllmplugin.Request
	id     int32 // in the run, or -1
	record engine.Record
	gaps   []time.Duration

	computed  int32         // tokens with KV
	sampled   int32         // tokens made for it, of which the last may have come after it had ended
	decoding  bool          // it has had a token since it was last admitted
	granted   int32         // tokens in the step being followed
	drafts    int32         // of them
	redoUntil int32         // tokens below this were computed before a preemption
	accounted time.Duration // record.Parts cover the time up to here
	lane      *lane         // while it waits for its first admission
	ended     bool
}

func (r *request) numTokens() int32 { return r.Prompt + r.sampled }

// follow goes through a log. members lists the log's requests that are in the run, by
// their ids there, with -1 for one that never reached the scheduler. Steps that served
// none of them are left out.
func follow(log *vllmplugin.Log, members []int, window int) *history {
	h := &history{
		log: log, engine: nameOf(&log.Engine), window: window,
		requests: make([]request, len(log.Requests)), byID: make([]*request, len(members)),
		queue: queue{}, prefilling: map[*request]bool{},
	}
	endsBefore := map[int][]*request{}
	for i := range log.Requests {
		r := &h.requests[i]
		*r = request{Request: &log.Requests[i], id: -1, record: engine.NewRecord(), accounted: log.Requests[i].Arrival}
		if r.Status != "" {
			endsBefore[r.StepsEnded] = append(endsBefore[r.StepsEnded], r)
		}
	}
	for id, i := range members {
		if i >= 0 {
			h.requests[i].id, h.byID[id] = int32(id), &h.requests[i]
		}
	}
	var now time.Duration
	for i := range log.Steps {
		for _, r := range endsBefore[i] {
			h.end(r, r.End)
		}
		h.receive(&log.Steps[i], now)
		h.step(&log.Steps[i])
		now = log.Steps[i].End
	}
	for i := range h.requests {
		switch r := &h.requests[i]; {
		case r.ended:
		case r.Status == "":
			h.end(r, now)
		default:
			h.end(r, r.End)
		}
	}
	return h
}

// receive queues the requests that the scheduler had when it planned a step. Until then one
// was in the front end if the engine stood idle, and otherwise it missed the step in flight.
func (h *history) receive(s *vllmplugin.Step, lastEnd time.Duration) {
	for ; h.received < len(h.requests) && h.requests[h.received].Queued <= s.Planned; h.received++ {
		r := &h.requests[h.received]
		if r.ended {
			continue
		}
		r.blame(engine.CauseStep, min(lastEnd, s.Start))
		r.blame(engine.CauseOverhead, s.Start)
		h.queue.enter(r, h.laneOf(r))
	}
}

func (h *history) step(s *vllmplugin.Step) {
	step := engine.Step{
		Start: s.Start, Duration: s.End - s.Start,
		Running: s.Running, Waiting: s.Waiting, FreeBlocks: s.FreeBlocks, Preemptions: int32(len(s.Preempted)),
	}
	inRun := false
	for _, number := range s.Preempted {
		r := &h.requests[number]
		inRun = inRun || r.id >= 0
		h.preempt(r, s.Start)
	}
	var totals engine.Totals
	for i, number := range s.Requests {
		r := &h.requests[number]
		inRun = inRun || r.id >= 0
		h.grant(r, s, i)
		if r.decoding {
			step.Decodes++
		} else {
			h.countChunk(r, s.Start)
		}
		if r.drafts > 0 {
			totals.AddVerify(int(r.computed), int(r.drafts), h.window)
		} else {
			totals.Add(int(r.computed), int(r.granted), h.window)
		}
	}
	step.SetTotals(&totals)
	step.Blocked = h.blameQueue(s, int(step.Tokens()))
	h.blamePrefills(s)
	for i, number := range s.Requests {
		emitted := int32(1)
		if len(s.Emitted) > 0 {
			emitted = s.Emitted[i]
		}
		step.AcceptedDrafts += max(0, emitted-1)
		h.advance(&h.requests[number], emitted, s.End)
	}
	if inRun {
		h.steps = append(h.steps, step)
	}
}

// grant gives a request its entry in a step.
func (h *history) grant(r *request, s *vllmplugin.Step, entry int) {
	r.granted = s.Tokens[entry]
	computed := s.Context[entry] - r.granted
	if len(s.Drafts) > 0 {
		r.drafts = s.Drafts[entry]
		if r.decoding {
			computed = r.computed // an async scheduler still counts the drafts that the last step rejected
		}
	}
	if r.computed == 0 {
		h.admit(r, computed, s.Start)
	}
	r.computed = computed
}

func (h *history) note(at time.Duration, r *request, kind engine.EventKind, tokens int32) {
	if r.id >= 0 && !r.ended {
		h.events = append(h.events, engine.NewEvent(at, r.id, kind, int(tokens)))
	}
}

func (h *history) admit(r *request, cached int32, at time.Duration) {
	switch {
	case r.ended:
		return
	case r.record.Scheduled == engine.None:
		h.queue.leave(r, at)
		r.record.Scheduled, r.record.Cached = at, cached
	default:
		r.blame(engine.CausePreempted, at)
		h.note(at, r, engine.EventResume, cached)
	}
	h.prefilling[r] = true
}

func (h *history) preempt(r *request, at time.Duration) {
	h.note(at, r, engine.EventPreempt, r.computed)
	delete(h.prefilling, r)
	if !r.ended { // an async scheduler may preempt one whose last token is out
		r.record.Preemptions++
	}
	r.redoUntil = max(r.redoUntil, r.computed)
	r.computed, r.decoding = 0, false
}

func (h *history) countChunk(r *request, at time.Duration) {
	if r.ended {
		return
	}
	tokens := r.granted - r.drafts
	h.note(at, r, engine.EventChunk, tokens)
	r.record.Recomputed += min(tokens, max(0, r.redoUntil-r.computed))
	if r.record.FirstToken == engine.None {
		r.record.Chunks++
	}
}

// advance applies a grant. One that reaches the last token known emits the next, and the drafts that were accepted.
func (h *history) advance(r *request, emitted int32, end time.Duration) {
	r.computed += r.granted - r.drafts
	r.granted = 0
	if r.computed < r.numTokens() {
		return
	}
	r.computed += max(0, emitted-1)
	r.sampled += emitted
	r.decoding = true
	delete(h.prefilling, r)
	switch {
	case r.ended || emitted == 0:
		return
	case r.record.FirstToken == engine.None:
		r.record.FirstToken = end
	default:
		r.gap(end) // tokens that come together make one gap
	}
	r.record.LastToken = end
	r.record.Generated += emitted
}

func (r *request) gap(until time.Duration) {
	gap := until - r.record.LastToken
	r.gaps = append(r.gaps, gap)
	r.record.MaxGap = max(r.record.MaxGap, gap)
}

func (h *history) end(r *request, at time.Duration) {
	record := &r.record
	record.End = max(at, r.accounted, record.LastToken)
	switch r.Status {
	case "":
	case "FINISHED_ABORTED":
		record.Outcome = engine.Cancelled
	case "FINISHED_IGNORED":
		record.Outcome, record.Reason = engine.Rejected, engine.PromptTooLong
	case "FINISHED_ERROR":
		record.Outcome, record.Reason = engine.Failed, engine.ServerError
	default:
		record.Outcome = engine.Completed
	}
	switch {
	case record.FirstToken != engine.None && record.Outcome == engine.Completed:
		record.End = record.LastToken
	case record.FirstToken != engine.None && record.End > record.LastToken:
		r.gap(record.End) // a stream that is cut off adds its open gap
	case r.lane != nil:
		h.queue.leave(r, record.End)
	case h.prefilling[r]:
		r.blame(engine.CausePrefill, record.End)
	case record.Preemptions > 0:
		r.blame(engine.CausePreempted, record.End)
	default:
		r.blame(engine.CauseStep, record.End)
	}
	delete(h.prefilling, r)
	r.ended = true
}

// replica is the engine's side of the run, on a clock that is shift ahead of the log's.
func (h *history) replica(shift time.Duration) result.Replica {
	replica := result.Replica{
		Role: result.RoleBoth, Blocks: h.log.Engine.Blocks - 1, Down: engine.Forever, Steps: &result.StepLog{},
	}
	for _, step := range h.steps {
		step.Start += shift
		replica.Steps.Append(&step)
	}
	for _, event := range h.events {
		event.At += shift
		replica.Events = append(replica.Events, event)
	}
	return replica
}
