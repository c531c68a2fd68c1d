package runs

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/report"
	"tailroom/app/internal/table"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
)

const (
	nameWidth  = 130
	valueWidth = 58 // at least, so that changes line up
)

// swatch is a bar in the colour of a run's lines, which follows the theme.
type swatch struct {
	widget.BaseWidget
	run int
	bar canvas.Rectangle
}

func (s *swatch) CreateRenderer() fyne.WidgetRenderer {
	s.bar.FillColor, s.bar.CornerRadius = kit.Palette().Of(chart.Series(s.run)), 1.5
	s.bar.SetMinSize(fyne.NewSize(16, 3))
	return swatchRenderer{widget.NewSimpleRenderer(&s.bar), s}
}

type swatchRenderer struct {
	fyne.WidgetRenderer
	swatch *swatch
}

func (r swatchRenderer) Refresh() {
	r.swatch.bar.FillColor = kit.Palette().Of(chart.Series(r.swatch.run))
	r.WidgetRenderer.Refresh()
}

// runHeading is a run's title over its colour.
func (c *comparison) runHeading(run int) fyne.CanvasObject {
	mark := &swatch{run: run}
	mark.ExtendBaseWidget(mark)
	return kit.Column(2, kit.Label(c.Runs[run].Title).Shrinking(), mark)
}

// tableCard draws a table of a comparison, with a column for each run.
func (c *comparison) tableCard(figures report.Table) fyne.CanvasObject {
	t, width := c.Flatten(figures), float32(0)
	for _, row := range t.Rows {
		label, flag := rowName(row.Cell(0))
		widest := max(kit.Label(label).MinSize().Width, kit.Caption(flag).MinSize().Width)
		width = max(width, min(widest/kit.Scaled(1)+4, 220))
	}
	line := func(name fyne.CanvasObject, cells []fyne.CanvasObject) fyne.CanvasObject {
		row := kit.Row(kit.Gap, kit.Width(width, name))
		for _, cell := range cells {
			row.Add(kit.Grow(1, cell))
		}
		return row
	}
	var heads []fyne.CanvasObject
	for run := range c.Runs {
		heads = append(heads, c.runHeading(run))
	}
	lines := kit.Column(2, line(kit.Label(""), heads))
	for i, row := range t.Rows {
		if i > 0 && (row.Leads || figures.IsWords()) {
			lines.Add(widget.NewSeparator())
		}
		label, flag := rowName(row.Cell(0))
		name := kit.Column(0, kit.Paragraph(label).In(kit.Muted))
		if flag != "" {
			name.Add(kit.Note(flag))
		}
		lines.Add(line(name, cellsOf(t, row)))
	}
	if t.Note != "" {
		lines.Add(kit.Inset(0, 2, kit.Note(t.Note)))
	}
	return kit.Card(t.Title, lines)
}

// cellsOf draws the runs' cells of a row.
func cellsOf(t *table.Table, row table.Row) (cells []fyne.CanvasObject) {
	if row.Merged {
		row.Cells = row.Cells[:2]
	}
	for i := 1; i < len(row.Cells); i++ {
		value := row.Cells[i]
		if !t.IsNumeric(i) {
			cells = append(cells, kit.Paragraph(value))
			continue
		}
		figure := container.NewStack(kit.Width(valueWidth, kit.Label("")), kit.Label(value))
		cells = append(cells, kit.Row(3, figure, kit.Grow(1, changeText(row.Change(i)))))
	}
	return cells
}

// changeText keeps green and red for SLOs, and says in a word whether any other change is for the better.
func changeText(change table.Change) *kit.Text {
	words, tone := change.Text, kit.Muted
	switch {
	case change.Met:
		tone = kit.Met
	case change.Missed:
		tone = kit.Missed
	case change.Better:
		words, tone = words+" better", kit.Accent
	case change.Worse:
		words, tone = words+" worse", kit.Plain
	}
	text := kit.Caption(words).In(tone).Shrinking()
	text.Style.Bold, text.Squeeze = tone != kit.Muted, true
	return text
}

// rowName names a knob as its control does, over its flag, and leaves any other name as it is.
func rowName(name string) (label, flag string) {
	if knob, err := scenario.Lookup(name); err == nil && knob.Name == name {
		return knob.Label, "--" + knob.Flag()
	}
	return name, ""
}
