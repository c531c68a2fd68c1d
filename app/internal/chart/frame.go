package chart

import (
	"cmp"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"

	"tailroom/internal/figure"
)

// scale maps one axis onto the canvas.
type scale struct {
	plot.Axis
	spec     *Axis
	from, to float64 // on the canvas
	never    float64 // where +Inf goes
}

func newScale(spec *Axis, data extent, vertical bool) scale {
	s := scale{spec: spec}
	s.Min, s.Max = spec.limits(data, vertical)
	s.Scale = plot.LinearScale{}
	if s.isLog() {
		s.Scale = plot.LogScale{}
	}
	return s
}

func (s *scale) isLog() bool { return s.spec.Log && s.Min > 0 }

// place gives the canvas position of a value, which may lie beyond the axis.
func (s *scale) place(v float64) float64 {
	switch {
	case math.IsInf(v, 1):
		return s.never
	case math.IsInf(v, -1), s.isLog() && v < 1e-100:
		return s.from
	}
	return s.from + s.Norm(v)*(s.to-s.from)
}

// within is place, held to the axis.
func (s *scale) within(v float64) float64 { return min(max(s.place(v), s.from), s.never) }

func (s *scale) value(position float64) float64 {
	share := (position - s.from) / (s.to - s.from)
	if s.isLog() {
		return s.Min * math.Pow(s.Max/s.Min, share)
	}
	return s.Min + share*(s.Max-s.Min)
}

// ticks are at least about spacing apart.
func (s *scale) ticks(spacing float64) []plot.Tick {
	s.Tick.Marker = ticker{axis: s.spec, room: min((s.to-s.from)/spacing, mostTicks)}
	return s.Tick.Marker.Ticks(s.Min, s.Max)
}

// frame is a chart's plotting area, with its axes placed.
type frame struct {
	*painter
	area box
	x, y scale
}

func (f *frame) clip() draw.Canvas {
	c := f.canvas
	c.Min, c.Max = point(f.area.left, f.area.bottom-f.u), point(f.area.right, f.area.top+f.u)
	return c
}

// The design's distances.
const (
	margin      = 10.0
	lineHeight  = 16.0
	clockGutter = 48.0 // either side of a chart over time, so that a stack of them lines up
	yTickSpace  = 20.0
	xTickSpace  = 64.0
	mostTicks   = 16.0
)

func extents(layers []Layer) (x, y extent) {
	x, y = newExtent(), newExtent()
	for _, l := range layers {
		l.extend(&x, &y)
	}
	return x, y
}

// paint draws the chart and returns its frame, or nil when it has none.
func (c *Chart) paint(p *painter, page box) *frame {
	page.top = c.paintHeader(p, page)
	xs, ys := extents(c.Layers)
	if why := c.Empty; why != "" || (xs.low > xs.high && c.X.Max <= c.X.Min) {
		if why == "" && c.hidden != nil {
			why = "Every series is hidden. Click a name in the legend to show it."
		}
		paintNotice(p, page, cmp.Or(why, "Nothing to show."))
		return nil
	}
	f := &frame{painter: p, x: newScale(&c.X, xs, false), y: newScale(&c.Y, ys, true)}
	if !f.layOut(c, page, ys.never) {
		return nil
	}
	if len(c.Backdrop) > 0 {
		f.paintBackdrop(c)
	}
	f.paintAxes(page)
	f.paintOverview(page)
	for i, l := range c.Layers {
		l.draw(f, Series(i))
	}
	return f
}

func paintNotice(p *painter, page box, text string) {
	lines := p.wrap(p.small, text, min(page.width()-4*margin*p.u, 460*p.u))
	y := (page.top+page.bottom)/2 + float64(len(lines))*lineHeight*p.u/2
	for i, line := range lines {
		p.text(p.small, p.theme.Faint, (page.left+page.right)/2, y-float64(i)*lineHeight*p.u, alignCentre, line)
	}
}

// layOut places the axes, and reports whether there is room for them.
func (f *frame) layOut(c *Chart, page box, never bool) bool {
	u := f.u
	f.area = box{page.left + margin*u, page.right - 1.6*margin*u, page.bottom + 0.8*margin*u, page.top - 6*u}
	if !c.X.Hidden {
		f.area.bottom += (lineHeight - 1) * u
		if c.X.Label != "" {
			f.area.bottom += (lineHeight - 2) * u
		}
	}
	f.area.bottom, f.area.top = math.Round(f.area.bottom), math.Round(f.area.top)
	f.y.from, f.y.to, f.y.never = f.area.bottom, f.area.top, f.area.top
	widest := 0.0
	if never {
		f.y.to, f.y.never = f.area.top-(lineHeight+3)*u, f.area.top-lineHeight*u/2
		widest = f.measure(f.small, figure.Never)
	}
	for _, t := range f.y.ticks(yTickSpace * u) {
		widest = max(widest, f.measure(f.small, t.Label))
	}
	f.area.left += min(widest, page.width()/3) + 6*u
	if c.X.Unit == Seconds {
		f.area.left = page.left + (clockGutter+6)*u
	}
	if c.X.Unit == Seconds || len(c.Backdrop) > 0 {
		f.area.right = page.right - (clockGutter-6)*u
	}
	f.area.left, f.area.right = math.Round(f.area.left), math.Round(f.area.right)
	f.x.from, f.x.to, f.x.never = f.area.left, f.area.right, f.area.right
	return f.area.width() > 8*u && f.y.to-f.y.from > 4*u
}

func (f *frame) paintBackdrop(c *Chart) {
	_, ys := extents(c.Backdrop)
	behind := *f
	behind.y = newScale(&c.Right, ys, true)
	behind.y.from, behind.y.to, behind.y.never = f.y.from, f.y.to, f.y.never
	for _, l := range c.Backdrop {
		l.draw(&behind, Muted)
	}
	free := math.Inf(-1)
	for _, t := range behind.y.ticks(yTickSpace * f.u) {
		if y := behind.y.place(t.Value); y >= free && ys.low <= ys.high {
			f.text(f.small, f.theme.Faint, f.area.right+6*f.u, y, alignLeft, t.Label)
			free = y + (smallText+1)*f.u
		}
	}
}

func (f *frame) paintAxes(page box) {
	a, u, hair := f.area, f.u, f.hairline()
	if f.y.never < a.top {
		f.fill(f.theme.tint(Missed, 0.12), box{a.left, a.right, a.top - lineHeight*u, a.top})
		f.text(f.small, f.theme.Of(Missed), a.left-6*u, f.y.never, alignRight, figure.Never)
	}
	free := math.Inf(-1)
	for _, t := range f.y.ticks(yTickSpace * u) {
		y := f.y.place(t.Value)
		if len(f.y.spec.Names) == 0 {
			f.fill(f.theme.Grid, box{a.left, a.right, y - hair/2, y + hair/2})
		}
		if y >= free {
			f.text(f.small, f.theme.Faint, a.left-6*u, y, alignRight, f.fit(f.small, t.Label, a.left-page.left-7*u))
			free = y + (smallText+1)*u
		}
	}
	f.paintXAxis(page)
	f.fill(f.theme.tint(Muted, 0.5), box{a.left, a.right, a.bottom - hair, a.bottom})
}

func (f *frame) paintXAxis(page box) {
	a, u, hair, spec := f.area, f.u, f.hairline(), f.x.spec
	free := page.left
	for _, t := range f.x.ticks(xTickSpace * u) {
		x, label := f.x.place(t.Value), t.Label
		if n := len(spec.Names); n == 0 {
			f.fill(f.theme.Grid, box{x - hair/2, x + hair/2, a.bottom, f.y.to})
		} else {
			label = f.fit(f.small, label, max(a.width()/float64(n)-6*u, 48*u))
		}
		half := f.measure(f.small, label) / 2
		x = min(x, page.right-half-2*u)
		if !spec.Hidden && x-half >= free {
			f.text(f.small, f.theme.Faint, x, a.bottom-11*u, alignCentre, label)
			free = x + half + 5*u
		}
	}
	if !spec.Hidden {
		f.text(f.small, f.theme.Faint, (a.left+a.right)/2, a.bottom-26*u, alignCentre, f.fit(f.small, spec.Label, a.width()))
	}
}
