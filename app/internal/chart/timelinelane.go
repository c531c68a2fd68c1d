package chart

import (
	"cmp"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/internal/vllmrelease"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func isNeverServed(run *result.Run, q *result.Request) bool {
	return run.LatencyOf(q, scenario.TTFT) == result.Never
}

// isUnrecorded reports whether a log left out when the request's first token came.
func isUnrecorded(run *result.Run, q *result.Request) bool {
	return run.LatencyOf(q, scenario.TTFT) == result.Absent
}

// isCutOff reports whether a request had tokens and then ended without completing. One in flight has not ended.
func isCutOff(q *result.Request) bool {
	return q.FirstToken != engine.None && q.Outcome != engine.Completed && q.Outcome != engine.Unfinished
}

// chunksShowPrefill reports whether the height of a chunk is the share of its step that counts as prefill. It is not
// in a pipeline, whose chunks show only the first stage, or where chunks are cut to the blocks of a recurrent state.
func chunksShowPrefill(setup *scenario.Setup) bool {
	return setup.Deployment.Stages() == 1 && !setup.CachesStates()
}

type interval struct{ from, to time.Duration }

// laneChunk is one step's work on a prompt, or that of several steps that share a pixel.
type laneChunk struct {
	interval
	share float64 // of the tokens that the prompt would have got alone
}

// laneWork is what the scheduler did to a request. Unlike the causes of its wait, all of it has exact times.
type laneWork struct {
	chunks      []laneChunk
	preemptions []time.Duration
	stalls      []interval // from a preemption until the lost KV was back
}

// workOn reads a request's events. Of the chunks it keeps those in a view, and at most about two for each bin.
func (x *timelineIndex) workOn(id int32, v View, steps *stepCursor) (w laneWork) {
	q, pixel := &x.run.Requests[id], (v.To-v.From)/time.Duration(2*v.Bins)
	computed, total, stalled := int(q.Cached), int(q.Input), false
	events := x.eventsOf(id)
	for i, ref := range events {
		e, replica := x.event(ref), &x.run.Replicas[ref.replica]
		switch e.Kind() {
		case engine.EventPreempt:
			w.preemptions = append(w.preemptions, e.At)
			total = max(total, e.Tokens()+1) // a stream's latest token has no KV yet
			if !stalled {
				w.stalls, stalled = append(w.stalls, interval{e.At, q.End}), true
			}
			continue
		case engine.EventResume:
			computed = e.Tokens()
		case engine.EventChunk:
			alone := max(min(total-computed, x.largestChunk(replica)), e.Tokens(), 1)
			share := float64(e.Tokens()) / float64(alone)
			computed += e.Tokens()
			last := len(w.chunks) - 1
			switch {
			case e.At > v.To, i+1 < len(events) && x.event(events[i+1]).At < v.From:
			case last >= 0 && i+1 < len(events) && x.event(events[i+1]).At-w.chunks[last].from < pixel:
				w.chunks[last].share = max(w.chunks[last].share, share)
				w.chunks[last].to = x.event(events[i+1]).At
			default:
				end := min(steps.endOf(replica.Steps, e.At), q.End)
				w.chunks = append(w.chunks, laneChunk{interval{e.At, end}, share})
			}
		}
		if stalled && computed >= total-1 {
			w.stalls[len(w.stalls)-1].to, stalled = e.At, false
		}
	}
	return w
}

// largestChunk is the most that a prompt with a replica to itself gets in a step, as the engine's tokensAlone has it.
func (x *timelineIndex) largestChunk(replica *result.Replica) int {
	used := &x.run.Setup.Used
	tokens := used.MaxNumBatchedTokens
	if replica.Role == result.RolePrefill {
		tokens = cmp.Or(used.PrefillMaxNumBatchedTokens, tokens)
	}
	if used.LongPrefillTokenThreshold == 0 ||
		used.Engine == engine.VLLM && vllmrelease.Of(used.VLLMVersion) >= vllmrelease.LoneRequestUncapped {
		return tokens
	}
	return min(tokens, used.LongPrefillTokenThreshold)
}

// rankedCauses lists the causes that took any of a request's wait, the largest first.
func rankedCauses(q *result.Request) (causes []engine.Cause) {
	for cause := range engine.NumCauses {
		if q.Parts[cause] > 0 {
			causes = append(causes, cause)
		}
	}
	slices.SortStableFunc(causes, func(a, b engine.Cause) int { return cmp.Compare(q.Parts[b], q.Parts[a]) })
	return causes
}

// The strengths of a lane's colours.
const (
	solid = 0.95
	pale  = 0.3
)

// narrowestWait keeps a wait in sight, however little of the axis it takes.
const narrowestWait = 4

// lane draws one request in a row of a frame.
type lane struct {
	*frame
	run *result.Run
	q   *result.Request
	row box
}

func (l *lane) during(from, to time.Duration) (b box, shows bool) {
	b = box{l.x.within(from.Seconds()), l.x.within(to.Seconds()), l.row.bottom, l.row.top}
	return b, to.Seconds() >= l.x.Min && from.Seconds() <= l.x.Max
}

func (l *lane) draw(work *laneWork) {
	q := l.q
	if stream, shows := l.during(q.WaitEnd(), q.End); shows && q.FirstToken != engine.None {
		l.fill(l.theme.tint(Decode, pale), stream)
	}
	for _, stall := range work.stalls {
		if b, shows := l.during(max(stall.from, q.WaitEnd()), stall.to); shows && stall.to > q.WaitEnd() {
			l.fill(l.theme.tint(CauseColor(engine.CausePreempted), solid), b)
		}
	}
	isNarrow := l.x.place(q.WaitEnd().Seconds())-l.x.place(q.Arrival.Seconds()) < narrowestWait*l.u
	l.drawWait(isNarrow)
	for _, c := range work.chunks {
		if b, shows := l.during(c.from, c.to); shows && (!isNarrow || c.from > q.WaitEnd()) {
			l.drawChunk(b, c.share)
		}
	}
	for _, at := range work.preemptions {
		l.markAt(at, Triangle, Ink)
	}
	switch {
	case isNeverServed(l.run, q):
		l.markAt(q.End, Cross, Missed)
	case isCutOff(q):
		l.markAt(q.End, Ring, Ink)
	}
}

// drawWait stripes the whole length of the wait, since a run keeps how long each cause applied and not when.
// The time of its own prefill is left to the chunks, where there is room to draw them and they can show it.
func (l *lane) drawWait(isNarrow bool) {
	b, shows := l.during(l.q.Arrival, l.q.WaitEnd())
	if !shows || l.q.WaitEnd() == l.q.Arrival {
		return
	}
	causes := rankedCauses(l.q)
	if isNarrow {
		b.right = min(b.left+narrowestWait*l.u, l.area.right)
		b.left = b.right - narrowestWait*l.u
	} else if len(causes) > 1 && chunksShowPrefill(l.run.Setup) {
		causes = slices.DeleteFunc(causes, func(c engine.Cause) bool { return c == engine.CausePrefill })
	}
	if len(causes) == 0 {
		strength := solid
		if isUnrecorded(l.run, l.q) {
			strength = pale
		}
		l.fill(l.theme.tint(Muted, strength), b)
		return
	}
	var total time.Duration
	for _, cause := range causes {
		total += l.q.Parts[cause]
	}
	// Each stripe is painted down to the lane's foot, so the largest keeps whatever is too thin to show.
	for i, cause := range causes {
		height := l.row.height() * float64(l.q.Parts[cause]) / float64(total)
		if i == 0 || height >= l.hairline()/2 {
			l.fill(l.theme.tint(CauseColor(cause), solid), b)
		}
		b.top -= height
	}
}

func (l *lane) drawChunk(b box, share float64) {
	b.top = b.bottom + share*b.height()
	l.fill(l.theme.tint(Prefill, solid), b)
	if b.width() > narrowestWait*l.u && b.left > l.area.left { // wide neighbours are told apart
		b.right = b.left + l.hairline()
		l.fill(l.theme.Background, b)
	}
}

func (l *lane) markAt(at time.Duration, shape Shape, c Color) {
	if b, shows := l.during(at, at); shows {
		l.mark(shape, l.theme.Of(c), b.left, (b.top+b.bottom)/2, min(max(b.height()/l.u/2, 2.5), 4))
	}
}
