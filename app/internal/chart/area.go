package chart

import (
	"cmp"
	"math"
	"sort"
)

// Block is one filled box of an Area.
type Block struct{ From, To, Low, High float64 }

// Area fills blocks that are in order of From: pixel bins, single steps, the
// bars of a histogram or the spans of a timeline. None is too small to be seen.
type Area struct {
	Name    string
	Color   Color
	Blocks  []Block
	Pale    bool // a lighter shade, for an envelope behind a solid area
	Joined  bool // no line between wide neighbours
	Tops    bool // only the top edge of each block, for an envelope that would fill the chart
	Stacked bool // its blocks lie on those of the other Stacked areas that have the same From

	Reach float64 // if not 0, the most that it widens the vertical axis to; what is higher is drawn at the top edge
}

func (a Area) strength() float64 {
	if a.Pale {
		return 0.3
	}
	return 0.95
}

func (a Area) extend(x, y *extent) {
	reach := cmp.Or(a.Reach, math.Inf(1))
	for _, b := range a.Blocks {
		x.add(b.From)
		x.add(b.To)
		y.add(min(b.Low, reach))
		y.add(min(b.High, reach))
	}
}

func (a Area) keys(fallback Color) []key {
	swatch := blockSwatch(cmp.Or(a.Color, fallback), a.strength())
	if a.Tops {
		return keyIf(a.Name, func(p *painter, b box) {
			swatch(p, box{b.left, b.right, b.top - 5.5*p.u, b.top - 3.5*p.u})
		})
	}
	return keyIf(a.Name, swatch)
}

func (a Area) draw(f *frame, fallback Color) {
	boxes := make([]box, 0, len(a.Blocks))
	for _, b := range a.Blocks {
		if b.To < f.x.Min || b.From > f.x.Max || math.IsNaN(b.Low+b.High+b.From+b.To) {
			continue
		}
		at := box{f.x.within(b.From), f.x.within(b.To), f.y.within(b.Low), f.y.within(b.High)}
		if at.width() > 4*f.u && !a.Joined {
			at.right -= f.hairline() // wide neighbours are told apart
		}
		if a.Tops {
			at.bottom = max(at.top-2*f.u, f.area.bottom)
		}
		boxes = append(boxes, at)
	}
	f.fill(f.theme.tint(cmp.Or(a.Color, fallback), a.strength()), boxes...)
}

func (a Area) probe(f *frame, x, y float64, fallback Color) (probed, bool) {
	i := sort.Search(len(a.Blocks), func(i int) bool { return f.x.place(a.Blocks[i].From) > x+f.u/2 }) - 1
	if i < 0 || f.x.place(a.Blocks[i].To) < x-f.u {
		return probed{}, false
	}
	b := a.Blocks[i]
	row := Row{cmp.Or(a.Color, fallback), a.Name, f.y.spec.Format(b.High - b.Low)}
	return probed{index: i, distance: max(0, f.y.place(b.Low)-y, y-f.y.place(b.High)), Reading: Reading{Rows: []Row{row}}}, true
}

// Shade tints a range of the horizontal axis.
type Shade struct {
	Name     string
	Color    Color // Muted when Auto
	From, To float64
}

func (Shade) extend(_, _ *extent) {}

func (s Shade) keys(Color) []key { return keyIf(s.Name, blockSwatch(cmp.Or(s.Color, Muted), 0.25)) }

func (s Shade) draw(f *frame, _ Color) {
	if s.To >= f.x.Min && s.From <= f.x.Max {
		ink := f.theme.Of(cmp.Or(s.Color, Muted))
		ink.A = 0x2c
		f.fill(ink, box{f.x.within(s.From), f.x.within(s.To), f.area.bottom, f.area.top})
	}
}

func (Shade) probe(*frame, float64, float64, Color) (probed, bool) { return probed{}, false }
