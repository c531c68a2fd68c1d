package kit

import (
	"math"
	"sort"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

type tap struct {
	at    time.Time
	x     float32
	moved bool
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
	isSoon := time.Since(first.at) <= doubleClick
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
