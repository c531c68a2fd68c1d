package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// TableColumn describes one column of a Table.
type TableColumn struct {
	Title   string
	Width   float32 // 0 shares the room that is left
	Least   float32 // of a column that shares the room
	Numeric bool    // aligned to the right
}

// Cell is what a Table shows in one place.
type Cell struct {
	Text string
	Tone Tone
	Bold bool
}

// Table shows any number of rows, and asks only for the cells in sight. Its
// owner keeps the data, sorts it when told to, and then calls Refresh. Set the
// fields before it is first shown.
type Table struct {
	widget.BaseWidget
	OnSelected func(row int)
	OnOpened   func(row int)                     // on a double click or Return
	OnSort     func(column int, descending bool) // makes the titles pressable

	// Checked and OnChecked put a box before each row, for choosing several.
	Checked   func(row int) bool
	OnChecked func(row int, checked bool)

	List *widget.List // for selecting and scrolling

	list       *tableList
	columns    []TableColumn
	cell       func(row, column int) Cell
	titles     []*Text
	sorted     int
	descending bool
}

// NewTable returns a table over its owner's data.
func NewTable(columns []TableColumn, rows func() int, cell func(row, column int) Cell) *Table {
	t := &Table{columns: columns, cell: cell, sorted: -1}
	t.list = newTableList(t, rows)
	t.List = &t.list.List
	for _, c := range columns {
		title := c.text(Caption(c.Title))
		title.Style.Bold = true
		t.titles = append(t.titles, title)
	}
	t.ExtendBaseWidget(t)
	return t
}

func (c TableColumn) text(t *Text) *Text {
	if c.Numeric {
		t.Align = fyne.TextAlignTrailing
	}
	return t.Shrinking()
}

func (c TableColumn) hold(o fyne.CanvasObject) fyne.CanvasObject {
	if c.Width == 0 {
		return Grow(1, Width(c.Least, o))
	}
	return Width(c.Width, o)
}

const checkWidth = 30

// tableRow is the widgets of one row in sight.
type tableRow struct {
	widget.BaseWidget
	line  *fyne.Container
	check *widget.Check
	cells []*Text
}

func (r *tableRow) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(r.line) }

func (t *Table) newRow() fyne.CanvasObject {
	openable := &openableRow{tableRow: tableRow{line: Row(0)}, list: t.list}
	r := &openable.tableRow
	if t.Checked != nil {
		r.check = &widget.Check{}
		r.line.Add(Width(checkWidth, r.check))
	}
	for _, c := range t.columns {
		text := c.text(Label(""))
		r.cells = append(r.cells, text)
		r.line.Add(c.hold(Inset(6, 3, text)))
	}
	if t.OnOpened != nil {
		r.ExtendBaseWidget(openable)
		return openable
	}
	r.ExtendBaseWidget(r)
	return r
}

func (t *Table) fillRow(row int, o fyne.CanvasObject) {
	r, _ := o.(*tableRow)
	if openable, ok := o.(*openableRow); ok {
		r, openable.row = &openable.tableRow, row
	}
	for column, text := range r.cells {
		cell := t.cell(row, column)
		text.Text, text.Tone, text.Style.Bold = cell.Text, cell.Tone, cell.Bold
		text.Refresh()
	}
	if r.check != nil {
		r.check.OnChanged = nil
		r.check.SetChecked(t.Checked(row))
		r.check.OnChanged = func(checked bool) { t.OnChecked(row, checked) }
	}
}

// MarkSorted shows which column the rows are in order of; -1 for none.
func (t *Table) MarkSorted(column int, descending bool) {
	t.sorted, t.descending = column, descending
	for i, title := range t.titles {
		switch name := t.columns[i].Title; {
		case i != column:
			title.Set(name, Muted)
		case descending:
			title.Set(name+" ↓", Accent)
		default:
			title.Set(name+" ↑", Accent)
		}
	}
}

// SortBy does what pressing a title does. Numbers start from the largest.
func (t *Table) SortBy(column int) {
	descending := t.columns[column].Numeric
	if column == t.sorted {
		descending = !t.descending
	}
	t.MarkSorted(column, descending)
	t.List.UnselectAll()
	t.OnSort(column, descending)
	t.List.ScrollToTop()
	t.Refresh()
}

// CreateRenderer implements fyne.Widget.
func (t *Table) CreateRenderer() fyne.WidgetRenderer {
	head := Row(0)
	if t.Checked != nil {
		head.Add(Width(checkWidth, Label("")))
	}
	for i, c := range t.columns {
		var title fyne.CanvasObject = Inset(6, 5, t.titles[i])
		if t.OnSort != nil {
			title = NewPressable(title, func() { t.SortBy(i) })
		}
		head.Add(c.hold(title))
	}
	// Columns too wide for the window scroll, rather than widening it.
	return widget.NewSimpleRenderer(container.NewHScroll(Column(0, head, widget.NewSeparator(), Grow(1, t.list))))
}
