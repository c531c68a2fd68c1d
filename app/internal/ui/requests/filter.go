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
	"tailroom/app/internal/workbench"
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

func newFilter(b *bench.Bench) *filter { return &filter{b: b} }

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
	class := f.choice("Any class", "Keeps the requests of one class", &f.class, classes)
	outcome := f.choice("Any outcome", "Keeps the requests that ended in one way",
		&f.outcome, func() []string { return outcomes })
	cause := f.choice("Any cause", "Keeps the requests that have one main cause, the largest part of their wait",
		&f.cause, func() []string { return causes })
	return kit.Row(6, kit.Grow(1, class), kit.Grow(1.3, outcome), kit.Grow(1.05, cause),
		kit.Width(92, slower), kit.Width(92, count), kit.Width(80, open))
}

// choice is a dropdown that reads all while nothing is chosen.
func (f *filter) choice(all, help string, value *string, choices func() []string) fyne.CanvasObject {
	var dropdown *kit.Dropdown
	set := func(choice string) {
		*value = choice
		dropdown.Value.SetText(cmp.Or(choice, all))
		f.changed()
	}
	dropdown = kit.NewDropdown("", func() (items []*fyne.MenuItem) {
		for _, choice := range append([]string{""}, choices()...) {
			item := fyne.NewMenuItem(text.Line(cmp.Or(choice, all)), func() { set(choice) })
			item.Checked = choice == *value
			items = append(items, item)
		}
		return items
	})
	dropdown.Asks = 0
	dropdown.Value.SetText(all)
	dropdown.OnHover = f.b.Explain(help + ", in the table and on the timeline.")
	f.b.On(workbench.TraceChanged, func() {
		if *value != "" {
			set("")
		}
	})
	return dropdown
}

func (f *filter) setSlowerThan(typed string) error {
	limit, err := figure.ParseTime(cmp.Or(typed, "0"))
	if err != nil {
		return err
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

// keep returns the filter as it stands, for use on any goroutine. It is nil while nothing is chosen.
func (f *filter) keep(run *result.Run) func(*result.Request) bool {
	if f.class == "" && f.outcome == "" && f.cause == "" && f.slowerThan == 0 {
		return nil
	}
	anyClass := f.class == ""
	class, outcome := run.ClassIndex(f.class), strings.ReplaceAll(f.outcome, " ", "_")
	cause, slowerThan := f.cause, result.Latency(f.slowerThan)
	onlyNever, onlyPreempted := f.outcome == neverServed, f.outcome == preempted
	return func(q *result.Request) bool {
		if (!anyClass && int(q.Class) != class) || q.TTFT() < slowerThan {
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
