package runs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/store"
)

// list is the table of runs under its search field.
type list struct {
	screen   *screen
	database string
	rows     []store.Entry // those that match, in order

	search  *kit.Entry
	table   *kit.Table
	leftOut int // how many of the optional columns the table has no room for
	noMatch fyne.CanvasObject
	content fyne.CanvasObject

	order func(a, b store.Entry) int
}

type column struct {
	kit.TableColumn
	cell    func(*store.Entry) kit.Cell
	compare func(a, b *store.Entry) int // nil to order by the cell's text
}

func columns() []column {
	muted := func(s string) kit.Cell { return kit.Cell{Text: s, Tone: kit.Muted} }
	return []column{
		{kit.TableColumn{Title: "Id", Width: 46, Numeric: true},
			func(e *store.Entry) kit.Cell { return muted(strconv.FormatInt(e.ID, 10)) },
			func(a, b *store.Entry) int { return cmp.Compare(a.ID, b.ID) }},
		{kit.TableColumn{Title: "Name"}, func(e *store.Entry) kit.Cell { return kit.Cell{Text: e.Name, Bold: true} }, nil},
		{kit.TableColumn{Title: "Deployment"}, deploymentCell, nil},
		{kit.TableColumn{Title: "Tags", Width: 96}, func(e *store.Entry) kit.Cell { return kit.Cell{Text: strings.Join(e.Tags, " "), Tone: kit.Accent} }, nil},
		{kit.TableColumn{Title: "Timing", Width: 82}, func(e *store.Entry) kit.Cell { return muted(string(e.Timing)) }, nil},
		{kit.TableColumn{Title: "TTFT p99", Width: 80, Numeric: true},
			func(e *store.Entry) kit.Cell { return kit.Cell{Text: e.TTFTP99.String()} },
			func(a, b *store.Entry) int { return cmp.Compare(a.TTFTP99, b.TTFTP99) }},
		{kit.TableColumn{Title: "ITL p99", Width: 74, Numeric: true},
			func(e *store.Entry) kit.Cell { return kit.Cell{Text: e.ITLP99.String()} },
			func(a, b *store.Entry) int { return cmp.Compare(a.ITLP99, b.ITLP99) }},
		{kit.TableColumn{Title: "SLO", Width: 62}, sloCell, nil},
		{kit.TableColumn{Title: "Saved", Width: 100},
			func(e *store.Entry) kit.Cell { return muted(e.Created.Local().Format("2 Jan 15:04")) },
			func(a, b *store.Entry) int { return a.Created.Compare(b.Created) }},
	}
}

// deploymentCell has the GPUs first, since a narrow column loses its end.
func deploymentCell(e *store.Entry) kit.Cell {
	model, gpus := describe.Stored(e.Deployment, e.Settings)
	if gpus == figure.Absent {
		return kit.Cell{Text: model}
	}
	return kit.Cell{Text: gpus + ", " + model}
}

func sloCell(e *store.Entry) kit.Cell {
	switch {
	case e.SLOMet == nil:
		return kit.Cell{Text: figure.Absent, Tone: kit.Muted}
	case *e.SLOMet:
		return kit.Cell{Text: "met", Tone: kit.Met}
	}
	return kit.Cell{Text: "missed", Tone: kit.Missed}
}

func newList(s *screen) *list {
	l := &list{screen: s, search: kit.NewEntry("Search names, notes, traces and knobs, or tag:NAME")}
	l.search.OnChanged = func(string) { l.arrange() }
	l.noMatch = kit.Placeholder("No run matches",
		"Every word must be in a run's name, tags, note, trace, deployment or knobs.")
	l.newTable()
	l.content = container.New(l, l.table, l.noMatch)
	return l
}

// optionalColumns are left out in this order where they would crowd out the names. The details have them all.
var optionalColumns = []string{"Tags", "Saved", "Timing"}

func columnsWithout(leftOut int) []column {
	titles := optionalColumns[:leftOut]
	return slices.DeleteFunc(columns(), func(c column) bool { return slices.Contains(titles, c.Title) })
}

// widthOf is what some columns need, if those that share the spare room are to be read.
func widthOf(columns []column) (width float32) {
	const readable = 190
	for _, c := range columns {
		width += cmp.Or(c.Width, readable)
	}
	return kit.Scaled(width)
}

// MinSize implements fyne.Layout.
func (l *list) MinSize([]fyne.CanvasObject) fyne.Size { return l.table.MinSize() }

// Layout implements fyne.Layout. It gives the table the columns that there is room for.
func (l *list) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	leftOut := 0
	for leftOut < len(optionalColumns) && widthOf(columnsWithout(leftOut)) > size.Width {
		leftOut++
	}
	changed := leftOut != l.leftOut && size.Width > 0
	if changed {
		l.leftOut, l.order = leftOut, nil
		l.newTable()
		objects[0] = l.table
	}
	for _, o := range objects {
		o.Resize(size)
	}
	if changed {
		l.arrange()
	}
}

func (l *list) newTable() {
	s, all := l.screen, columnsWithout(l.leftOut)
	var heads []kit.TableColumn
	for _, c := range all {
		heads = append(heads, c.TableColumn)
	}
	l.table = kit.NewTable(heads, func() int { return len(l.rows) }, func(row, column int) kit.Cell { return all[column].cell(&l.rows[row]) })
	l.table.Checked = func(row int) bool { return slices.Contains(s.ticked, l.rows[row].ID) }
	l.table.OnChecked = func(row int, on bool) { s.tick(l.rows[row].ID, on) }
	l.table.OnSelected = func(row int) { s.details.show(new(l.rows[row])) }
	l.table.OnOpened = func(row int) { s.bench.OpenStored(l.rows[row].ID) }
	l.table.OnSort = func(column int, descending bool) {
		l.order = func(a, b store.Entry) int {
			if descending {
				a, b = b, a
			}
			return all[column].order(&a, &b)
		}
		l.arrange()
	}
}

func (c *column) order(a, b *store.Entry) int {
	if c.compare != nil {
		return c.compare(a, b)
	}
	return strings.Compare(strings.ToLower(c.cell(a).Text), strings.ToLower(c.cell(b).Text))
}

// arrange filters and sorts the runs, and keeps the selected one if it is still listed.
func (l *list) arrange() {
	s := l.screen
	l.rows = slices.DeleteFunc(slices.Clone(s.entries), func(e store.Entry) bool { return !e.Matches(l.search.Text) })
	if l.order != nil {
		slices.SortStableFunc(l.rows, l.order)
	}
	kit.SetVisible(l.noMatch, len(l.rows) == 0)
	selected := slices.IndexFunc(l.rows, func(e store.Entry) bool { return s.details.entry != nil && e.ID == s.details.entry.ID })
	l.table.List.UnselectAll()
	l.table.Refresh()
	if len(l.rows) > 0 {
		l.table.List.Select(max(selected, 0))
	} else {
		s.details.show(nil)
	}
	s.showTicks()
}
