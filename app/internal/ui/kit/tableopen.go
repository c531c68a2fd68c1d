package kit

import (
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"
)

// tableList is a table's list. Where rows can be opened, the arrows move the
// selection itself, Space ticks the selected row and Return opens it.
type tableList struct {
	widget.List
	table    *Table
	selected int // or -1
	tapped   time.Time
}

func newTableList(t *Table, rows func() int) *tableList {
	l := &tableList{table: t, selected: -1}
	l.Length, l.CreateItem, l.UpdateItem = rows, t.newRow, t.fillRow
	l.OnSelected = func(row int) {
		if l.selected = row; t.OnSelected != nil {
			t.OnSelected(row)
		}
	}
	l.ExtendBaseWidget(l)
	return l
}

// FocusGained leaves out the list's own cursor where the selection is the cursor.
func (l *tableList) FocusGained() {
	if l.table.OnOpened == nil {
		l.List.FocusGained()
	}
}

func (l *tableList) TypedKey(key *fyne.KeyEvent) {
	switch t, row := l.table, l.selected; {
	case t.OnOpened == nil:
		l.List.TypedKey(key)
	case key.Name == fyne.KeyDown:
		l.Select(row + 1)
	case key.Name == fyne.KeyUp:
		l.Select(row - 1)
	case row < 0 || row >= l.Length():
	case key.Name == fyne.KeyReturn || key.Name == fyne.KeyEnter:
		t.OnOpened(row)
	case key.Name == fyne.KeySpace && t.Checked != nil:
		t.OnChecked(row, !t.Checked(row))
		l.RefreshItem(row)
	}
}

// openableRow selects on a click and opens on a second. Being fyne.DoubleTappable would delay the first.
type openableRow struct {
	tableRow
	list *tableList
	row  int
}

func (r *openableRow) Tapped(*fyne.PointEvent) {
	l := r.list
	double := l.selected == r.row && time.Since(l.tapped) < doubleClick
	l.tapped = time.Now()
	Focus(l)
	if l.Select(r.row); double {
		l.table.OnOpened(r.row)
	}
}

const doubleClick = 400 * time.Millisecond
