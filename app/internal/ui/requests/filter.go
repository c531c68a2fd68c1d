package requests

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

// filter is the controls over the table. An empty choice takes all.
type filter struct {
	b                     *bench.Bench
	changed               func()
	class, outcome, cause string
	slowerThan            time.Duration
}

// Choices of outcome beside the engine's own.
const (
	preempted   = "preempted"
	neverServed = "never served"
)

func newFilter(b *bench.Bench, changed func()) *filter { return &filter{b: b, changed: changed} }

func outcomeName(o engine.Outcome) string { return strings.ReplaceAll(o.String(), "_", " ") }

func (f *filter) controls(count *kit.Text) fyne.CanvasObject {
	outcomes := []string{neverServed, preempted}
	for o := engine.Unfinished; o <= engine.Failed; o++ {
		outcomes = append(outcomes, outcomeName(o))
	}
	var causes []string
	for cause := range engine.NumCauses {
		causes = append(causes, cause.String())
	}
	classes := func() []string {
		if run := f.b.Run(); run != nil {
			return run.Classes
		}
		return nil
	}
	slower, open := kit.NewEntry("TTFT over…"), kit.NewEntry("Open id…")
	slower.OnCommit = func(typed string) { f.b.Fail(f.setSlowerThan(strings.TrimSpace(typed))) }
	open.OnSubmitted = func(typed string) { f.b.Fail(f.open(strings.TrimSpace(typed))) }
	return kit.Row(6, f.choice("Class", &f.class, classes), f.choice("Outcome", &f.outcome, func() []string { return outcomes }),
		f.choice("Mostly", &f.cause, func() []string { return causes }), kit.Width(110, slower), kit.Grow(1, nil), count, kit.Width(96, open))
}

func (f *filter) choice(label string, value *string, choices func() []string) fyne.CanvasObject {
	const all = "all"
	var dropdown *kit.Dropdown
	set := func(choice, name string) {
		*value = choice
		dropdown.Value.SetText(name)
	}
	item := func(choice, name string) *fyne.MenuItem {
		return &fyne.MenuItem{Label: text.Line(name), Checked: choice == *value, Action: func() {
			set(choice, name)
			f.changed()
		}}
	}
	dropdown = kit.NewDropdown(label, func() []*fyne.MenuItem {
		items := []*fyne.MenuItem{item("", all)}
		for _, choice := range choices() {
			items = append(items, item(choice, choice))
		}
		return items
	})
	set("", all)
	f.b.On(bench.TraceChanged, func() { set("", all) })
	return kit.Width(170, dropdown)
}

func (f *filter) setSlowerThan(typed string) error {
	limit, err := figure.ParseTime(cmp.Or(typed, "0"))
	if err != nil {
		return fmt.Errorf("%q is not a time such as 500ms or 2s", typed)
	}
	f.slowerThan = limit
	f.changed()
	return nil
}

func (f *filter) open(typed string) error {
	run := f.b.Run()
	if run == nil || typed == "" {
		return nil
	}
	id, err := strconv.Atoi(typed)
	if typed == "worst" {
		id, err = explain.Worst(run), nil
	}
	if err != nil || id < 0 || id >= len(run.Requests) {
		return fmt.Errorf("%q is neither worst nor a request's id, which go from 0 to %d", typed, len(run.Requests)-1)
	}
	f.b.Select(id)
	return nil
}

// keep returns the filter as it stands, for use on any goroutine.
func (f *filter) keep(run *result.Run) func(*result.Request) bool {
	class, outcome, cause, slowerThan := run.ClassIndex(f.class), strings.ReplaceAll(f.outcome, " ", "_"), f.cause, result.Latency(f.slowerThan)
	onlyNever, onlyPreempted := f.outcome == neverServed, f.outcome == preempted
	return func(q *result.Request) bool {
		if (class != result.Everyone && int(q.Class) != class) || q.TTFT() < slowerThan {
			return false
		}
		if cause != "" {
			if main, ok := explain.MainCause(q); !ok || main.String() != cause {
				return false
			}
		}
		return outcome == "" || outcome == q.Outcome.String() || (onlyNever && q.TTFT() == result.Never) || (onlyPreempted && q.Preemptions > 0)
	}
}
