package kit

import (
	"math"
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

// FocusGained implements fyne.Focusable.
func (v *ChartView) FocusGained() {
	f := &v.pointer.focus
	f.StrokeColor, f.StrokeWidth, f.CornerRadius = Accent.Color(), 1.5, 5
	f.Show()
	repaint(f)
	Reveal(v)
}

// FocusLost implements fyne.Focusable.
func (v *ChartView) FocusLost() {
	hide(&v.pointer.focus)
	v.MouseOut()
}

// TypedRune maximises with M, hides and shows a series with 1 to 9, zooms with + and -, and shows everything with 0.
func (v *ChartView) TypedRune(r rune) {
	switch {
	case r == 'm' || r == 'M':
		v.SetMaximised(!v.maximised)
	case r >= '1' && r <= '9' && v.picture != nil:
		if keys := v.picture.Spots(chart.OnKey); int(r-'1') < len(keys) {
			v.Toggle(keys[r-'1'].Series)
		}
	case !v.overTime():
	case r == '+' || r == '=':
		v.axis.Zoom(0.5, v.across(v.keyboardPointer().X))
	case r == '-':
		v.axis.Zoom(2, v.across(v.keyboardPointer().X))
	case r == '0':
		v.axis.Reset()
	}
}

// keyboardPointer is where the pointer is, or else the middle of the data.
func (v *ChartView) keyboardPointer() fyne.Position {
	if left, top, right, bottom, _ := v.picture.Area(); !v.pointer.inside {
		return fyne.NewPos(float32(left+right)/2, float32(top+bottom)/2)
	}
	return v.pointer.at
}

// TypedKey moves the pointer with the arrows, pans with Page Up and Down, and clicks with Return.
func (v *ChartView) TypedKey(e *fyne.KeyEvent) {
	if passKey(v, e) || v.picture == nil {
		return
	}
	left, top, right, bottom, _ := v.picture.Area()
	at, stepX, stepY := v.keyboardPointer(), float32(right-left)/40, float32(bottom-top)/12
	switch e.Name {
	case fyne.KeyLeft:
		at.X = max(at.X-stepX, float32(left)+1)
	case fyne.KeyRight:
		at.X = min(at.X+stepX, float32(right)-1)
	case fyne.KeyUp:
		at.Y = max(at.Y-stepY, float32(top)+1)
	case fyne.KeyDown:
		at.Y = min(at.Y+stepY, float32(bottom)-1)
	case fyne.KeyPageUp, fyne.KeyPageDown:
		if share := 0.5; v.overTime() {
			if e.Name == fyne.KeyPageUp {
				share = -share
			}
			v.axis.Pan(share)
		}
	case fyne.KeyReturn, fyne.KeyEnter, fyne.KeySpace:
		v.choose(at)
		return
	default:
		return
	}
	v.pointer.at, v.pointer.inside = at, true
	v.point()
}

// hide takes away something drawn over the picture, which moves nothing else.
func hide(o fyne.CanvasObject) {
	if o.Visible() {
		o.Hide()
	}
}
