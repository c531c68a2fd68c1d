package kit

import (
	"image/color"
	"math"
	"slices"
	"sort"
	"time"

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
	passesHeldKeys
	// OnChanged is told each new value; again is true after the first of one drag.
	OnChanged  func(value float64, again bool)
	OnHover    func(inside bool)
	OnReleased func() // at the end of a drag
	// OnReset follows a double click, or Delete; again is true if the first click moved the thumb.
	OnReset func(again bool)
	// OnLook is told the index of the stop that the user looks at without going there, or NoStop.
	// That is the stop under the pointer, the one reached with [ and ], or one that a move was refused.
	OnLook func(stop int)
	// Refuses, if not nil, keeps the thumb off some values, unless it refuses them all.
	Refuses func(value float64) bool
	// Unfilled leaves the track below the thumb plain, for a slider that is painted.
	Unfilled bool

	stops         []float64
	value, shaded float64
	paint         trackPaint
	looking       int
	lastTap       tap
	onDragEnd     func()

	dragging, moved, focused bool
}

type tap struct {
	at    time.Time
	x     float32
	moved bool
}

// NoStop is what a slider's OnLook is told when the user looks away.
const NoStop = -1

// NewSlider returns a slider without stops.
func NewSlider() *Slider {
	s := &Slider{looking: NoStop}
	s.ExtendBaseWidget(s)
	return s
}

// Set gives the stops in rising order, the value, and the value up to which the
// track is shaded as making no difference.
func (s *Slider) Set(stops []float64, value, shaded float64) {
	if len(stops) != len(s.stops) {
		s.look(NoStop)
	}
	s.stops, s.value, s.shaded = stops, value, shaded
	s.Refresh()
}

// Value is where the thumb is.
func (s *Slider) Value() float64 { return s.value }

// Stops lists the values that the slider moves between. Callers must not change them.
func (s *Slider) Stops() []float64 { return s.stops }

// Paint puts a mark on the track for each stop, or takes them all away for nil. Marks that are out of date are faint.
func (s *Slider) Paint(marks []Mark, outOfDate bool) {
	if s.paint.set(marks, outOfDate) {
		s.Refresh()
	}
}

// Painted is what Paint was last given.
func (s *Slider) Painted() (marks []Mark, outOfDate bool) { return s.paint.marks, s.paint.faint }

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

// offered is the nearest stop that is not refused.
func (s *Slider) offered(stop int) int {
	if s.Refuses == nil {
		return stop
	}
	for distance := range s.stops {
		for _, i := range slices.Compact([]int{stop + distance, stop - distance}) {
			if i >= 0 && i < len(s.stops) && !s.Refuses(s.stops[i]) {
				return i
			}
		}
	}
	return stop
}

func (s *Slider) within(stop int) int { return min(max(stop, 0), len(s.stops)-1) }

func (s *Slider) moveTo(stop int, again bool) bool {
	if len(s.stops) == 0 {
		return false
	}
	stop = s.within(stop)
	reached := s.offered(stop)
	moves := s.stops[reached] != s.value
	if moves {
		s.value = s.stops[reached]
		s.Refresh()
		if s.OnChanged != nil {
			s.OnChanged(s.value, again)
		}
	}
	if reached == stop {
		stop = NoStop
	}
	s.look(stop)
	return moves
}

func (s *Slider) look(stop int) {
	if stop == s.looking || s.OnLook == nil {
		return
	}
	s.looking = stop
	s.Refresh()
	s.OnLook(stop)
}

func (s *Slider) stopAt(x float32) int {
	return int(math.Round(float64((x - thumbSize()/2) / (s.Size().Width - thumbSize()) * float32(len(s.stops)-1))))
}

// Tapped implements fyne.Tappable. It finds double clicks itself, since Fyne delays every click of a
// fyne.DoubleTappable until it knows that no second one follows.
func (s *Slider) Tapped(e *fyne.PointEvent) {
	const slack = 4
	Focus(s)
	first, x := s.lastTap, e.Position.X
	isSoon := time.Since(first.at) <= fyne.CurrentApp().Driver().DoubleTapDelay()
	if isSoon && max(x-first.x, first.x-x) <= slack && s.OnReset != nil {
		s.lastTap = tap{}
		s.look(NoStop)
		s.OnReset(first.moved)
		return
	}
	moved := s.moveTo(s.stopAt(x), false)
	s.lastTap = tap{time.Now(), x, moved}
}

// Dragged implements fyne.Draggable.
func (s *Slider) Dragged(e *fyne.DragEvent) {
	if !s.focused {
		Focus(s)
	}
	s.dragging = true
	s.moved = s.moveTo(s.stopAt(e.Position.X), s.moved) || s.moved
}

// DragEnd implements fyne.Draggable.
func (s *Slider) DragEnd() {
	s.dragging, s.moved = false, false
	s.look(NoStop)
	if do := s.onDragEnd; do != nil {
		s.onDragEnd = nil
		do()
	}
	if s.OnReleased != nil {
		s.OnReleased()
	}
}

// Dragging reports whether the thumb is being held.
func (s *Slider) Dragging() bool { return s.dragging }

// neighbours are the stops on either side of the thumb.
func (s *Slider) neighbours() (below, above int) {
	below = sort.SearchFloat64s(s.stops, s.value) - 1
	return below, sort.Search(len(s.stops), func(i int) bool { return s.stops[i] > s.value })
}

// TypedKey moves by one stop with the arrows, by four with Page Up and Down, to an end with Home and End,
// and to the stop that is looked at with Return.
func (s *Slider) TypedKey(e *fyne.KeyEvent) {
	below, above := s.neighbours()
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
	case fyne.KeyReturn, fyne.KeyEnter:
		if s.looking != NoStop {
			s.moveTo(s.looking, false)
		}
	case fyne.KeyDelete, fyne.KeyBackspace:
		if s.OnReset != nil {
			s.look(NoStop)
			s.OnReset(false)
		}
	default:
		passKey(s, e)
	}
}

// TypedRune looks along the track with [ and ], and leaves the thumb where it is.
func (s *Slider) TypedRune(r rune) {
	below, above := s.neighbours()
	if s.looking != NoStop {
		below, above = s.looking-1, s.looking+1
	}
	switch r {
	case '[':
		s.look(s.within(below))
	case ']':
		s.look(s.within(above))
	}
}

func (s *Slider) hover(inside bool) {
	if !inside && !s.dragging {
		s.look(NoStop)
	}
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
func (s *Slider) MouseIn(e *desktop.MouseEvent) {
	s.hover(true)
	s.MouseMoved(e)
}

// MouseMoved implements desktop.Hoverable.
func (s *Slider) MouseMoved(e *desktop.MouseEvent) {
	if e != nil && e.Button == 0 && !s.dragging {
		s.look(s.within(s.stopAt(e.Position.X)))
	}
}

// MouseOut implements desktop.Hoverable.
func (s *Slider) MouseOut() { s.hover(false) }

// CreateRenderer implements fyne.Widget.
func (s *Slider) CreateRenderer() fyne.WidgetRenderer {
	const thickness = 4
	shade, cursor := &canvas.Rectangle{CornerRadius: 3}, &canvas.Rectangle{CornerRadius: 2, StrokeWidth: 1}
	track, fill := &canvas.Rectangle{CornerRadius: 2}, &canvas.Rectangle{CornerRadius: 2}
	halo, thumb := &canvas.Rectangle{CornerRadius: 7}, &canvas.Rectangle{CornerRadius: 4, StrokeWidth: 1}
	marks := canvas.NewRaster(s.paint.draw)
	d := &drawn{
		objects: []fyne.CanvasObject{shade, track, fill, marks, halo, thumb, cursor},
		least:   func() fyne.Size { return fyne.NewSize(60, thumbSize()+6) },
	}
	d.layout = func(size fyne.Size) {
		r, y := thumbSize()/2, size.Height/2
		length := size.Width - 2*r
		x, cell := r+length*s.share(s.value), length/float32(max(len(s.stops)-1, 1))
		cell = min(cell, 2*r)
		s.paint.cellShare = cell / (length + cell)
		place(shade, r-cell/2-2, 1, length*s.share(s.shaded)+cell+4, size.Height-2)
		place(track, r, y-thickness/2, length, thickness)
		place(fill, r, y-thickness/2, x-r, thickness)
		place(marks, r-cell/2, y-markHeight()/2, length+cell, markHeight())
		// The thumb is narrow, so that it hides no mark but that of its own stop.
		place(halo, x-r/2-4, -2, r+8, size.Height+4)
		place(thumb, x-r/2-1, 0, r+2, size.Height)
		if s.looking != NoStop {
			place(cursor, r+length*s.share(s.stops[s.looking])-cell/2-1, y-r-1, cell+2, 2*r+2)
		}
	}
	d.refresh = func() {
		shade.Hidden, shade.FillColor = s.share(s.shaded) == 0, theme.Color(theme.ColorNameSeparator)
		track.FillColor, fill.FillColor = theme.Color(theme.ColorNameInputBorder), Accent.Color()
		thumb.FillColor, thumb.StrokeColor, halo.FillColor = Accent.Color(), theme.Color(ColorCard), color.Transparent
		if s.focused {
			halo.FillColor = theme.Color(theme.ColorNameFocus)
		}
		if s.Unfilled {
			fill.FillColor = color.Transparent
		}
		cursor.StrokeColor, marks.Hidden = color.Transparent, s.paint.marks == nil
		if s.looking != NoStop {
			cursor.StrokeColor = Plain.Color()
		}
		d.layout(s.Size())
		canvas.Refresh(s)
	}
	d.refresh()
	return d
}
