package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Holding says who had something while the request waited for it.
type Holding struct {
	Cause   string         `json:"cause"` // budget, slot, kv, policy, preempted or step
	Waited  result.Latency `json:"waited_ms"`
	Summary string         `json:"summary"`
	Unit    string         `json:"unit"`     // of the holders' amounts
	Count   int            `json:"requests"` // how many held some
	Holders []Holder       `json:"holders"`  // the few that held most
	Derived bool           `json:"derived"`
}

// Holder is another request, and how much it had.
type Holder struct {
	ID     int     `json:"id"`
	Class  string  `json:"class"`
	Input  int     `json:"input_length"`
	Output int     `json:"output_length"`
	Amount float64 `json:"amount"`
}

// Held writes a holder's amount with its unit, after a ~ if it is derived.
func (h *Holding) Held(holder Holder) string {
	amount := figure.Count(int64(holder.Amount)) + " " + h.Unit
	if h.Unit == seconds {
		amount = "a slot for " + figure.Span(time.Duration(holder.Amount*float64(time.Second)))
	}
	return marked(amount, h.Derived)
}

const seconds = "seconds"

const mostHolders = 5

// interval is a stretch of the engine's clock.
type interval struct{ from, to time.Duration }

func (a interval) overlap(b interval) time.Duration {
	return max(0, min(a.to, b.to)-max(a.from, b.from))
}

func (l *life) holdings() []Holding {
	holdings := []Holding{}
	waited := Parts(l.q.Parts)
	waited[engine.CausePreempted] = 0
	for _, s := range l.spans {
		if s.State == Preempted {
			waited[engine.CausePreempted] += time.Duration(s.To - s.From)
		}
	}
	for _, cause := range waited.Ranked() {
		if waited[cause] < waited.Total()/100 {
			break // too brief to be worth a culprit
		}
		var h Holding
		switch cause {
		case engine.CauseBudget:
			h = l.budgetHolders()
		case engine.CauseStep:
			h = l.stepHolders()
		case engine.CauseSlot:
			h = l.slotHolders()
		case engine.CauseKV:
			h = l.blockHolders(l.stays[0].replica, l.longest(Queued, cause))
		case engine.CausePreempted:
			h = l.blockHolders(l.stays[len(l.stays)-1].replica, l.longest(Preempted, cause))
		case engine.CausePolicy:
			h = l.overtakers()
		}
		if h.Summary != "" {
			h.Cause, h.Waited = cause.String(), result.Latency(waited[cause])
			holdings = append(holdings, h)
		}
	}
	return holdings
}

// wait is the time before the first token on the first replica.
func (l *life) wait() interval {
	return interval{l.q.Arrival, min(l.q.WaitEnd()-l.overhead, l.stays[0].to)}
}

// longest is the longest span in a state, or the whole wait if there is none.
func (l *life) longest(state State, cause engine.Cause) interval {
	var best interval
	for _, s := range l.spans {
		if s.State == state && (s.Cause == "" || s.Cause == cause.String()) && time.Duration(s.To-s.From) > best.to-best.from {
			best = interval{l.q.Arrival + time.Duration(s.From), l.q.Arrival + time.Duration(s.To)}
		}
	}
	if best.from >= l.q.WaitEnd() {
		return interval{best.from - l.overhead, best.to - l.overhead}
	}
	return cmp.Or(best, l.wait())
}

// rank keeps the holders with the largest amounts.
func (l *life) rank(unit string, amounts map[int32]float64) Holding {
	h := Holding{Unit: unit, Count: len(amounts), Holders: make([]Holder, 0, len(amounts))}
	for id, amount := range amounts {
		q := &l.run.Requests[id]
		h.Holders = append(h.Holders, Holder{ID: int(id), Class: l.run.Classes[q.Class], Input: int(q.Input), Output: int(q.Output), Amount: amount})
	}
	slices.SortFunc(h.Holders, func(a, b Holder) int { return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.ID, b.ID)) })
	h.Holders = slices.Clone(h.Holders[:min(len(h.Holders), mostHolders)])
	return h
}

// granted sums the prompt tokens that other requests got in the steps that start in an interval.
func (l *life) granted(during interval) (byRequest map[int32]float64, total int64) {
	byRequest = map[int32]float64{}
	for _, e := range eventsBetween(l.run.Replicas[l.stays[0].replica].Events, during.from, during.to) {
		if e.Kind() == engine.EventChunk && int(e.Request) != l.id {
			byRequest[e.Request] += float64(e.Tokens())
			total += int64(e.Tokens())
		}
	}
	return byRequest, total
}

func (l *life) budgetHolders() Holding {
	wait := l.wait()
	amounts, prompts := l.granted(wait)
	var steps, decodes int64
	for _, step := range l.run.Replicas[l.stays[0].replica].Steps.Between(wait.from, wait.to) {
		if step.Start >= wait.from {
			steps, decodes = steps+1, decodes+int64(step.Decodes)
		}
	}
	h := l.rank("prompt tokens", amounts)
	h.Summary = fmt.Sprintf("In the %s of its wait, decodes took %s and %s took %s.", figure.Plural(steps, "step"),
		figure.Plural(decodes, "token"), figure.Plural(h.Count, "other prompt"), figure.Count(prompts))
	return h
}

// stepHolders names the prompts in the steps that the request just missed, if that was most of its wait.
func (l *life) stepHolders() Holding {
	log := l.run.Replicas[l.stays[0].replica].Steps
	step, ok := log.At(log.Index(l.q.Arrival))
	if parts := Parts(l.q.Parts); !ok || parts.Ranked()[0] != engine.CauseStep {
		return Holding{}
	}
	amounts, prompts := l.granted(interval{step.Start, l.q.Arrival + l.q.Parts[engine.CauseStep]})
	h := l.rank("prompt tokens", amounts)
	h.Summary = fmt.Sprintf("The steps already planned when it came held %s.", figure.Plural(prompts, "prompt token"))
	return h
}

// residence is when each other request had a slot on a replica during an interval.
func (l *life) residence(replica int, during interval) map[int32][]interval {
	resident := map[int32][]interval{}
	earliest := during.from
	handedOff := map[int32]*result.Transfer{}
	for i := range l.run.Transfers {
		if t := &l.run.Transfers[i]; t.End > during.from && (int(t.From) == replica || int(t.To) == replica) {
			handedOff[t.Request] = t
		}
	}
	for id := range l.run.Requests {
		q := &l.run.Requests[id]
		if q.Arrival >= during.to {
			break
		}
		on, held := int(q.Replica), interval{q.Scheduled, q.End - q.Parts[engine.CauseOverhead]}
		if t := handedOff[int32(id)]; t != nil && int(t.From) == replica {
			on, held.to = replica, t.End
		} else if t != nil {
			held.from = t.End
		}
		if id != l.id && on == replica && q.Scheduled != engine.None && held.overlap(during) > 0 {
			resident[int32(id)], earliest = []interval{held}, min(earliest, held.from)
		}
	}
	// A preemption ends a request's last interval, and its return opens another.
	ends := map[int32]time.Duration{}
	for _, e := range eventsBetween(l.run.Replicas[replica].Events, earliest, during.to) {
		held := resident[e.Request]
		switch end, away := ends[e.Request]; {
		case held == nil:
		case e.Kind() == engine.EventPreempt:
			ends[e.Request], held[len(held)-1].to = held[len(held)-1].to, e.At
		case e.Kind() == engine.EventResume && away:
			resident[e.Request] = append(held, interval{e.At, end})
			delete(ends, e.Request)
		}
	}
	return resident
}

func (l *life) slotHolders() Holding {
	during, amounts := l.wait(), map[int32]float64{}
	if l.q.Scheduled != engine.None {
		during.to = min(during.to, l.q.Scheduled)
	}
	for id, intervals := range l.residence(l.stays[0].replica, during) {
		for _, held := range intervals {
			if overlap := held.overlap(during); overlap > 0 {
				amounts[id] += overlap.Seconds()
			}
		}
	}
	h := l.rank(seconds, amounts)
	h.Summary = fmt.Sprintf("%s held the slots while it queued.", figure.Plural(h.Count, "request"))
	return h
}

// blockHolders estimates the KV that each request had in the middle of a wait,
// taking its tokens to have come at an even pace.
func (l *life) blockHolders(replica int, during interval) Holding {
	at := during.from + (during.to-during.from)/2
	moment, amounts := interval{at, at + 1}, map[int32]float64{}
	progress := func(from, to time.Duration) float64 {
		return min(1, max(0, float64(at-from)/float64(max(1, to-from))))
	}
	for id, intervals := range l.residence(replica, moment) {
		if !slices.ContainsFunc(intervals, func(held interval) bool { return held.overlap(moment) > 0 }) {
			continue
		}
		q := &l.run.Requests[id]
		tokens := float64(q.Cached) + float64(q.Input-q.Cached)*progress(q.Scheduled, q.WaitEnd())
		if q.FirstToken != engine.None {
			tokens += float64(q.Generated) * progress(q.FirstToken, q.LastToken)
		}
		amounts[id] = float64(int(tokens))
	}
	h := l.rank("KV tokens", amounts)
	h.Derived = true
	h.Summary = fmt.Sprintf("Halfway through its longest such wait, %s held the pool of %s.", figure.Plural(h.Count, "request"),
		figure.Plural(l.run.Replicas[replica].Blocks*l.run.Setup.Used.BlockSize, "token"))
	return h
}

// overtakers are the requests that came later and were given prompt tokens while this one waited.
func (l *life) overtakers() Holding {
	amounts, _ := l.granted(l.wait())
	all := len(amounts)
	later := map[int32]float64{}
	for id, tokens := range amounts {
		if int(id) > l.id {
			later[id] = tokens
		}
	}
	if len(later) == 0 {
		h := l.rank("prompt tokens", amounts)
		h.Summary = fmt.Sprintf("Nobody passed it; %s ran while a cap or reservation held it.", figure.Plural(all, "earlier prompt"))
		return h
	}
	h := l.rank("prompt tokens", later)
	h.Summary = fmt.Sprintf("%s came later and ran while it waited.", figure.Plural(h.Count, "request"))
	return h
}
