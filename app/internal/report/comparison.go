// Package report writes the reports that are handed over: of a run, a diagnosis, a search, a plan or a comparison.
//
// Each is laid out as a Document, from which all four formats are written. Compare builds a Comparison, which
// the terminal and the window show too. Strings are plain text and may be users' own: each format escapes them
// as it writes.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/replay/result"
	"tailroom/replay/trace"
	"tailroom/store"
)

// How many runs a comparison takes.
const (
	FewestRuns = 2
	MostRuns   = 8
)

// Run is a run that a report is about.
type Run struct {
	store.Entry
	Result   *result.Run
	Database string // the file that holds it, for commands that need that

	Traffic *trace.Trace // that it replayed, or nil; a report of one run says more with it

	// Compare sets these.
	Title   string // a short name that no other run of the comparison has
	Command string // shell text that replays it again
}

// Comparison sets runs against the first of them, the baseline.
type Comparison struct {
	Runs       []Run
	Conclusion string   // one sentence
	Warnings   []string // the ways in which the runs are not alike

	Settings  Table   // only those that differ
	Outcomes  Table   // with rates, preemptions and KV
	SLOs      Table   // without rows when no run has any
	Latencies []Table // everyone's, then each class's
	Shifts    []Shift // for each run with the baseline's requests
	Context   Table

	classes []string // that have requests in some run; none when there is only one
}

// Load compares stored runs.
func Load(ctx context.Context, db *store.Store, entries []store.Entry) (*Comparison, error) {
	if err := checkCount(len(entries)); err != nil {
		return nil, err
	}
	runs := make([]Run, len(entries))
	for i, e := range entries {
		run, err := db.Load(ctx, e.ID)
		if err != nil {
			return nil, err
		}
		runs[i] = NewRun(run, &e, db.Path())
	}
	return Compare(runs...)
}

func checkCount(runs int) error {
	if runs < FewestRuns || runs > MostRuns {
		return fmt.Errorf("a comparison takes %d to %d runs, not %d", FewestRuns, MostRuns, runs)
	}
	return nil
}

// Compare sets runs against the first.
func Compare(runs ...Run) (*Comparison, error) {
	if err := checkCount(len(runs)); err != nil {
		return nil, err
	}
	c := &Comparison{Runs: slices.Clone(runs)}
	c.nameRuns()
	c.findClasses()
	c.Settings, c.Outcomes, c.SLOs, c.Context = c.settings(), c.outcomes(), c.slos(), c.context()
	for _, class := range c.groups() {
		c.Latencies = append(c.Latencies, c.latencies(class))
	}
	for i := range c.Runs {
		if c.Runs[i].Command = command(&c.Runs[i]); i > 0 && c.sameRequests(i) {
			c.Shifts = append(c.Shifts, c.shift(i))
		}
	}
	c.Warnings, c.Conclusion = c.warnings(), c.conclude()
	return c, nil
}

func (c *Comparison) nameRuns() {
	const longest = 32
	names := make([]string, len(c.Runs))
	for i := range c.Runs {
		names[i] = text.Line(c.Runs[i].Name)
	}
	if slices.ContainsFunc(names, func(name string) bool { return text.Shorten(name, longest) != name }) {
		names = withoutShared(names)
	}
	short := func(run int) string { return text.Shorten(names[run], longest) }
	for i := range c.Runs {
		r := &c.Runs[i]
		r.Title = short(i)
		for j := range c.Runs {
			if j != i && short(j) == short(i) {
				r.Title = fmt.Sprintf("%s (run %d)", text.Shorten(short(i), longest-8), r.ID)
			}
		}
	}
}

// withoutShared drops the parts between commas that every name has. A name that has no others stays whole.
func withoutShared(names []string) (own []string) {
	const comma = ", "
	isShared := func(part string) bool {
		lacks := func(name string) bool { return !slices.Contains(strings.Split(name, comma), part) }
		return !slices.ContainsFunc(names, lacks)
	}
	for _, name := range names {
		own = append(own, cmp.Or(strings.Join(slices.DeleteFunc(strings.Split(name, comma), isShared), comma), name))
	}
	return own
}

func (c *Comparison) findClasses() {
	for _, r := range c.Runs {
		for _, name := range r.Result.Classes {
			if r.has(name) && !slices.Contains(c.classes, name) {
				c.classes = append(c.classes, name)
			}
		}
	}
	if len(c.classes) == 1 {
		c.classes = nil
	}
}

// everyone stands for all classes where a class's name is asked for.
const everyone = ""

func (c *Comparison) groups() []string { return append([]string{everyone}, c.classes...) }

// firstGroups is as many of groups as an overview has room for.
func (c *Comparison) firstGroups() []string { return c.groups()[:min(1+len(c.classes), 5)] }

// figures returns a run's figures for a class, or nil if it has no such class.
func (r *Run) figures(class string) *result.Figures {
	if class == everyone {
		return &r.Result.Summary.Figures
	}
	if f, ok := r.Result.Summary.Classes[class]; ok {
		return &f
	}
	return nil
}

// sameRequests reports whether a run has a twin of each of the baseline's requests, and no others.
func (c *Comparison) sameRequests(run int) bool {
	a, b := c.Runs[0].Result, c.Runs[run].Result
	if !a.Trace.SameTraffic(b.Trace) || len(a.Requests) != len(b.Requests) {
		return false
	}
	twin := c.twins(run)
	for id := range a.Requests {
		if twin(id) == nil {
			return false
		}
	}
	return true
}

// Titles lists the runs' titles, which head the columns of every table.
func (c *Comparison) Titles() []string {
	titles := make([]string, len(c.Runs))
	for i := range c.Runs {
		titles[i] = c.Runs[i].Title
	}
	return titles
}

// Tables lists the tables of results that have rows, in reading order. Context is not among them.
func (c *Comparison) Tables() []Table {
	tables := append([]Table{c.Settings, c.SLOs, c.Outcomes}, c.Latencies...)
	return slices.DeleteFunc(tables, func(t Table) bool { return len(t.Rows) == 0 })
}

// differ reports whether the runs disagree on something.
func differ[T comparable](runs []Run, get func(*Run) T) bool {
	for i := range runs {
		if get(&runs[i]) != get(&runs[0]) {
			return true
		}
	}
	return false
}
