package planning

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
)

const formWidth = 264

// newForm is the column of a search's settings, under the workbench's SLOs.
func newForm(b *bench.Bench, controls ...fyne.CanvasObject) fyne.CanvasObject {
	assumed := kit.Note("With none, a chat's SLOs are assumed.")
	follow := func() { kit.SetVisible(assumed, len(b.Scenario().SLOs) == 0) }
	b.On(bench.ScenarioChanged, follow)
	follow()
	list := kit.Column(4, append([]fyne.CanvasObject{kit.Strong("SLOs"), home.NewSLOEditor(b), assumed}, controls...)...)
	return kit.NewSurface(kit.Inset(1, 3, container.NewVScroll(kit.Inset(9, 6, list))))
}

func section(title string) fyne.CanvasObject { return kit.Inset(0, 3, kit.Strong(title)) }

// option is one entry of a choice.
type option[T comparable] struct {
	label string
	value T
}

// newChoice is a dropdown that sets a variable, which starts at the first option.
func newChoice[T comparable](label string, chosen *T, options ...option[T]) *kit.Dropdown {
	var dropdown *kit.Dropdown
	take := func(o option[T]) {
		*chosen = o.value
		dropdown.Value.SetText(o.label)
	}
	dropdown = kit.NewDropdown(label, func() (items []*fyne.MenuItem) {
		for _, o := range options {
			items = append(items, &fyne.MenuItem{Label: o.label, Checked: o.value == *chosen, Action: func() { take(o) }})
		}
		return items
	})
	take(options[0])
	return dropdown
}

// plotView is a chart on which a click opens a scenario.
type plotView struct {
	*kit.ChartView
	plot searches.Plot
}

func (s *session) newPlot() *plotView {
	v := &plotView{ChartView: kit.NewChartView(nil)}
	v.OnTapped = func(hit chart.Hit) {
		// While results arrive, the picture may be of an earlier plot, whose marks were others.
		if picture := v.Picture(); v.plot.At != nil && picture != nil && picture.Chart == v.plot.Chart {
			s.open(v.plot.At(hit))
		}
	}
	return v
}

func (v *plotView) show(plot searches.Plot) {
	v.plot = plot
	v.Set(plot.Chart)
}

// tableView shows a report's table, whose columns may change. A click on a row opens its scenario.
type tableView struct {
	*fyne.Container
	session *session
	none    *kit.Text
	data    searches.Table
	columns []kit.TableColumn
	table   *kit.Table
}

func (s *session) newTable() *tableView {
	return &tableView{Container: container.NewStack(), session: s, none: kit.Paragraph("").In(kit.Muted)}
}

// show draws a table, or says why it has no rows.
func (v *tableView) show(data searches.Table, whyNone string) {
	v.data = data
	if len(data.Rows) == 0 {
		v.none.SetText(whyNone)
		v.columns, v.Objects = nil, []fyne.CanvasObject{kit.Inset(8, 8, kit.Column(0, v.none))}
	} else if columns := columnsOf(data); !slices.Equal(columns, v.columns) {
		v.columns, v.table = columns, kit.NewTable(columns, func() int { return len(v.data.Rows) }, v.cell)
		v.table.OnSelected = func(row int) {
			v.table.List.UnselectAll()
			v.session.open(v.data.Rows[row].Scenario)
		}
		v.Objects = []fyne.CanvasObject{v.table}
	}
	v.Refresh()
}

// columnsOf gives each column of figures the width of its longest, and shares the rest among those of words.
func columnsOf(data searches.Table) []kit.TableColumn {
	const padding, grain = 14, 8
	width := func(text string) float32 {
		return fyne.MeasureText(text, theme.TextSize(), fyne.TextStyle{}).Width / kit.Scaled(1)
	}
	columns := make([]kit.TableColumn, len(data.Columns))
	for i, c := range data.Columns {
		// Words that follow figures would run into them from the left.
		if columns[i] = (kit.TableColumn{Title: c.Title, Numeric: i > 0 || c.Numeric}); c.Numeric {
			longest := width(c.Title)
			for _, row := range data.Rows {
				longest = max(longest, width(row.Cells[i]))
			}
			columns[i].Width = float32((int(longest) + padding + grain) / grain * grain)
		}
	}
	return columns
}

func (v *tableView) cell(row, column int) kit.Cell {
	if row >= len(v.data.Rows) || column >= len(v.data.Columns) {
		return kit.Cell{}
	}
	r := &v.data.Rows[row]
	cell := kit.Cell{Text: r.Cells[column]}
	if r.Missed && column == len(r.Cells)-1 {
		cell.Tone = kit.Bad
	}
	return cell
}

// tab is a page of a screen's lower half, with its tables side by side.
func tab(name string, cards ...fyne.CanvasObject) kit.Tab {
	return kit.Tab{Name: name, Build: func() fyne.CanvasObject { return kit.Row(kit.Gap, cards...) }}
}

// card puts the table on a surface that takes a share of its row.
func (v *tableView) card(weight float32) fyne.CanvasObject {
	return kit.Grow(weight, kit.NewSurface(kit.Inset(4, 2, v.Container)))
}
