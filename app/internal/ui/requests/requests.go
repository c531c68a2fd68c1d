// Package requests is the Replay screen's table of requests, and the view of one
// request that a row or a click on a chart opens.
package requests

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

// Tab is the name of the tab that New builds.
const Tab = "Requests"

// Attach brings up the tab whenever a request is chosen anywhere.
func Attach(b *bench.Bench) {
	b.On(bench.SelectionChanged, func() {
		if _, ok := b.Selected(); ok {
			b.ShowTab(Tab)
		}
	})
}

// column is one column of the table.
type column struct {
	kit.TableColumn
	sort explain.Column
	cell func(run *result.Run, id int, q *result.Request) kit.Cell
}

func columns() []column {
	type cell = kit.Cell
	number := func(title string, width float32) kit.TableColumn {
		return kit.TableColumn{Title: title, Width: width, Numeric: true}
	}
	return []column{
		{number("Id", 72), explain.ByID, func(_ *result.Run, id int, _ *result.Request) cell {
			return cell{Text: strconv.Itoa(id), Tone: kit.Accent}
		}},
		{kit.TableColumn{Title: "Class"}, explain.ByClass, func(r *result.Run, _ int, q *result.Request) cell {
			return cell{Text: r.Classes[q.Class]}
		}},
		{number("Arrival", 92), explain.ByArrival, func(_ *result.Run, _ int, q *result.Request) cell {
			return cell{Text: figure.Instant(q.Arrival)}
		}},
		{number("In", 68), explain.ByInput, func(_ *result.Run, _ int, q *result.Request) cell {
			return cell{Text: figure.Count(q.Input)}
		}},
		{number("Out", 60), explain.ByOutput, func(_ *result.Run, _ int, q *result.Request) cell {
			return cell{Text: figure.Count(q.Output)}
		}},
		{number("TTFT", 76), explain.ByTTFT, func(r *result.Run, _ int, q *result.Request) cell { return ttftCell(r, q) }},
		{kit.TableColumn{Title: "Mostly", Width: 86}, explain.ByCause, func(_ *result.Run, _ int, q *result.Request) cell { return causeCell(q) }},
		{number("Worst gap", 88), explain.ByMaxGap, func(_ *result.Run, _ int, q *result.Request) cell {
			return cell{Text: result.Latency(q.MaxGap).String()}
		}},
		{number("E2E", 72), explain.ByE2E, func(_ *result.Run, _ int, q *result.Request) cell { return cell{Text: q.E2E().String()} }},
		{number("Preempted", 90), explain.ByPreemptions, func(r *result.Run, _ int, q *result.Request) cell { return preemptionCell(r, q) }},
		{kit.TableColumn{Title: "Outcome", Width: 92}, explain.ByOutcome, func(_ *result.Run, _ int, q *result.Request) cell {
			if q.Reason == engine.NeverSent {
				return cell{Text: "never sent", Tone: kit.Bad}
			}
			return cell{Text: outcomeName(q.Outcome), Tone: outcomeTone(q.Outcome)}
		}},
	}
}

func ttftCell(run *result.Run, q *result.Request) kit.Cell {
	cell := kit.Cell{Text: q.TTFT().String(), Bold: true}
	if target := run.Setup.Used.Target(run.Classes[q.Class], "ttft"); q.TTFT() == result.Never || (target > 0 && time.Duration(q.TTFT()) > target) {
		cell.Tone = kit.Bad
	}
	return cell
}

func causeCell(q *result.Request) kit.Cell {
	if cause, ok := explain.MainCause(q); ok {
		return kit.Cell{Text: cause.String()}
	}
	return kit.Cell{Text: figure.Absent, Tone: kit.Muted}
}

func preemptionCell(run *result.Run, q *result.Request) kit.Cell {
	switch {
	case !run.HasCauses():
		return kit.Cell{Text: figure.Absent, Tone: kit.Muted}
	case q.Preemptions == 0:
		return kit.Cell{Text: "0", Tone: kit.Muted}
	}
	return kit.Cell{Text: figure.Count(q.Preemptions), Tone: kit.Warn}
}

func outcomeTone(o engine.Outcome) kit.Tone {
	if o == engine.Completed {
		return kit.Muted
	}
	return kit.Bad
}

// screen shows the table, or in its place the chosen request.
type screen struct {
	b       *bench.Bench
	columns []column
	filter  *filter
	query   explain.Query

	run *result.Run // that ids are of
	ids []int32

	table            *kit.Table
	count            *kit.Text
	list             fyne.CanvasObject
	story            *fyne.Container
	sorting, telling *kit.Task
}

// New builds the tab.
func New(b *bench.Bench) fyne.CanvasObject {
	s := &screen{b: b, columns: columns(), count: kit.Caption(""), sorting: kit.NewTask(), telling: kit.NewTask(), story: container.NewStack()}
	s.filter = newFilter(b, s.sort)
	var headings []kit.TableColumn
	for i, c := range s.columns {
		headings = append(headings, c.TableColumn)
		if c.sort == explain.ByTTFT {
			defer func() { s.table.MarkSorted(i, true) }()
		}
	}
	s.query = explain.Query{Sort: explain.ByTTFT, Descending: true}
	s.table = kit.NewTable(headings, func() int { return len(s.ids) }, func(row, column int) kit.Cell {
		id := int(s.ids[row])
		return s.columns[column].cell(s.run, id, &s.run.Requests[id])
	})
	s.table.OnSort = func(column int, descending bool) {
		s.query.Sort, s.query.Descending = s.columns[column].sort, descending
		s.sort()
	}
	s.table.OnSelected = func(row int) {
		s.table.List.UnselectAll()
		b.Select(int(s.ids[row]))
	}
	s.list = kit.NewSurface(kit.Inset(6, 6, kit.Column(4, s.filter.controls(s.count), kit.Grow(1, s.table), s.sorting)))
	b.OnClose(func() {
		s.sorting.Drop()
		s.telling.Drop()
	})
	list := b.Watch(bench.RunChanged, s.list, s.sort)
	return b.Watch(bench.RunChanged|bench.SelectionChanged, container.NewStack(list, s.story), s.tell)
}

// sort lists the current run's requests off the UI thread.
func (s *screen) sort() {
	run, query := s.b.Run(), s.query
	if run == nil {
		return
	}
	query.Keep = s.filter.keep(run)
	kit.Start(s.sorting, "Sorting", func(context.Context, kit.Report) ([]int32, error) { return query.IDs(run), nil }, func(ids []int32, err error) {
		if err != nil {
			return
		}
		if len(ids) != len(s.ids) {
			s.table.List.ScrollToTop()
		}
		s.run, s.ids = run, ids
		s.count.SetText(figure.Count(len(ids)) + " of " + figure.Count(len(run.Requests)))
		s.table.Refresh()
	})
}

// tell shows the chosen request, or the table if there is none.
func (s *screen) tell() {
	id, ok := s.b.Selected()
	run := s.b.Run()
	if !ok || run == nil {
		s.telling.Drop()
		s.show(nil)
		return
	}
	kit.Start(s.telling, "", func(context.Context, kit.Report) (*explain.Story, error) { return explain.Request(run, id) }, func(story *explain.Story, err error) {
		if err != nil {
			s.show(nil)
			return
		}
		s.show(kit.Column(6, s.storyBar(story, run.Requests[id].Outcome), kit.Grow(1, newStory(story, s.b.Select))))
	})
}

func (s *screen) show(story fyne.CanvasObject) {
	if s.story.Objects = nil; story != nil {
		s.story.Objects = []fyne.CanvasObject{story}
	}
	kit.SetVisible(s.list, story == nil)
	s.story.Refresh()
}

func (s *screen) storyBar(story *explain.Story, outcome engine.Outcome) fyne.CanvasObject {
	at := slices.Index(s.ids, int32(story.ID))
	step := func(label string, icon fyne.Resource, to int) fyne.CanvasObject {
		ids := s.ids
		button := kit.Quiet(label, icon, func() { s.b.Select(int(ids[to])) })
		kit.SetEnabled(button, at >= 0 && to >= 0 && to < len(ids))
		return button
	}
	about := fmt.Sprintf("%s · %s in, %s out · arrived at %s",
		story.Class, figure.Count(story.Input), figure.Count(story.Output), figure.Instant(time.Duration(story.Arrival)))
	return kit.Row(8, kit.Quiet("All requests", theme.NavigateBackIcon(), func() { s.b.Select(-1) }),
		kit.Strong("Request "+strconv.Itoa(story.ID)), kit.NewBadge(outcomeName(outcome), outcomeTone(outcome)), kit.Grow(1, kit.Row(0, kit.Grow(1, kit.Caption(about).Shrinking()))),
		step("Previous", theme.MoveUpIcon(), at-1), step("Next", theme.MoveDownIcon(), at+1))
}
