package read

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"tailroom/internal/figure"
	"tailroom/internal/percentile"
	"tailroom/replay/internal/agenda"
	"tailroom/replay/trace"
)

// loggedTurn is a request whose log names its session, and does not say what it waited for.
type loggedTurn struct {
	session uint64
	request int32
}

// settleSessions gives requests the sessions that only the whole log could show, and works out think times
// where the log does not state them. A log in which no session has a second turn is left without sessions.
func (s *session) settleSessions(added []trace.Request, drop map[int]bool) {
	for _, c := range s.spans.calls {
		link := s.builder.LinkOf(&added[c.index])
		link.Session = cmp.Or(link.Session, s.spans.sessions[c.trace])
	}
	var turns []loggedTurn
	mayNameEnds := false
	for _, p := range s.parts {
		before := len(turns)
		for i := p.from; i < p.to; i++ {
			link := s.builder.LinkOf(&added[i])
			if link == nil {
				continue
			}
			if root, ok := s.parents[link.Session]; ok {
				link.Session = root.parent
			}
			if link.Session == 0 {
				added[i].Turn = 0
			} else if !p.statesWaits && !p.madeUp && !drop[i] {
				turns = append(turns, loggedTurn{link.Session, int32(i)})
			}
		}
		mayNameEnds = mayNameEnds || len(turns) > before && p.format.open
	}
	slices.SortFunc(turns, func(a, b loggedTurn) int {
		if a.session != b.session {
			return cmp.Compare(a.session, b.session)
		}
		return cmp.Or(cmp.Compare(added[a.request].Arrival, added[b.request].Arrival), int(a.request-b.request))
	})
	sessions, waiting := 0, 0
	for from, to := 0, 1; from < len(turns); from, to = to, to+1 {
		for to < len(turns) && turns[to].session == turns[from].session {
			to++
		}
		sessions++
		waiting += s.deriveThinkTimes(added, turns[from:to])
	}
	hasEnd := func(turn loggedTurn) bool { return endOf(&added[turn.request]) != trace.None }
	switch {
	case sessions == len(turns) && !slices.ContainsFunc(s.parts, func(p part) bool { return p.statesWaits }):
		for _, turn := range turns {
			added[turn.request].Turn = 0
		}
	case waiting > 0:
		s.warn("think times were worked out for %s from when the answers before them ended, so they wait for "+
			"those answers; --wait-for-answers=false sends them at the recorded times", figure.Plural(waiting, "turn"))
	case mayNameEnds && !slices.ContainsFunc(turns, hasEnd):
		s.warn("the log has sessions but does not say when answers ended, so turns are sent at the recorded times " +
			"without waiting for them; --e2e-column names a column of latencies")
	}
}

// endOf is when a request's answer ended or its client left, or None.
func endOf(r *trace.Request) time.Duration {
	if r.E2E != trace.None {
		return r.Arrival + r.E2E
	}
	return r.Cancel
}

// deriveThinkTimes makes each turn of a session wait for the last that had ended when it arrived, and for any
// others that had ended with nobody waiting for them, so that calls which ran side by side still do.
// It counts the turns that wait.
func (s *session) deriveThinkTimes(added []trace.Request, turns []loggedTurn) (waiting int) {
	if len(turns) == 1 {
		return 0
	}
	var running agenda.Agenda[struct{}] // keyed by position
	var ended []int64                   // positions, in the order of their ends
	var lastEnd time.Duration
	for position, turn := range turns {
		r := &added[turn.request]
		if running.Next() <= r.Arrival {
			ended = ended[:0]
		} else {
			ended = ended[max(len(ended)-1, 0):] // or a burst after a burst would make a wait of every pair
		}
		for running.Next() <= r.Arrival {
			lastEnd = running.Next()
			ended = append(ended, running.Pop().Key)
		}
		if len(ended) > 0 {
			link := s.builder.LinkOf(r)
			link.Think = r.Arrival - lastEnd
			if len(ended) > 1 || ended[0] != int64(position-1) {
				for _, awaited := range slices.Backward(ended) {
					id := uint64(awaited) + 1
					s.builder.LinkOf(&added[turns[awaited].request]).ID = id
					link.After = append(link.After, id)
				}
			}
			waiting++
		}
		if end := endOf(r); end != trace.None {
			running.Push(end, int64(position), struct{}{})
		}
	}
	return waiting
}

// spreadSessions gives random starts to agent sessions, each of which counts its times from its own start.
// Over the median session's length they overlap, and do not send their first prompts in one burst.
func (s *session) spreadSessions(added []trace.Request) {
	var order []uint64
	members := map[uint64][]*trace.Request{}
	for _, p := range s.parts {
		for i := p.from; i < p.to && p.format.name == "agent-session" && p.zero == unknownZero; i++ {
			if link := s.builder.LinkOf(&added[i]); link != nil {
				if members[link.Session] == nil {
					order = append(order, link.Session)
				}
				members[link.Session] = append(members[link.Session], &added[i])
			}
		}
	}
	if len(order) < 2 {
		return
	}
	var lengths []time.Duration
	for _, requests := range members {
		first, last := requests[0].Arrival, requests[0].Arrival
		for _, r := range requests {
			first, last = min(first, r.Arrival), max(last, r.Arrival, endOf(r))
		}
		lengths = append(lengths, last-first)
	}
	span := cmp.Or(s.options.SessionSpread, max(percentile.Median(lengths).Round(time.Second), time.Second))
	rng := rand.New(rand.NewPCG(s.options.Seed, uint64(len(order))))
	for _, session := range order {
		start := time.Duration(rng.Int64N(int64(span))).Truncate(time.Millisecond)
		for _, r := range members[session] {
			r.Shift(start)
		}
	}
	if s.options.SessionSpread == 0 {
		s.assume("the %s do not say when they began, and were started at random over %s, the median session's "+
			"length; --session-spread sets the span", figure.Plural(len(order), "session"), figure.Span(span))
	}
}
