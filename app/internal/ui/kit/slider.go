package kit

import (
	"slices"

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
