package diagnose

import (
	"fmt"
	"iter"
	"math/bits"
	"sort"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// view is the requests of a run that arrived in a window. It keeps what it works
// out, so it is for one goroutine.
type view struct {
	run      *result.Run
	used     *scenario.Scenario
	trace    *trace.Trace // or nil
	lo, hi   int          // request ids
	from, to time.Duration
	lookups

	ranked   map[ranking]*result.Distribution
	grows    map[Group]bool
	work     *work
	quickest *[32]time.Duration // of a run without causes: see quickestByLength
	recorded map[Measure]bool   // of a log
}

func newView(run *result.Run, w Window, tr *trace.Trace) (*view, error) {
	at := func(t time.Duration) int {
		return sort.Search(len(run.Requests), func(i int) bool { return run.Requests[i].Arrival >= t })
	}
	lo, hi := at(w.From), len(run.Requests)
	if w.To > 0 {
		hi = at(w.To)
	}
	switch {
	case len(run.Requests) == 0:
		return nil, fmt.Errorf("the run of %s has no requests", run.Trace.Name)
	case lo >= hi:
		return nil, fmt.Errorf("no request arrived in the window; arrivals go from %s",
			figure.Between(run.Requests[0].Arrival, run.Requests[len(run.Requests)-1].Arrival))
	}
	return viewOf(run, tr, lo, hi), nil
}

func viewOf(run *result.Run, tr *trace.Trace, lo, hi int) *view {
	return (&view{run: run, used: &run.Setup.Used, trace: tr, lookups: newLookups(run, tr)}).part(lo, hi)
}

// all is the view of the whole run.
func (v *view) all() *view { return v.part(0, len(v.run.Requests)) }

// part is the view of a range of ids that is not empty.
func (v *view) part(lo, hi int) *view {
	p := &view{run: v.run, used: v.used, trace: v.trace, lookups: v.lookups, lo: lo, hi: hi}
	p.from = v.run.Requests[lo].Arrival
	p.ranked, p.grows = map[ranking]*result.Distribution{}, map[Group]bool{}
	if _, p.to = v.run.Span(); hi < len(v.run.Requests) {
		p.to = v.run.Requests[hi].Arrival
	}
	p.to = max(p.to, p.from+1)
	p.recorded = map[Measure]bool{}
	return p
}

// in is the view of the same requests in another run of the same traffic. Where turns wait for their answers,
// it is of those that were sent in the same places of the order.
func (v *view) in(run *result.Run) (*view, error) {
	if len(run.Requests) == len(v.run.Requests) {
		return viewOf(run, v.trace, v.lo, v.hi), nil
	}
	return newView(run, Window{v.from, v.run.Requests[v.hi-1].Arrival + 1}, v.trace)
}

func (v *view) len() int { return v.hi - v.lo }

func (v *view) whole() bool { return v.len() == len(v.run.Requests) }

// Prompts narrows a class to one side of long_prompt_tokens.
type Prompts string

// The sides.
const (
	AllPrompts   Prompts = ""
	ShortPrompts Prompts = "short"
	LongPrompts  Prompts = "long"
)

// Group is some of a run's requests. The zero value is everyone.
type Group struct {
	Class   string  `json:"class,omitempty"`
	Prompts Prompts `json:"prompts,omitempty"`

	longFrom int32
}

func (g Group) String() string {
	switch {
	case g.Prompts != AllPrompts:
		return fmt.Sprintf("%s, %s prompts", g.Class, g.Prompts)
	case g.Class != "":
		return g.Class
	}
	return "all"
}

// members yields the ids and requests of a group.
func (v *view) members(g Group) iter.Seq2[int, *result.Request] {
	class := v.run.ClassIndex(g.Class)
	return func(yield func(int, *result.Request) bool) {
		if g.Class != "" && class == result.Everyone {
			return
		}
		for id := v.lo; id < v.hi; id++ {
			q := &v.run.Requests[id]
			if (class == result.Everyone || int(q.Class) == class) && (g.Prompts == AllPrompts || (q.Input >= g.longFrom) == (g.Prompts == LongPrompts)) && !yield(id, q) {
				return
			}
		}
	}
}

// mostGroups bounds the work on a trace with a label for each of its users.
const mostGroups = 24

// groups are the classes that have requests, each split where it has both short and long prompts.
func (v *view) groups() (groups []Group) {
	long := int32(v.used.LongPromptTokens)
	has := make([][2]bool, len(v.run.Classes))
	for _, q := range v.members(Group{}) {
		has[q.Class][min(1, q.Input/long)] = true
	}
	for class, name := range v.run.Classes {
		switch sides := has[class]; {
		case sides[0] && sides[1]:
			groups = append(groups, Group{name, ShortPrompts, long}, Group{name, LongPrompts, long})
		case sides[0] || sides[1]:
			groups = append(groups, Group{Class: name})
		}
	}
	if len(groups) > mostGroups {
		return []Group{{}}
	}
	return groups
}

// classes are the groups, not split.
func (v *view) classes() (classes []Group) {
	for _, g := range v.groups() {
		if g.Prompts != LongPrompts {
			classes = append(classes, Group{Class: g.Class})
		}
	}
	return classes
}

// own is the time that a request would need for its first token with nobody else there.
func (v *view) own(q *result.Request) time.Duration {
	if v.run.HasCauses() {
		return q.Parts[engine.CausePrefill] + v.ownOverhead(q.Parts[engine.CauseOverhead], float64(q.Input))
	}
	if v.quickest == nil {
		v.quickest = quickestByLength(v.run)
	}
	return min(v.quickest[bits.Len32(uint32(q.Input))], waited(q))
}

func waited(q *result.Request) time.Duration { return q.WaitEnd() - q.Arrival }

// phases splits a request's life, in the order of Phases.
func (v *view) phases(q *result.Request) (spent [3]time.Duration) {
	switch {
	case !v.run.HasCauses():
		spent[1] = v.own(q)
	case q.Scheduled != engine.None:
		spent[1] = q.WaitEnd() - q.Scheduled
	}
	spent[0], spent[2] = waited(q)-spent[1], q.End-q.WaitEnd()
	return spent
}
