package chart

import (
	"math"
	"slices"
)

// Against builds a chart over time for a run, with the same figure of a baseline as a dashed line on the same scale.
// The baseline may be nil. It is left out of a chart that has no one figure to compare, and out of the view of one
// replica when the two fleets differ.
func (r *Run) Against(baseline *Run, name string, build func(*Run, View) *Chart, v View) *Chart {
	c := build(r, v)
	v = r.complete(v)
	if baseline == nil && c.contour != nil {
		c.absent = name
	}
	if baseline == nil || c.contour == nil || (v.Replica > 0 && len(baseline.run.Replicas) != len(r.run.Replicas)) {
		return c
	}
	before := build(baseline, v)
	if before.contour == nil {
		return c
	}
	line := Line{Name: name, Color: Muted, Dashed: true, Points: before.contour.points()}
	c.Layers = append(c.Layers, line)
	c.Right.cover(c.Backdrop, before.Backdrop)
	if describe := c.Describe; describe != nil {
		c.Describe = func(x, y float64) Reading {
			reading := describe(x, y)
			if value := before.contour.at(x); !math.IsNaN(value) {
				reading.Rows = append(reading.Rows, Row{Muted, name + ", " + before.contour.what, c.Y.Format(value)})
			}
			return reading
		}
	}
	return c
}

// ShareScales gives a chart vertical scales that also hold another's data, so that the two compare by eye.
func (c *Chart) ShareScales(other *Chart) {
	c.Y.cover(c.Layers, other.Layers)
	c.Right.cover(c.Backdrop, other.Backdrop)
}

// cover fixes a vertical axis at the range of two charts' layers.
func (a *Axis) cover(own, others []Layer) {
	if _, y := extents(slices.Concat(own, others)); y.high > 0 && len(a.Names) == 0 {
		a.Min, a.Max = a.limits(y, true)
	}
}

// contour is the one figure by which a chart over time is compared with another run's.
type contour struct {
	what   string
	view   View
	values []float64 // by bin; NaN where there is none
}

// contourOf takes the highest of some blocks in each bin of a view.
func contourOf(what string, v View, blocks []Block) *contour {
	o := &contour{what, v, slices.Repeat([]float64{math.NaN()}, v.Bins)}
	for _, b := range blocks {
		first := v.binAt(moment(b.From) + 2) // clear of the rounding of an edge
		for bin := first; bin <= max(first, v.binAt(moment(b.To)-2)); bin++ {
			if !(o.values[bin] >= b.High) {
				o.values[bin] = b.High
			}
		}
	}
	return o
}

func (o *contour) at(seconds float64) float64 { return o.values[o.view.binAt(moment(seconds))] }

func (o *contour) points() []XY {
	points := make([]XY, len(o.values))
	for bin, value := range o.values {
		points[bin] = XY{(o.view.edge(bin) + o.view.edge(bin+1)).Seconds() / 2, value}
	}
	return points
}
