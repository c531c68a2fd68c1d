// Package chart draws every chart of the window and of the exports with
// gonum/plot. It imports no window system.
//
// A Chart is plain data: two axes and some layers, in data units and with
// colours by role. Render draws it for a screen and returns a Picture that maps
// pixels back to data; Write gives PNG, SVG or PDF. Of wraps a run and builds
// its charts. A new chart is a function that returns a *Chart.
//
// Every string is drawn as text, whatever it holds. A y of +Inf is "never" and
// goes in a band above the axis; NaN is a gap.
package chart

import "time"

// Chart describes one chart. It is not changed by drawing, so several
// goroutines may draw it at once.
type Chart struct {
	Title  string
	X, Y   Axis
	Layers []Layer // drawn in order; those with a name go in the legend

	// Backdrop is drawn first, against an axis of its own on the right.
	Backdrop []Layer
	Right    Axis

	// Empty says why there is nothing to draw, and is shown in place of the layers.
	Empty string

	// Describe replaces the hover text that the layers would give at a point.
	Describe func(x, y float64) Reading
	// Request finds the request behind a point, where there is one.
	Request func(Hit) (id int, ok bool)

	hidden  Hidden   // by Without
	contour *contour // for Against
	absent  string   // the key of a baseline that may come, for which the header keeps room
}

// Layer is one of Line, Area, Points, Bars, Heat, Rule and Shade.
type Layer interface {
	// extend widens the ranges to hold the layer's data.
	extend(x, y *extent)
	draw(f *frame, fallback Color)
	keys(fallback Color) []key
	// probe reads the layer at a place on the canvas.
	probe(f *frame, x, y float64, fallback Color) (probed, bool)
}

// XY is a point in data units.
type XY struct{ X, Y float64 }

// View is the part of a run that a chart over time shows. The zero value is
// all of it, for the whole fleet.
type View struct {
	From, To time.Duration
	Bins     int // how many columns there is room for
	Replica  int // 1 + an index into Run.Replicas, or 0 for the fleet
}

// Source builds a chart for a view. It may be called on any goroutine.
type Source func(View) *Chart

// Still is the Source of a chart that does not depend on the view.
func Still(c *Chart) Source { return func(View) *Chart { return c } }

// Blank is a chart that only says why it has nothing to show.
func Blank(title, why string) *Chart { return &Chart{Title: title, Empty: why} }

// Reading is what a chart says at one place.
type Reading struct {
	Title string
	Rows  []Row
}

// Row is one value of a Reading. With the Auto colour it has no swatch.
type Row struct {
	Color       Color
	Name, Value string
}

// Hit is a place on a chart, and the item nearest to it.
type Hit struct {
	X, Y  float64 // in data units
	Layer int     // an index into Chart.Layers, or -1 when nothing is near
	Index int     // of the point, block or bar's category; row × columns + column for a Heat
	Reading
}
