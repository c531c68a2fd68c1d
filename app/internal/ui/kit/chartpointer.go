package kit

import (
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/chart"
)

// pointer is what a chart view draws over its picture, and the gesture in progress.
type pointer struct {
	line, selection, focus canvas.Rectangle
	tip                    tooltip

	at       fyne.Position
	inside   bool
	pressed  float32 // where the button went down
	panning  bool
	onStrip  bool // the button went down on the overview of a zoomed axis
	dragging bool
	lastTap  time.Time
}

func (p *pointer) init() {
	p.tip.init()
	p.line.Hidden, p.selection.Hidden, p.focus.Hidden = true, true, true
}

// overTime reports whether the picture follows the shared axis.
func (v *ChartView) overTime() bool {
	if v.axis == nil || v.picture == nil {
		return false
	}
	_, _, _, _, drawn := v.picture.Area()
	return drawn && v.picture.Chart.X.Unit == chart.Seconds
}

// across is how far over the data a pixel lies, from 0 to 1.
func (v *ChartView) across(x float32) float64 {
	left, _, right, _, _ := v.picture.Area()
	return min(max((float64(x)-left)/(right-left), 0), 1)
}

// band stretches a rectangle over the data between two shares of its width.
func (v *ChartView) band(r *canvas.Rectangle, from, to float64) {
	left, top, right, bottom, _ := v.picture.Area()
	place(r, float32(left+from*(right-left)), float32(top), max(1, float32((to-from)*(right-left))), float32(bottom-top))
	r.Show()
	repaint(r)
}

// together is the views that a gesture on this one acts on.
func (v *ChartView) together(each func(*ChartView)) {
	if !v.overTime() {
		each(v)
		return
	}
	for _, other := range v.axis.views {
		if other.overTime() {
			each(other)
		}
	}
}

func (v *ChartView) hit(at fyne.Position) (chart.Hit, bool) {
	if v.picture == nil {
		return chart.Hit{}, false
	}
	return v.picture.Probe(float64(at.X), float64(at.Y))
}

func (v *ChartView) spot(at fyne.Position) chart.Spot {
	if v.picture == nil {
		return chart.Spot{}
	}
	return v.picture.SpotAt(float64(at.X), float64(at.Y))
}

// point shows the values under the pointer, if it is over this view.
func (v *ChartView) point() {
	p := &v.pointer
	if !p.inside {
		return
	}
	hit, ok := v.hit(p.at)
	if !ok || p.dragging {
		v.clearPointer()
		if !p.dragging {
			p.tip.showHint(v.spot(p.at).Hint, p.at, v.Size())
		}
		return
	}
	p.tip.show(hit.Reading, p.at, v.Size())
	if c := v.picture.Chart; len(c.X.Names)+len(c.Y.Names) == 0 {
		share := v.across(p.at.X)
		v.together(func(other *ChartView) {
			other.pointer.line.FillColor = theme.Color(theme.ColorNameDisabled)
			other.band(&other.pointer.line, share, share)
		})
	}
}

func (v *ChartView) clearPointer() {
	hide(v.pointer.tip.box)
	hide(&v.pointer.line)
	if v.axis != nil {
		for _, other := range v.axis.views {
			hide(&other.pointer.line)
		}
	}
}

// MouseIn implements desktop.Hoverable.
func (v *ChartView) MouseIn(e *desktop.MouseEvent) { v.MouseMoved(e) }

// MouseMoved implements desktop.Hoverable.
func (v *ChartView) MouseMoved(e *desktop.MouseEvent) {
	v.pointer.at, v.pointer.inside = e.Position, true
	v.point()
}

// MouseOut implements desktop.Hoverable.
func (v *ChartView) MouseOut() {
	v.pointer.inside = false
	v.clearPointer()
}

// hide takes away something drawn over the picture, which moves nothing else.
func hide(o fyne.CanvasObject) {
	if o.Visible() {
		o.Hide()
	}
}
