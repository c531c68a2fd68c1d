package chart

import (
	"cmp"
	"math"
	"sort"

	"gonum.org/v1/plot/vg"
)

// Line joins points, which are in order of X. However many there are, each
// pixel's extremes are drawn.
type Line struct {
	Name    string
	Color   Color
	Points  []XY
	Dashed  bool // for a run or an estimate that the others are compared with
	Thin    bool
	Steps   bool // each value holds until the next
	Dots    bool // mark the points
	Unkeyed bool // named on hover, but not in the legend

	HiddenWith []string // other series, any of which takes this line along when it is hidden
}

func (l Line) extend(x, y *extent) {
	for _, p := range l.Points {
		x.add(p.X)
		y.add(p.Y)
	}
}

func (l Line) keys(fallback Color) []key {
	if l.Unkeyed {
		return nil
	}
	return keyIf(l.Name, lineSwatch(cmp.Or(l.Color, fallback), l.Dashed))
}

func (l Line) draw(f *frame, fallback Color) {
	ink := f.theme.Of(cmp.Or(l.Color, fallback))
	width := 1.9
	if l.Thin || l.Dashed {
		width = 1.3
	}
	pieces := l.pieces(f)
	clip := f.clip()
	switch {
	case f.raster != nil && l.Dashed && len(l.Points) > 120:
		for _, piece := range clip.ClipLinesXY(pieces...) {
			f.sweepDashes(ink, 1.2*f.u, piece)
		}
	case f.raster != nil && float64(len(l.Points)) > max(260, f.area.width()/(3*f.u)):
		for _, piece := range clip.ClipLinesXY(pieces...) {
			f.sweep(ink, 1.2*f.u, piece)
		}
	default:
		f.stroke(ink, width, l.Dashed, clip.ClipLinesXY(pieces...)...)
	}
	for _, piece := range pieces {
		for _, p := range piece {
			if (l.Dots || len(piece) == 1) && clip.Contains(p) {
				f.mark(Dot, ink, float64(p.X), float64(p.Y), 2.8)
			}
		}
	}
}

// pieces places the stretches between gaps on the canvas.
func (l Line) pieces(f *frame) [][]vg.Point {
	var pieces [][]vg.Point
	var piece []vg.Point
	for _, p := range l.Points {
		if math.IsNaN(p.X) || math.IsNaN(p.Y) {
			if len(piece) > 0 {
				pieces, piece = append(pieces, thinned(piece)), nil
			}
			continue
		}
		at := point(f.x.place(p.X), f.y.place(p.Y))
		if l.Steps && len(piece) > 0 {
			piece = append(piece, vg.Point{X: at.X, Y: piece[len(piece)-1].Y})
		}
		piece = append(piece, at)
	}
	if len(piece) > 0 {
		pieces = append(pieces, thinned(piece))
	}
	return pieces
}

// thinned keeps the first, lowest, highest and last point of each pixel's column.
func thinned(points []vg.Point) []vg.Point {
	kept := points[:0]
	for len(points) > 0 {
		n, low, high := 1, points[0], points[0]
		for ; n < len(points) && math.Floor(float64(points[n].X)) == math.Floor(float64(points[0].X)); n++ {
			if points[n].Y < low.Y {
				low = points[n]
			}
			if points[n].Y > high.Y {
				high = points[n]
			}
		}
		if n > 4 {
			kept = append(kept, points[0], low, high, points[n-1])
		} else {
			kept = append(kept, points[:n]...)
		}
		points = points[n:]
	}
	return kept
}

func (l Line) probe(f *frame, x, y float64, fallback Color) (probed, bool) {
	i := sort.Search(len(l.Points), func(i int) bool { return f.x.place(l.Points[i].X) > x })
	switch reach := 6 * f.u; {
	case len(l.Points) == 0:
		return probed{}, false
	case i == 0 && f.x.place(l.Points[0].X)-x > reach, i == len(l.Points) && x-f.x.place(l.Points[i-1].X) > reach:
		return probed{}, false
	case i == len(l.Points), i > 0 && (l.Steps || x-f.x.place(l.Points[i-1].X) < f.x.place(l.Points[i].X)-x):
		i--
	}
	p := l.Points[i]
	if math.IsNaN(p.Y) {
		return probed{}, false
	}
	row := Row{cmp.Or(l.Color, fallback), l.Name, f.y.spec.Format(p.Y)}
	found := probed{index: i, distance: math.Abs(f.y.place(p.Y) - y), Reading: Reading{Rows: []Row{row}}}
	if l.Dots && math.Hypot(f.x.place(p.X)-x, found.distance) < 8*f.u {
		found.alone, found.Title = true, f.x.spec.Format(p.X)
	}
	return found, true
}

// Rule is a dotted line across the chart, such as a limit.
type Rule struct {
	Name     string
	Color    Color // Muted when Auto
	At       float64
	Vertical bool
	Optional bool // left out, rather than widening the axis, when the data is far from it
}

func (r Rule) extend(x, y *extent) {
	if r.Vertical {
		y = x
	}
	if !r.Optional || r.At <= 2*y.high {
		y.add(r.At)
	}
}

func (r Rule) keys(Color) []key { return keyIf(r.Name, ruleSwatch(cmp.Or(r.Color, Muted))) }

func (r Rule) draw(f *frame, _ Color) {
	a := f.area
	line := []vg.Point{point(a.left, f.y.place(r.At)), point(a.right, f.y.place(r.At))}
	if r.Vertical {
		line = []vg.Point{point(f.x.place(r.At), a.bottom), point(f.x.place(r.At), a.top)}
	}
	if clip := f.clip(); clip.Contains(line[0]) {
		if !r.Vertical { // a clear track, so that it shows in front of a filled area
			y := float64(line[0].Y)
			f.fill(f.theme.Background, box{a.left, a.right, y - 0.8*f.u, y + 0.8*f.u})
		}
		f.dotted(f.theme.Of(cmp.Or(r.Color, Muted)), line[0], line[1])
	}
}

func (Rule) probe(*frame, float64, float64, Color) (probed, bool) { return probed{}, false }
