package chart

import (
	"cmp"
	"math"
	"slices"
)

// Points is a scatter. Points that would cover one another are drawn once, so
// it may hold millions.
type Points struct {
	Name   string
	Color  Color
	Points []XY
	Shape  Shape
	Radius float64                 // 3.5 when 0, or less in a crowd
	About  func(index int) Reading // replaces the hover text
	Labels []string                // nil, or one for each point, which is written beside it where there is room
}

func (s Points) extend(x, y *extent) {
	for _, p := range s.Points {
		x.add(p.X)
		y.add(p.Y)
	}
}

func (s Points) keys(fallback Color) []key {
	return keyIf(s.Name, func(p *painter, b box) {
		p.mark(s.Shape, p.theme.Of(cmp.Or(s.Color, fallback)), b.right-4.5*p.u, (b.top+b.bottom)/2, 3.5)
	})
}

func (s Points) draw(f *frame, fallback Color) {
	ink, radius := f.theme.Of(cmp.Or(s.Color, fallback)), cmp.Or(s.Radius, 3.5)
	if s.Radius == 0 && len(s.Points) > 400 {
		radius = 1.2
		ink.A = 0xb0
	}
	cell := max(radius, 1.5) * f.u
	columns := int(f.area.width()/cell) + 1
	taken := make([]bool, columns*(int(f.area.height()/cell)+1))
	var marks []XY
	for _, p := range s.Points {
		x, y := f.x.place(p.X), f.y.place(p.Y)
		if !f.area.holds(x, y) {
			continue
		}
		if at := int((y-f.area.bottom)/cell)*columns + int((x-f.area.left)/cell); !taken[at] {
			taken[at] = true
			marks = append(marks, XY{x, y})
		}
	}
	f.marks(s.Shape, ink, marks, radius)
	s.drawLabels(f, radius)
}

// drawLabels puts each label at the first place around its point that is clear of points and earlier labels.
func (s Points) drawLabels(f *frame, radius float64) {
	if !slices.ContainsFunc(s.Labels, func(label string) bool { return label != "" }) {
		return
	}
	var taken []box
	for _, p := range s.Points {
		x, y := f.x.place(p.X), f.y.place(p.Y)
		taken = append(taken, box{x, x, y, y}.inset(-radius*f.u))
	}
	for i, label := range s.Labels {
		x, y := f.x.place(s.Points[i].X), f.y.place(s.Points[i].Y)
		width, height, gap := f.measure(f.small, label), (smallText+2)*f.u, (radius+6)*f.u
		for _, corner := range [...]XY{
			{x + gap, y - height/2}, {x - gap - width, y - height/2},
			{x - width/2, y - gap - height}, {x - width/2, y + gap},
			{x + gap/2, y - gap/2 - height}, {x - gap/2 - width, y - gap/2 - height},
			{x + gap/2, y + gap/2}, {x - gap/2 - width, y + gap/2},
		} {
			b := box{corner.X, corner.X + width, corner.Y, corner.Y + height}
			inside := f.area.holds(b.left, b.bottom) && f.area.holds(b.right, b.top)
			if label != "" && inside && !slices.ContainsFunc(taken, b.overlaps) {
				f.fill(f.theme.Background, b) // or a rule would strike it out
				f.text(f.small, f.theme.Text, b.left, b.bottom+height/2, alignLeft, label)
				taken = append(taken, b)
				break
			}
		}
	}
}

func (b box) overlaps(other box) bool {
	return b.left < other.right && other.left < b.right && b.bottom < other.top && other.bottom < b.top
}

func (s Points) probe(f *frame, x, y float64, fallback Color) (probed, bool) {
	reach := 8 * f.u
	low, high := f.x.value(x-reach), f.x.value(x+reach)
	found := probed{index: -1, distance: reach, alone: true}
	for i, p := range s.Points {
		if p.X < low || p.X > high {
			continue
		}
		if d := math.Hypot(f.x.place(p.X)-x, f.y.place(p.Y)-y); d < found.distance {
			found.index, found.distance = i, d
		}
	}
	switch {
	case found.index < 0, s.Shape == Unmarked:
		return found, false
	case s.About != nil:
		found.Reading = s.About(found.index)
	default:
		p := s.Points[found.index]
		found.Reading = Reading{Title: s.Name, Rows: []Row{
			{Auto, f.x.spec.Label, f.x.spec.Format(p.X)}, {cmp.Or(s.Color, fallback), f.y.spec.Label, f.y.spec.Format(p.Y)},
		}}
	}
	return found, true
}
