package excerpt

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"tailroom/engine"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// stream is a time in which a request took part in every step that decoded. Its times are on the engine's clock.
type stream struct {
	from, to time.Duration // it had a token at from, and none after to
	next     time.Duration // when the gap after its last token ended, or None
	class    uint16
}

// gaps rebuilds the gaps between the tokens of the excerpt's requests, which a run keeps only for all its requests
// together. That is exact as long as each step that decodes serves every stream. Where some were passed over, or the
// result disagrees with what the requests recorded, it gives none.
func (e *Excerpt) gaps(ctx context.Context) (gaps []result.Histogram, known bool) {
	run, none := e.Whole, make([]result.Histogram, len(e.Whole.Classes))
	switch {
	case len(e.Run.Requests) == len(run.Requests):
		return run.Gaps, true
	case !slices.ContainsFunc(e.Run.Requests, func(q result.Request) bool { return hasToken(&q) }):
		return none, true
	case !run.HasCauses() || run.Setup.Deployment.Stages() > 1 || run.Setup.Used.StreamInterval > 1:
		return none, false
	}
	// With drafts a request's tokens do not say how many steps served it. Each step's count of decodes is checked
	// instead, which takes the streams of other requests too. Their gaps go to one more class.
	drafts := run.Setup.Used.NumSpeculativeTokens > 0
	gaps = make([]result.Histogram, len(run.Classes)+1)
	for replica, streams := range e.streams(drafts) {
		if passedOver := countGaps(ctx, run.Replicas[replica].Steps, streams, gaps); passedOver {
			return none, false
		}
	}
	gaps = gaps[:len(run.Classes)]
	rebuilt := (&result.Run{Gaps: gaps}).Distribution(scenario.ITL, result.Everyone)
	count, longest := e.recordedGaps()
	if rebuilt.At(100) != longest || !drafts && rebuilt.Count() != count {
		return none, false
	}
	return gaps, true
}

// recordedGaps is how many gaps the requests had if their tokens came one at a time, and the longest.
func (e *Excerpt) recordedGaps() (count int64, longest result.Latency) {
	longest = result.Absent
	for i := range e.Run.Requests {
		if q := &e.Run.Requests[i]; hasToken(q) {
			count += int64(q.Generated - 1)
			if q.End > q.LastToken {
				count++ // the gap that it was cut off in
			}
			longest = max(longest, result.Latency(q.MaxGap))
		}
	}
	return count, longest
}

// streams lists those of the excerpt's requests by replica, and perhaps those of the others that ran beside them.
func (e *Excerpt) streams(withOthers bool) [][]stream {
	run, until := e.Whole, e.To
	for i := range e.Run.Requests {
		until = max(until, e.Run.Requests[i].End)
	}
	first, end := e.First, e.First+len(e.Run.Requests)
	if withOthers {
		first = slices.IndexFunc(run.Requests, func(q result.Request) bool { return q.End >= e.From })
		end = sort.Search(len(run.Requests), func(id int) bool { return run.Requests[id].Arrival > until })
	}
	byReplica, events := make([][]stream, len(run.Replicas)), eventsOfPreempted(run, first, end)
	for id := first; id < end; id++ {
		q := &run.Requests[id]
		class := q.Class
		if id < e.First || id >= e.First+len(e.Run.Requests) {
			class = uint16(len(run.Classes))
		}
		if hasToken(q) {
			byReplica[q.Replica] = appendStreams(byReplica[q.Replica], run, q, class, events[int32(id)])
		}
	}
	return byReplica
}

// appendStreams adds those of one request. A preemption ends a stream, and its recompute begins another.
func appendStreams(streams []stream, run *result.Run, q *result.Request, class uint16, events []engine.Event) []stream {
	overhead, steps := run.Setup.Used.Overhead.Value, run.Replicas[q.Replica].Steps
	last, end := q.LastToken-overhead, q.End-overhead
	open, computed, lost := stream{from: q.FirstToken - overhead, class: class}, 0, 0
	for _, event := range events {
		switch kind := event.Kind(); {
		case event.At < open.from || event.At >= last:
		case kind == engine.EventPreempt && lost == 0:
			open.to, lost = event.At, event.Tokens()
		case kind == engine.EventResume:
			computed = event.Tokens()
		case kind == engine.EventChunk && lost > 0:
			computed += event.Tokens()
			if computed > lost {
				step, _ := steps.At(steps.Index(event.At))
				open.next = step.End()
				streams = append(streams, open)
				open, lost = stream{from: step.End(), class: class}, 0
			}
		}
	}
	open.to, open.next = last, engine.None
	if end > last {
		open.next = end
	}
	return append(streams, open)
}

// eventsOfPreempted has the events of those who were preempted among some ids, on the replicas where they ended.
func eventsOfPreempted(run *result.Run, first, end int) map[int32][]engine.Event {
	found, until := map[int32][]engine.Event{}, engine.None
	for id := first; id < end; id++ {
		if q := &run.Requests[id]; q.Preemptions > 0 {
			until = max(until, q.End)
		}
	}
	for replica := range run.Replicas {
		events := run.Replicas[replica].Events
		i := sort.Search(len(events), func(i int) bool { return events[i].At >= run.Requests[first].Arrival })
		for ; i < len(events) && events[i].At <= until; i++ {
			id := events[i].Request
			if q := &run.Requests[id]; q.Preemptions > 0 && int(q.Replica) == replica {
				found[id] = append(found[id], events[i])
			}
		}
	}
	return found
}

// countGaps gives the streams of one replica a token at the end of each step that decodes.
// It reports whether any of those steps had fewer decodes than there were streams.
func countGaps(ctx context.Context, steps *result.StepLog, streams []stream, gaps []result.Histogram) bool {
	if len(streams) == 0 {
		return false
	}
	opening, closing := streams, slices.Clone(streams)
	slices.SortFunc(opening, func(a, b stream) int { return cmp.Compare(a.from, b.from) })
	slices.SortFunc(closing, func(a, b stream) int { return cmp.Compare(a.to, b.to) })
	streaming, previous := make([]int64, len(gaps)), engine.None // those that had a token at the previous step's end
	closeBefore := func(now time.Duration) {
		for ; len(closing) > 0 && closing[0].to < now; closing = closing[1:] {
			s := &closing[0]
			if s.from < previous {
				streaming[s.class]--
			}
			if s.next != engine.None {
				gaps[s.class].Add(s.next-max(s.from, previous), 1)
			}
		}
	}
	for i, step := range steps.Between(opening[0].from, closing[len(closing)-1].to) {
		if i%4096 == 0 && ctx.Err() != nil {
			break
		}
		if step.Decodes == 0 {
			continue
		}
		now := step.End()
		closeBefore(now)
		var served int64
		for class, count := range streaming {
			if count > 0 {
				gaps[class].Add(now-previous, count)
				served += count
			}
		}
		for ; len(opening) > 0 && opening[0].from < now; opening = opening[1:] {
			if s := &opening[0]; s.to >= now {
				gaps[s.class].Add(now-s.from, 1)
				streaming[s.class]++
				served++
			}
		}
		if served > int64(step.Decodes) {
			return true
		}
		previous = now
	}
	closeBefore(engine.Forever)
	return false
}
