package kit

import (
	"time"

	"tailroom/app/internal/chart"
)

// TimeAxis is the zoom, replica and pointer that some chart views share.
type TimeAxis struct {
	OnChanged func()

	first, last time.Duration
	from, to    time.Duration // equal while everything shows
	replica     int
	views       []*ChartView
	followers   []func()
}

// narrowest is the shortest view, which is less than any real step.
const narrowest = 200 * time.Microsecond

// SetSpan says what time there is to show. A zoom that still lies in it is kept.
func (a *TimeAxis) SetSpan(first, last time.Duration) {
	a.first, a.last = first, last
	if a.Zoomed() && (a.from >= last || a.to <= first) {
		a.Reset()
	}
}

// Zoomed reports whether only a part of the span shows.
func (a *TimeAxis) Zoomed() bool { return a.to > a.from }

// Whole is all the time that there is to show.
func (a *TimeAxis) Whole() chart.View {
	return chart.View{From: a.first, To: a.last, Replica: a.replica}
}

// View is what shows now.
func (a *TimeAxis) View() chart.View {
	if a.Zoomed() {
		return chart.View{From: a.from, To: a.to, Replica: a.replica}
	}
	return a.Whole()
}

// Show zooms to a range, moved and cut to lie in the span.
func (a *TimeAxis) Show(from, to time.Duration) {
	width := max(to-from, narrowest)
	from = max(min(from, a.last-width), a.first)
	if width >= a.last-a.first {
		from, width = 0, 0
	}
	if from != a.from || from+width != a.to {
		a.from, a.to = from, from+width
		a.changed()
	}
}

// Reset shows the whole span.
func (a *TimeAxis) Reset() { a.Show(a.first, a.last) }

// Zoom scales the view's width, keeping still the moment that lies a share of the way across it.
func (a *TimeAxis) Zoom(factor, share float64) {
	v := a.View()
	width := float64(v.To - v.From)
	scaled := max(width*factor, float64(narrowest))
	from := v.From + time.Duration((width-scaled)*share)
	a.Show(from, from+time.Duration(scaled))
}

// Pan moves the view by a share of its width.
func (a *TimeAxis) Pan(share float64) {
	v := a.View()
	by := time.Duration(float64(v.To-v.From) * share)
	a.Show(v.From+by, v.To+by)
}

// Centre moves the view to lie around the moment that is a share of the way through the span.
func (a *TimeAxis) Centre(share float64) {
	v := a.View()
	from := a.first + time.Duration(float64(a.last-a.first)*share) - (v.To-v.From)/2
	a.Show(from, from+v.To-v.From)
}

// SetReplica chooses a replica as chart.View does.
func (a *TimeAxis) SetReplica(replica int) {
	if replica != a.replica {
		a.replica = replica
		a.changed()
	}
}

// Follow calls do after each change of the view.
func (a *TimeAxis) Follow(do func()) { a.followers = append(a.followers, do) }

func (a *TimeAxis) changed() {
	for _, do := range a.followers {
		do()
	}
	for _, v := range a.views {
		v.invalidate()
	}
	if a.OnChanged != nil {
		a.OnChanged()
	}
}
