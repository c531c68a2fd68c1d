package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

// PhaseTime is the mean time that some requests spent in a phase.
type PhaseTime struct {
	Phase Phase          `json:"phase"`
	Slow  result.Latency `json:"slow_ms"`
	// Usual is the same for as large a tail of the baseline, or without one for the group's other requests.
	Usual result.Latency `json:"usual_ms"`
}

// Location says where the slow requests' time went.
func (f *Finding) Location() string {
	if len(f.Phases) == 0 && f.Cause == RequestLimits {
		return "They were rejected, so no phase was slow."
	}
	if len(f.Phases) == 0 {
		return "The log does not show where the time went."
	}
	var words []string
	for _, p := range f.Phases {
		if words = append(words, fmt.Sprintf("%s %s", p.Phase, p.Slow)); p.Usual.Known() {
			words[len(words)-1] += fmt.Sprintf(" (usually %s)", p.Usual)
		}
	}
	return "On average the slow requests spent in " + strings.Join(words, ", in ") + "."
}

// mechanism is how a symptom came about.
type mechanism struct {
	cause    Cause
	phase    Phase
	summary  string
	evidence []string
	advice   string // if it has more to say than its cause's

	limit      engine.Cause // the largest part of the victims' wait, if the symptom is a wait
	reason     engine.Reason
	burst      bool    // the queue was a passing one, at a server with time to spare
	losesTurns bool    // sessions' turns miss their earlier ones in the cache
	running    int     // sequences in the steps that the victims sat through
	chunk      float64 // prompt tokens in those steps, where they had any
}

func (m *mechanism) name(cause Cause, format string, args ...any) {
	m.cause, m.summary = cause, fmt.Sprintf(format, args...)
}

func (m *mechanism) cite(format string, args ...any) {
	m.evidence = append(m.evidence, fmt.Sprintf(format, args...))
}

// groupMeans is the means over some requests.
type groupMeans struct {
	ids    []int
	parts  explain.Parts
	phases [3]time.Duration

	input, cached, missed, output, chunks, preempted float64
}

func (v *view) meansOf(ids []int) *groupMeans {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !wasSent(&v.run.Requests[id]) })
	c := &groupMeans{ids: ids}
	n := time.Duration(len(ids))
	for _, id := range ids {
		q := &v.run.Requests[id]
		for cause, spent := range q.Parts {
			c.parts[cause] += spent / n
		}
		for phase, spent := range v.phases(q) {
			c.phases[phase] += spent / n
		}
		each := 1 / float64(n)
		c.input, c.output, c.chunks = c.input+each*float64(q.Input), c.output+each*float64(q.Generated), c.chunks+each*float64(q.Chunks)
		c.cached, c.missed, c.preempted = c.cached+each*float64(q.Cached), c.missed+each*float64(v.missed(id)), c.preempted+each*float64(min(1, q.Preemptions))
	}
	return c
}

// maxAveraged is enough requests for a mean.
const maxAveraged = 2000

// peers are the requests to compare a symptom's victims with.
func (v *view) peers(s *Symptom, base *view) *groupMeans {
	var ids []int
	if base == nil {
		for id := range v.members(s.Group) {
			if _, hit := slices.BinarySearch(s.victims, id); !hit {
				ids = append(ids, id)
			}
		}
		return v.meansOf(spread(ids, maxAveraged))
	}
	limit := Amount(-1)
	if g := s.Gauge; g.Percentile > 0 {
		if g.Measure == ITL {
			g.Measure = WorstGap
		}
		limit = Amount(base.distribution(g).Served().At(100*(1-float64(s.Requests)/float64(s.of))).Ms()) * 0.999
	}
	for id := range base.members(s.Group) {
		if limit < 0 || base.suffered(id, s.Measure) >= limit {
			ids = append(ids, id)
		}
	}
	return base.meansOf(spread(ids, maxAveraged))
}

// explain locates the phase of a symptom and finds its mechanism.
func (v *view) explain(s *Symptom, base *view) (m mechanism, phases []PhaseTime) {
	slow, usual := v.meansOf(spread(s.victims, maxAveraged)), v.peers(s, base)
	var grown [3]time.Duration
	for i, phase := range Phases() {
		grown[i] = slow.phases[i] - usual.phases[i]
		phases = append(phases, PhaseTime{phase, result.Latency(slow.phases[i]), result.Absent})
		if len(usual.ids) > 0 {
			phases[i].Usual = result.Latency(usual.phases[i])
		}
	}
	switch s.Measure {
	case ITL, TPOT, WorstGap:
		m.phase = Decode
	case TTFT:
		m.phase = Phases()[slices.Index(grown[:2], slices.Max(grown[:2]))]
	case E2E, SessionTime:
		m.phase = Phases()[slices.Index(grown[:], slices.Max(grown[:]))]
	default:
		m.phase = Phases()[slices.Index(slow.phases[:], slices.Max(slow.phases[:]))]
	}
	switch {
	case s.Measure == Unserved && v.explainRefusals(&m, slow):
	case s.Measure == SessionTime && v.explainThinking(&m, s):
	case !v.run.HasCauses():
		v.explainFromOutside(&m, slow, usual)
	case s.Measure == Throughput && slow.phases[0] < slow.phases[2]/10 && v.used.Concurrency == 0:
		m.name(Unknown, "Hardly anyone queued, so the traffic does not ask for that many tokens.")
	case m.phase == Decode:
		v.explainGaps(&m, s, slow)
	default:
		if base == nil || !base.run.HasCauses() {
			usual = &groupMeans{}
		}
		v.explainWait(&m, slow, usual)
	}
	if v.run.HasCauses() {
		v.explainLostTurns(&m)
		v.explainScaling(&m, slow)
	}
	switch {
	case !v.records(TTFT), m.cause == RequestLimits:
		m.phase, phases = "", []PhaseTime{}
	case !v.records(E2E):
		phases = phases[:2]
	}
	return m, phases
}

// explainRefusals reports whether most of the unserved were turned away or lost, and did not merely wait too long.
func (v *view) explainRefusals(m *mechanism, unserved *groupMeans) bool {
	var counts [256]int
	for _, id := range unserved.ids {
		switch q := &v.run.Requests[id]; {
		case q.Outcome == engine.TimedOut:
			counts[engine.NoFirstToken]++
		case q.Outcome == engine.Failed && q.Reason == engine.NoReason:
			counts[engine.ServerError]++
		default:
			counts[q.Reason]++
		}
	}
	m.reason = engine.Reason(slices.Index(counts[:], slices.Max(counts[:])))
	cause := RequestLimits
	switch m.reason {
	case engine.NoReason, engine.NoFirstToken:
		return false
	case engine.QueueFull, engine.PredictedLate, engine.ServerRefused:
		cause = Load
	case engine.ReplicaLost, engine.ServerError:
		cause = Failures
	}
	why := m.reason.String()
	if m.reason == engine.PromptTooLong {
		why = "the prompt is too long for max_model_len"
	}
	m.name(cause, "Most often %s.", why)
	m.advice = limitAdvice(m.reason)
	m.cite("For %s of them %s; their prompts average %s tokens.",
		figure.Percent(float64(counts[m.reason])/float64(len(unserved.ids))), why, whole(unserved.input))
	if cause == Load {
		v.citeLoad(m)
	}
	return true
}

// limitAdvice names the knob behind a rejection. It is empty where no limit on a request is the reason.
func limitAdvice(reason engine.Reason) string {
	switch reason {
	case engine.PromptTooLong:
		return "Raise max_model_len if the model allows it, or send shorter prompts."
	case engine.MaxTokensTooLarge:
		return "Raise max_model_len if the model allows it, or have clients ask for fewer tokens."
	case engine.PromptOverBudget:
		return "Turn on enable_chunked_prefill, or raise max_num_batched_tokens."
	case engine.TooLargeForKV:
		return "Enlarge the KV pool, with a larger tensor_parallel_size or an FP8 kv_cache_dtype."
	case engine.SlotsReserved:
		return "Raise max_num_seqs, or reserve fewer slots for the other classes."
	}
	return ""
}

// explainFromOutside has only the server's own metrics to go by, if those.
func (v *view) explainFromOutside(m *mechanism, slow, usual *groupMeans) {
	m.name(Unknown, "The time went to %s, and a measurement from outside does not say why.", m.phase)
	if !v.records(TTFT) {
		m.name(Unknown, "Requests took longer, and their end-to-end times alone do not say why.")
	}
	if len(usual.ids) > 0 {
		m.cite("The slow requests average %s prompt and %s output tokens, against %s and %s.", whole(slow.input), whole(slow.output), whole(usual.input), whole(usual.output))
	}
	first, last := result.Scrape{Preemptions: -1}, result.Scrape{}
	var most result.Scrape
	for _, scrape := range v.run.Scrapes {
		if scrape.At >= v.from && scrape.At <= v.to {
			if last = scrape; first.Preemptions < 0 {
				first = scrape
			}
			most.KVUsage, most.Waiting = max(most.KVUsage, scrape.KVUsage), max(most.Waiting, scrape.Waiting)
		}
	}
	switch preemptions := last.Preemptions - first.Preemptions; {
	case first.Preemptions >= 0 && preemptions > 0 && (m.phase == Decode || !v.growing(Group{})):
		m.name(KVPressure, "The server ran out of KV blocks and preempted %s.", figure.Plural(preemptions, "time"))
		m.cite("By the server's own metrics, KV use reached %s and %s waited at once.", figure.Percent(most.KVUsage), figure.Plural(most.Waiting, "request"))
	case m.phase == Queue && v.growing(Group{}):
		m.name(Load, "Requests arrived faster than they were served.")
		v.citeLoad(m)
	}
}

func whole(v float64) string { return figure.Count(int64(v + 0.5)) }
