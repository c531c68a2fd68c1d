// Package table holds the one plain table that the terminal, the window and reports all show.
// Its cells are text and may be users' own, so whatever shows a table escapes them.
package table

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"tailroom/app/internal/text"
	"tailroom/replay/scenario"
)

// Table is rows of text under headings. A row may have more or fewer cells than there are columns.
type Table struct {
	Title   string // may be empty
	Columns []Column
	Rows    []Row
	Note    string // goes under it
}

// Column is a heading, with how its cells are aligned.
type Column struct {
	Title   string
	Numeric bool // aligned to the right
	Run     int  // in a comparison, the run whose colour it bears, from 1
}

// Row is one line of a Table.
type Row struct {
	Cells    []string
	Missed   bool               // its last cell tells of a missed SLO
	Scenario *scenario.Scenario // that it stands for, or nil

	Leads   bool     // it starts a group of rows
	Merged  bool     // all cells after the first are the same, and may be shown as one
	Changes []Change // nil, or one for each cell
}

// Change is how a cell differs from a baseline, as in −41%.
type Change struct {
	Text          string
	Better, Worse bool
	Met, Missed   bool // in their place, for an SLO
}

// New starts a table. A heading that begins with > heads a column of figures.
func New(headings ...string) *Table {
	t := new(Table)
	for _, heading := range headings {
		title, numeric := strings.CutPrefix(heading, ">")
		t.Columns = append(t.Columns, Column{Title: title, Numeric: numeric})
	}
	return t
}

// Titled sets the title and returns the table.
func (t *Table) Titled(title string) *Table {
	t.Title = title
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, Row{Cells: cells}) }

// Headings lists the columns' titles, or nothing when all of them are empty.
func (t *Table) Headings() []string {
	var headings []string
	for _, c := range t.Columns {
		headings = append(headings, c.Title)
	}
	if strings.Join(headings, "") == "" {
		return nil
	}
	return headings
}

// Width counts the columns, with those that only some row has.
func (t *Table) Width() int {
	width := len(t.Columns)
	for _, row := range t.Rows {
		width = max(width, len(row.Cells))
	}
	return width
}

// IsNumeric reports whether a column holds figures.
func (t *Table) IsNumeric(column int) bool {
	return column < len(t.Columns) && t.Columns[column].Numeric
}

// Cell is the text in a column, which is empty past the row's end.
func (r Row) Cell(column int) string {
	if column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Change is the change in a column, if there is one.
func (r Row) Change(column int) Change {
	if column >= len(r.Changes) {
		return Change{}
	}
	return r.Changes[column]
}

// MissedAt reports whether a cell is the one that tells of a missed SLO.
func (r Row) MissedAt(column int) bool { return r.Missed && column == len(r.Cells)-1 }

// String lines the headings and rows up for a terminal, with control characters spelt out.
// The title, the note and changes are left to the caller.
func (t *Table) String() string {
	var lines [][]string
	if headings := t.Headings(); headings != nil {
		lines = append(lines, headings)
	}
	for _, row := range t.Rows {
		lines = append(lines, slices.Clone(row.Cells))
	}
	widths := make([]int, t.Width())
	for _, cells := range lines {
		for i := range cells {
			cells[i] = text.Line(cells[i])
			widths[i] = max(widths[i], uniseg.StringWidth(cells[i]))
		}
	}
	var out strings.Builder
	for _, cells := range lines {
		for i, cell := range cells {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			if t.IsNumeric(i) {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}
