package kit

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/table"
)

// TableView scrolls through a plain table, whose columns may change.
type TableView struct {
	*fyne.Container
	Data     *table.Table // that it shows; change it with Set
	OnTapped func(table.Row)
	none     *Text
	columns  []TableColumn
}

// NewTableView returns an empty view, which tells of each click on a row.
func NewTableView(onTapped func(table.Row)) *TableView {
	return &TableView{Container: container.NewStack(), Data: table.New(), OnTapped: onTapped, none: Paragraph("").In(Muted)}
}

// Set draws a table, or says why it has no rows.
func (v *TableView) Set(data *table.Table, whyNone string) {
	v.Data = data
	switch columns := columnsOf(data); {
	case len(data.Rows) == 0:
		v.none.SetText(whyNone)
		v.columns, v.Objects = nil, []fyne.CanvasObject{Inset(8, 8, Column(0, v.none))}
	case !slices.Equal(columns, v.columns):
		list := NewTable(columns, func() int { return len(v.Data.Rows) }, v.cell)
		list.OnSelected = func(row int) {
			list.List.UnselectAll()
			v.OnTapped(v.Data.Rows[row])
		}
		v.columns, v.Objects = columns, []fyne.CanvasObject{list}
	}
	v.Refresh()
}

// Card puts the table on a surface that takes a share of its row.
func (v *TableView) Card(weight float32) fyne.CanvasObject {
	return Grow(weight, NewSurface(Inset(4, 2, v.Container)))
}

// columnsOf gives each column of figures the width of its longest, and shares the rest among those of words.
// Those have at least the room for a short phrase.
func columnsOf(data *table.Table) []TableColumn {
	const padding, grain, phrase = 14, 8, 184
	width := func(text string) float32 {
		return fyne.MeasureText(text, theme.TextSize(), fyne.TextStyle{}).Width / Scaled(1)
	}
	columns := make([]TableColumn, len(data.Columns))
	for i, c := range data.Columns {
		// Words that follow figures would run into them from the left.
		columns[i] = TableColumn{Title: c.Title, Numeric: i > 0 || c.Numeric}
		longest := width(c.Title)
		for _, row := range data.Rows {
			longest = max(longest, width(row.Cell(i)))
		}
		if room := float32((int(longest) + padding + grain) / grain * grain); c.Numeric {
			columns[i].Width = room
		} else {
			columns[i].Least = min(room, phrase)
		}
	}
	return columns
}

func (v *TableView) cell(row, column int) Cell {
	if row >= len(v.Data.Rows) {
		return Cell{}
	}
	cell := Cell{Text: v.Data.Rows[row].Cell(column)}
	if r := v.Data.Rows[row]; r.MissedAt(column) || r.Change(column).Missed {
		cell.Tone = Missed
	}
	return cell
}

// WholeTable draws every row of a short table, without its title, for a card or a page that scrolls.
func WholeTable(t *table.Table) fyne.CanvasObject {
	width := t.Width()
	line := func(row table.Row, style func(string) *Text) fyne.CanvasObject {
		cells := Row(4)
		for i := range width {
			shown := style(row.Cell(i)).Shrinking()
			if t.IsNumeric(i) {
				shown.Align = fyne.TextAlignTrailing
			}
			if row.MissedAt(i) {
				shown.Tone = Missed
			}
			cells.Add(Grow(1, shown))
		}
		return cells
	}
	lines := Column(2)
	if headings := t.Headings(); headings != nil {
		lines.Add(line(table.Row{Cells: headings}, Caption))
		lines.Add(widget.NewSeparator())
	}
	for _, row := range t.Rows {
		lines.Add(line(row, Label))
	}
	return lines
}
