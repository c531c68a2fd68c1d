// Package requests is the Replay screen's timeline and table of requests, and the view of one
// request that a lane, a row or a click on a chart opens.
package requests

import (
	"context"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

// Tab is the name of the tab that New builds.
const Tab = "Requests"

// Attach brings up the tab whenever a request is chosen anywhere, with that request on the timeline.
func Attach(b *bench.Bench) {
	b.On(workbench.SelectionChanged, func() {
		if id, ok := b.Selected(); ok {
			reveal(b, id)
			b.ShowTab(Tab)
		}
	})
}

// column is one column of the table.
type column struct {
	kit.TableColumn
	sort explain.Column
	cell cellFunc
}

type cellFunc func(run *result.Run, id int, q *result.Request) kit.Cell

func columns() []column {
	type cell = kit.Cell
	number := func(title string, width float32) kit.TableColumn {
		return kit.TableColumn{Title: title, Width: width, Numeric: true}
	}
	plain := func(write func(q *result.Request) string) cellFunc {
		return func(_ *result.Run, _ int, q *result.Request) cell { return cell{Text: write(q)} }
	}
	return []column{
		{number("Id", 62), explain.ByID, func(_ *result.Run, id int, _ *result.Request) cell {
			return cell{Text: strconv.Itoa(id), Tone: kit.Accent}
		}},
		{kit.TableColumn{Title: "Class", Least: 70}, explain.ByClass, classCell},
		{number("Arrival", 92), explain.ByArrival, plain(func(q *result.Request) string {
			return figure.Instant(q.Arrival)
		})},
		{number("In", 62), explain.ByInput, plain(func(q *result.Request) string { return figure.Count(q.Input) })},
		{number("Out", 54), explain.ByOutput, plain(func(q *result.Request) string { return figure.Count(q.Output) })},
		{number("TTFT", 90), explain.ByTTFT, ttftCell},
		{kit.TableColumn{Title: "Main cause", Width: 88}, explain.ByCause, causeCell},
		{number("Worst gap", 84), explain.ByMaxGap, plain(func(q *result.Request) string {
			return result.Latency(q.MaxGap).String()
		})},
		{number("E2E", 86), explain.ByE2E, plain(func(q *result.Request) string { return q.E2E().String() })},
		{number("Preempted", 86), explain.ByPreemptions, preemptionCell},
		{kit.TableColumn{Title: "Outcome", Width: 106}, explain.ByOutcome, outcomeCell},
	}
}

func classCell(run *result.Run, _ int, q *result.Request) kit.Cell {
	return kit.Cell{Text: run.Classes[q.Class]}
}

func ttftCell(_ *result.Run, _ int, q *result.Request) kit.Cell {
	cell := kit.Cell{Text: q.TTFT().String(), Bold: true}
	if q.TTFT() == result.Never {
		cell.Tone = kit.Missed
	}
	return cell
}

func causeCell(_ *result.Run, _ int, q *result.Request) kit.Cell {
	if cause, ok := explain.MainCause(q); ok {
		return kit.Cell{Text: cause.String()}
	}
	return kit.Cell{Text: figure.Absent, Tone: kit.Muted}
}

func preemptionCell(run *result.Run, _ int, q *result.Request) kit.Cell {
	switch {
	case !run.HasCauses():
		return kit.Cell{Text: figure.Absent, Tone: kit.Muted}
	case q.Preemptions == 0:
		return kit.Cell{Text: "0", Tone: kit.Muted}
	}
	return kit.Cell{Text: figure.Count(q.Preemptions), Tone: kit.Warn}
}

// outcomeCell is red only for a request that missed its class's SLOs or was never served.
func outcomeCell(run *result.Run, _ int, q *result.Request) kit.Cell {
	switch {
	case q.Reason == engine.NeverSent:
		return kit.Cell{Text: "never sent", Tone: kit.Missed}
	case q.TTFT() == result.Never:
		return kit.Cell{Text: outcomeName(q.Outcome), Tone: kit.Missed}
	case q.Outcome != engine.Completed:
		return kit.Cell{Text: outcomeName(q.Outcome), Tone: kit.Warn}
	case !run.Targets()[q.Class].Met(q):
		return kit.Cell{Text: "completed late", Tone: kit.Missed}
	}
	return kit.Cell{Text: outcomeName(q.Outcome), Tone: kit.Muted}
}

// screen shows the timeline over the table, or in its place the chosen request.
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
	previous, next   *widget.Button // in the table's order
	sorting, telling *kit.Task
}

// New builds the tab.
func New(b *bench.Bench) fyne.CanvasObject {
	s := &screen{b: b, columns: columns(), count: kit.Caption(""), sorting: kit.NewTask(), telling: kit.NewTask(), story: container.NewStack()}
	s.count.Shrink, s.count.Squeeze, s.count.Align = true, true, fyne.TextAlignTrailing
	s.previous, s.next = s.stepButton("Previous", -1), s.stepButton("Next", +1)
	s.filter = newFilter(b)
	timeline, redraw := newTimeline(b, s.filter)
	s.filter.changed = func() {
		s.sort()
		redraw()
	}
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
	below := b.Watch(workbench.RunChanged, container.NewStack(s.list, s.story), s.sort)
	below = b.Watch(workbench.RunChanged|workbench.SelectionChanged, below, s.tell)
	half := func(o fyne.CanvasObject) fyne.CanvasObject {
		const leastHeight = 160 // in a lower window the tab scrolls
		return kit.Grow(1, kit.Height(leastHeight, o))
	}
	return container.NewVScroll(kit.Column(kit.Gap, half(kit.ChartCard(timeline)), half(below)))
}

// sort lists the current run's requests off the UI thread.
func (s *screen) sort() {
	run, query := s.b.Run(), s.query
	if run == nil {
		s.sorting.Drop()
		s.run, s.ids = nil, nil
		s.count.SetText("")
		s.table.Refresh()
		return
	}
	query.Keep = s.filter.keep(run)
	job.Start(s.sorting, "Sorting", func(context.Context, job.Report) ([]int32, error) { return query.IDs(run), nil }, func(ids []int32, err error) {
		if err != nil {
			return
		}
		if len(ids) != len(s.ids) {
			s.table.List.ScrollToTop()
		}
		s.run, s.ids = run, ids
		s.count.SetText(figure.Count(len(ids)) + " of " + figure.Count(len(run.Requests)))
		s.table.Refresh()
		s.offerSteps()
	})
}

// tell shows the chosen request, or the table if there is none.
func (s *screen) tell() {
	id, ok := s.b.Selected()
	run, tr := s.b.Run(), s.b.Current().Trace
	if !ok || run == nil {
		s.telling.Drop()
		s.show(nil)
		return
	}
	job.Start(s.telling, "", func(context.Context, job.Report) (*explain.Story, error) { return explain.Request(run, id) }, func(story *explain.Story, err error) {
		if err != nil {
			s.show(nil)
			return
		}
		s.show(kit.Column(6, s.storyBar(run, id), kit.Grow(1, newStory(story, describe.Split(run, tr), s.b.Select))))
	})
}

func (s *screen) show(story fyne.CanvasObject) {
	if s.story.Objects = nil; story != nil {
		s.story.Objects = []fyne.CanvasObject{story}
	}
	kit.SetVisible(s.list, story == nil)
	s.story.Refresh()
}

// neighbour is the request so many rows after the chosen one in the table.
func (s *screen) neighbour(rows int) (id int, ok bool) {
	at := slices.Index(s.ids, int32(s.b.SelectedOrNone()))
	if at < 0 || at+rows < 0 || at+rows >= len(s.ids) {
		return 0, false
	}
	return int(s.ids[at+rows]), true
}

func (s *screen) stepButton(label string, rows int) *widget.Button {
	return kit.Quiet(label, nil, func() {
		if id, ok := s.neighbour(rows); ok {
			s.b.Select(id)
		}
	})
}

func (s *screen) offerSteps() {
	_, hasPrevious := s.neighbour(-1)
	_, hasNext := s.neighbour(+1)
	kit.SetEnabled(s.previous, hasPrevious)
	kit.SetEnabled(s.next, hasNext)
}

func (s *screen) storyBar(run *result.Run, id int) fyne.CanvasObject {
	s.offerSteps()
	outcome := outcomeCell(run, id, &run.Requests[id])
	return kit.Row(8, kit.Quiet("All requests", theme.NavigateBackIcon(), func() { s.b.Select(-1) }),
		kit.Strong("Request "+strconv.Itoa(id)), kit.NewBadge(outcome.Text, outcome.Tone), kit.Grow(1, nil),
		kit.Quiet("Zoom to it", nil, func() { zoomTo(s.b, id) }), s.previous, s.next)
}
