package kit

import (
	"math"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/chart"
)

// MouseDown implements desktop.Mouseable.
func (v *ChartView) MouseDown(e *desktop.MouseEvent) {
	v.pointer.pressed, v.pointer.onStrip = e.Position.X, v.spot(e.Position).Kind == chart.OnOverview
	v.pointer.panning = e.Modifier&fyne.KeyModifierShift != 0 || e.Button == desktop.MouseButtonTertiary
}

// MouseUp implements desktop.Mouseable.
func (*ChartView) MouseUp(*desktop.MouseEvent) {}

// Cursor implements desktop.Cursorable.
func (v *ChartView) Cursor() desktop.Cursor {
	switch kind := v.spot(v.pointer.at).Kind; {
	case kind == chart.OnTitle:
		return desktop.DefaultCursor
	case kind != chart.OnNothing, v.OnTapped != nil,
		v.OnRequest != nil && v.picture != nil && v.picture.Chart.Request != nil:
		return desktop.PointerCursor
	case v.overTime():
		return desktop.CrosshairCursor
	}
	return desktop.DefaultCursor
}

// Dragged selects a range to zoom to, or pans with Shift or the middle button.
func (v *ChartView) Dragged(e *fyne.DragEvent) {
	if !v.overTime() {
		return
	}
	p := &v.pointer
	p.at, p.dragging = e.Position, true
	v.clearPointer()
	if p.onStrip {
		v.axis.Centre(v.across(p.at.X))
		return
	}
	if p.panning {
		left, _, right, _, _ := v.picture.Area()
		v.axis.Pan(-float64(e.Dragged.DX) / (right - left))
		return
	}
	from, to := v.across(min(p.pressed, p.at.X)), v.across(max(p.pressed, p.at.X))
	v.together(func(other *ChartView) {
		other.pointer.selection.FillColor = theme.Color(theme.ColorNameSelection)
		other.band(&other.pointer.selection, from, to)
	})
}

// DragEnd implements fyne.Draggable.
func (v *ChartView) DragEnd() {
	p := &v.pointer
	if !p.dragging {
		return
	}
	p.dragging = false
	for _, other := range v.axis.views {
		hide(&other.pointer.selection)
	}
	left, right := min(p.pressed, p.at.X), max(p.pressed, p.at.X)
	if !p.panning && !p.onStrip && right-left >= 4 && v.overTime() {
		view := v.axis.View()
		at := func(x float32) time.Duration {
			return view.From + time.Duration(v.across(x)*float64(view.To-view.From))
		}
		v.axis.Show(at(left), at(right))
	}
}

// pageScrolled is when the wheel last scrolled a page from over a chart. A page that is on the move keeps the wheel,
// although that brings a chart over time under the pointer.
var pageScrolled time.Time

// Scrolled zooms about the pointer, or pans when the wheel goes sideways. Beside the plot it scrolls a long page.
func (v *ChartView) Scrolled(e *fyne.ScrollEvent) {
	const pause = 700 * time.Millisecond
	_, onPlot := v.hit(e.Position)
	if !v.overTime() || ((!onPlot || time.Since(pageScrolled) < pause) && overflows(v)) {
		pageScrolled = time.Now()
		scrollBehind(v, e)
		return
	}
	const notch = 25
	v.axis.Zoom(math.Pow(0.7, float64(min(max(e.Scrolled.DY/notch, -3), 3))), v.across(e.Position.X))
	v.axis.Pan(-0.1 * float64(e.Scrolled.DX/notch))
}

// Tapped reports a click. A second one on a chart over time shows all of it again.
func (v *ChartView) Tapped(e *fyne.PointEvent) {
	if v.press(v.spot(e.Position), e.Position) {
		return
	}
	// Being fyne.DoubleTappable would delay every single click.
	double := time.Since(v.pointer.lastTap) < doubleClick
	v.pointer.lastTap = time.Now()
	if double && v.overTime() {
		v.axis.Reset()
		return
	}
	if !v.overTime() || v.OnRequest == nil {
		v.choose(e.Position)
		return
	}
	// A request's story comes up on another tab, so this click waits until it cannot be the first of two.
	tap, view := v.pointer.lastTap, v.axis.View()
	time.AfterFunc(doubleClick, func() {
		fyne.Do(func() {
			if v.pointer.lastTap.Equal(tap) && v.axis.View() == view {
				v.choose(e.Position)
			}
		})
	})
}

// press acts on a spot, and reports whether it was one that can be pressed.
func (v *ChartView) press(spot chart.Spot, at fyne.Position) bool {
	switch spot.Kind {
	case chart.OnKey:
		v.Toggle(spot.Series)
	case chart.OnButton:
		v.SetMaximised(!v.maximised)
	case chart.OnOverview:
		v.axis.Centre(v.across(at.X))
	default:
		return false
	}
	return true
}

func (v *ChartView) choose(at fyne.Position) {
	hit, ok := v.hit(at)
	if !ok {
		return
	}
	if find := v.picture.Chart.Request; find != nil && v.OnRequest != nil {
		if id, ok := find(hit); ok {
			v.OnRequest(id)
		}
	}
	if v.OnTapped != nil {
		v.OnTapped(hit)
	}
}
