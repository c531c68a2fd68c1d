package planning

import (
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/table"
	"tailroom/app/internal/ui/kit"
)

const minChartHeight, minTableHeight = 190, 130

// plotView is a chart on which a click opens a scenario.
type plotView struct {
	*kit.ChartView
	plot searches.Plot
}

func (s *session) newPlot() *plotView {
	v := &plotView{ChartView: kit.NewChartView(nil)}
	v.OnTapped = func(hit chart.Hit) {
		// While results arrive, the picture may be of an earlier plot, whose marks were others.
		if v.plot.At != nil && !v.Busy() {
			s.open(v.plot.At(hit))
		}
	}
	return v
}

func (v *plotView) show(plot searches.Plot) {
	v.plot = plot
	v.Set(plot.Chart)
}

// newTable returns a view in which a click on a row opens its scenario.
func (s *session) newTable() *kit.TableView {
	return kit.NewTableView(func(row table.Row) { s.open(row.Scenario) })
}

// charts puts plots side by side, with a share of their column.
func charts(weight float32, plots ...*plotView) fyne.CanvasObject {
	row := kit.Row(kit.Gap)
	for _, plot := range plots {
		row.Add(kit.Grow(1, kit.ChartCard(plot.ChartView)))
	}
	return kit.Grow(weight, kit.Height(minChartHeight, row))
}

// rows gives a table that shares a column the height of a few rows.
func rows(view *kit.TableView) fyne.CanvasObject {
	return kit.Grow(1, kit.Height(minTableHeight, view.Card(1)))
}

// centred holds wrapped text in the middle of its row's height.
func centred(text *kit.Text) fyne.CanvasObject {
	return kit.Column(0, kit.Grow(1, nil), text, kit.Grow(1, nil))
}

// prose is a card of text that scrolls.
func prose(texts ...fyne.CanvasObject) fyne.CanvasObject {
	return kit.Grow(1, kit.Card("", container.NewVScroll(kit.Column(6, texts...))))
}

// paragraphs writes a search's notes in the window's words, each on a line of its own.
func paragraphs(notes ...string) string {
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return searches.WithLabels(strings.Join(notes, "\n"))
}

// tab is a page with its cards side by side.
func tab(name string, cards ...fyne.CanvasObject) kit.Tab {
	return kit.Tab{Name: name, Build: func() fyne.CanvasObject { return kit.Row(kit.Gap, cards...) }}
}
