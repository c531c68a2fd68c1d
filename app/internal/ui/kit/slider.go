package kit

import (
	"image/color"
	"math"
	"sort"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Slider moves between round values that are spaced evenly, whatever their
// sizes. It can show a value that lies between them.
type Slider struct {
	widget.BaseWidget
	// OnChanged is told each new value; again is true after the first of one drag.
	OnChanged func(value float64, again bool)
	OnHover   func(inside bool)

	stops         []float64
	value, shaded float64

	moved, focused bool
}

// NewSlider returns a slider without stops.
func NewSlider() *Slider {
	s := &Slider{}
	s.ExtendBaseWidget(s)
	return s
}

// Set gives the stops in rising order, the value, and the value up to which the
// track is shaded as making no difference.
func (s *Slider) Set(stops []float64, value, shaded float64) {
	s.stops, s.value, s.shaded = stops, value, shaded
	s.Refresh()
}

// Value is where the thumb is.
func (s *Slider) Value() float64 { return s.value }

// share is how far along the track a value lies.
func (s *Slider) share(value float64) float32 {
	i := sort.SearchFloat64s(s.stops, value)
	switch {
	case i == 0:
		return 0
	case i == len(s.stops):
		return 1
	}
	return float32((float64(i) - (s.stops[i]-value)/(s.stops[i]-s.stops[i-1])) / float64(len(s.stops)-1))
}

func thumbSize() float32 { return Scaled(14) }

func (s *Slider) moveTo(stop int, again bool) bool {
	if len(s.stops) == 0 {
		return false
	}
	value := s.stops[min(max(stop, 0), len(s.stops)-1)]
	if value == s.value {
		return false
	}
	s.value = value
	s.Refresh()
	if s.OnChanged != nil {
		s.OnChanged(value, again)
	}
	return true
}

func (s *Slider) stopAt(x float32) int {
	return int(math.Round(float64((x - thumbSize()/2) / (s.Size().Width - thumbSize()) * float32(len(s.stops)-1))))
}

// Tapped implements fyne.Tappable.
func (s *Slider) Tapped(e *fyne.PointEvent) {
	Focus(s)
	s.moveTo(s.stopAt(e.Position.X), false)
}

// Dragged implements fyne.Draggable.
func (s *Slider) Dragged(e *fyne.DragEvent) {
	if !s.focused {
		Focus(s)
	}
	s.moved = s.moveTo(s.stopAt(e.Position.X), s.moved) || s.moved
}

// DragEnd implements fyne.Draggable.
func (s *Slider) DragEnd() { s.moved = false }

// TypedKey moves by one stop with the arrows, by four with Page Up and Down, and to an end with Home and End.
func (s *Slider) TypedKey(e *fyne.KeyEvent) {
	below := sort.SearchFloat64s(s.stops, s.value) - 1
	above := sort.Search(len(s.stops), func(i int) bool { return s.stops[i] > s.value })
	switch e.Name {
	case fyne.KeyLeft, fyne.KeyDown:
		s.moveTo(below, false)
	case fyne.KeyRight, fyne.KeyUp:
		s.moveTo(above, false)
	case fyne.KeyPageDown:
		s.moveTo(below-3, false)
	case fyne.KeyPageUp:
		s.moveTo(above+3, false)
	case fyne.KeyHome:
		s.moveTo(0, false)
	case fyne.KeyEnd:
		s.moveTo(len(s.stops), false)
	default:
		passKey(s, e)
	}
}

// TypedRune implements fyne.Focusable.
func (*Slider) TypedRune(rune) {}

func (s *Slider) hover(inside bool) {
	if s.OnHover != nil {
		s.OnHover(inside)
	}
}

func (s *Slider) focus(focused bool) {
	s.focused = focused
	s.Refresh()
	s.hover(focused)
}

// FocusGained implements fyne.Focusable.
func (s *Slider) FocusGained() { s.focus(true) }

// FocusLost implements fyne.Focusable.
func (s *Slider) FocusLost() { s.focus(false) }

// MouseIn implements desktop.Hoverable.
func (s *Slider) MouseIn(*desktop.MouseEvent) { s.hover(true) }

// MouseMoved implements desktop.Hoverable.
func (*Slider) MouseMoved(*desktop.MouseEvent) {}

// MouseOut implements desktop.Hoverable.
func (s *Slider) MouseOut() { s.hover(false) }

// CreateRenderer implements fyne.Widget.
func (s *Slider) CreateRenderer() fyne.WidgetRenderer {
	const thickness = 4
	shade, track, fill := &canvas.Rectangle{CornerRadius: 3}, &canvas.Rectangle{CornerRadius: 2}, &canvas.Rectangle{CornerRadius: 2}
	halo, thumb := &canvas.Circle{}, &canvas.Circle{StrokeWidth: 2}
	d := &drawn{objects: []fyne.CanvasObject{shade, track, fill, halo, thumb}, least: func() fyne.Size { return fyne.NewSize(60, thumbSize()+6) }}
	d.layout = func(size fyne.Size) {
		r, y := thumbSize()/2, size.Height/2
		length := size.Width - 2*r
		x := r + length*s.share(s.value)
		place(shade, r-3, y-6, length*s.share(s.shaded)+6, 12)
		place(track, r, y-thickness/2, length, thickness)
		place(fill, r, y-thickness/2, x-r, thickness)
		place(halo, x-r-4, y-r-4, 2*r+8, 2*r+8)
		place(thumb, x-r, y-r, 2*r, 2*r)
	}
	d.refresh = func() {
		shade.Hidden, shade.FillColor = s.share(s.shaded) == 0, theme.Color(theme.ColorNameButton)
		track.FillColor, fill.FillColor = theme.Color(theme.ColorNameInputBorder), Accent.Color()
		thumb.FillColor, thumb.StrokeColor, halo.FillColor = theme.Color(ColorCard), Accent.Color(), color.Transparent
		if s.focused {
			halo.FillColor = theme.Color(theme.ColorNameFocus)
		}
		d.layout(s.Size())
		canvas.Refresh(s)
	}
	d.refresh()
	return d
}
