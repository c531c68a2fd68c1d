package kit

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/chart"
)

// tooltip shows a chart's reading beside the pointer.
type tooltip struct {
	box   *fyne.Container
	back  canvas.Rectangle
	title *Text
	lines *fyne.Container
	rows  []tipRow
}

type tipRow struct {
	line        *fyne.Container
	swatch      *canvas.Rectangle
	name, value *Text
}

const mostTipRows = 14

func (t *tooltip) init() {
	t.title = Caption("").In(Plain)
	t.title.Style.Bold = true
	t.lines = Column(0, t.title)
	t.box = container.NewStack(&t.back, Inset(8, 5, t.lines))
	t.box.Hidden = true
}

func (t *tooltip) row(i int) tipRow {
	if i == len(t.rows) {
		r := tipRow{swatch: &canvas.Rectangle{CornerRadius: 2}, name: Caption(""), value: Caption("").In(Plain)}
		r.swatch.SetMinSize(fyne.NewSquareSize(8))
		r.line = Row(5, r.swatch, r.name, Grow(1, Width(4, Caption(""))), r.value)
		t.rows = append(t.rows, r)
		t.lines.Add(r.line)
	}
	return t.rows[i]
}

// showHint is show for something small, which the tooltip must not cover.
func (t *tooltip) showHint(hint chart.Reading, at fyne.Position, within fyne.Size) {
	clearance := Scaled(26)
	if at.Y > within.Height/2 {
		clearance = -Scaled(52)
	}
	t.show(hint, at.AddXY(0, clearance), within)
}

func (t *tooltip) show(reading chart.Reading, at fyne.Position, within fyne.Size) {
	if reading.Title == "" && len(reading.Rows) == 0 {
		hide(t.box)
		return
	}
	t.title.Text, t.title.Hidden = reading.Title, reading.Title == ""
	for _, r := range t.rows {
		r.line.Hidden = true
	}
	for i, value := range reading.Rows[:min(len(reading.Rows), mostTipRows)] {
		r := t.row(i)
		r.line.Hidden, r.name.Text, r.value.Text, r.swatch.FillColor = false, value.Name, value.Value, color.Transparent
		if value.Color != chart.Auto {
			r.swatch.FillColor = Palette().Of(value.Color)
		}
	}
	t.back.FillColor, t.back.StrokeColor = theme.Color(ColorCard), theme.Color(theme.ColorNameInputBorder)
	t.back.StrokeWidth, t.back.CornerRadius = 1, 5
	t.box.Hidden = false
	t.box.Refresh()

	const gap = 14
	size, x := t.box.MinSize(), at.X+gap
	if x+size.Width > within.Width {
		x = max(0, at.X-gap-size.Width)
	}
	// It may rise over the charts above, which are painted earlier, but never sink under those below.
	place(t.box, whole(x), whole(min(max(at.Y-size.Height/2, 0), within.Height-size.Height)), size.Width, size.Height)
	repaint(t.box)
}
