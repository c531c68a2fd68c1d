package chart

import (
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
)

// Heat has a cell for each pair of the two axes' Names, whose value is a figure over its SLO's limit.
// A cell that meets the SLOs is solid green with a tick. Any other is pale red, and deeper for a wider miss.
type Heat struct {
	Values [][]float64 // by row from the bottom, then column; NaN is blank and +Inf never
	Scale  Axis        // the values' label and unit
	Met    func(column, row int) bool
	Marked func(column, row int) bool    // the best, which is outlined
	About  func(column, row int) Reading // replaces the hover text
}

func (h Heat) extend(x, y *extent) {
	for row := range h.Values {
		y.add(float64(row))
		x.add(float64(len(h.Values[row]) - 1))
	}
}

func (h Heat) values() extent {
	values := newExtent()
	for _, v := range slices.Concat(h.Values...) {
		values.add(v)
	}
	return values
}

func (h Heat) keys(Color) []key {
	cell := func(v float64, met, marked bool) func(*painter, box) {
		return func(p *painter, b box) {
			b = b.inset(-p.u)
			b.left = b.right - b.height()
			if ink := paintCell(p, b, v, met, marked); met {
				paintTick(p, ink, (b.left+b.right)/2, (b.top+b.bottom)/2)
			}
		}
	}
	keys := slices.Concat(keyIf("meets", cell(1, true, false)), keyIf("misses", cell(2, false, false)))
	if h.Marked != nil {
		keys = append(keys, keyIf("best", cell(math.NaN(), false, true))...)
	}
	if slices.ContainsFunc(slices.Concat(h.Values...), math.IsNaN) {
		keys = append(keys, keyIf("not tried", cell(math.NaN(), false, false))...)
	}
	return keys
}

func (h Heat) draw(f *frame, _ Color) {
	holds := func(test func(column, row int) bool, column, row int) bool { return test != nil && test(column, row) }
	write := h.wording(f.painter, f.x.within(0.5)-f.x.within(-0.5)-2*f.hairline())
	for row := range h.Values {
		for column, v := range h.Values[row] {
			x, y := float64(column), float64(row)
			cell := box{f.x.within(x - 0.5), f.x.within(x + 0.5), f.y.within(y - 0.5), f.y.within(y + 0.5)}
			cell = cell.inset(f.hairline())
			met := !math.IsNaN(v) && holds(h.Met, column, row)
			ink := paintCell(f.painter, cell, v, met, holds(h.Marked, column, row))
			if !math.IsNaN(v) {
				labelCell(f.painter, cell, ink, write(v), met)
			}
		}
	}
}

func (b box) inset(by float64) box { return box{b.left + by, b.right - by, b.bottom + by, b.top - by} }

// paintCell fills a cell, and returns the ink that reads on it.
func paintCell(p *painter, cell box, v float64, met, marked bool) (ink color.NRGBA) {
	t := p.theme
	if marked { // the outline takes the gap between cells, and so leaves the figure its room
		p.fill(t.Text, cell.inset(-p.hairline()))
		p.fill(t.Background, cell.inset(p.hairline()))
		cell = cell.inset(2 * p.hairline())
	}
	switch {
	case math.IsNaN(v):
		p.fill(t.tint(Muted, 0.1), cell)
	case met:
		p.fill(t.Of(Met), cell)
		return t.Background
	default:
		const palest, deepest = 0.14, 0.45 // at the limit, and at ten times it or more
		p.fill(t.tint(Missed, palest+(deepest-palest)*math.Log10(min(max(v, 1), 10))), cell)
	}
	return t.Text
}

func paintTick(p *painter, ink color.NRGBA, x, y float64) {
	u := p.u
	p.stroke(ink, 1.4, false, []vg.Point{point(x-3.5*u, y), point(x-u, y-2.5*u), point(x+3.5*u, y+3*u)})
}

// labelCell writes a cell's value, and the tick of one that meets the SLOs wherever there is room for it.
func labelCell(p *painter, cell box, ink color.NRGBA, text string, met bool) {
	const tickSize = 10
	x, y := (cell.left+cell.right)/2, (cell.top+cell.bottom)/2
	size, fits := fitValue(p, cell, text)
	face := p.small
	face.Font.Size = vg.Length(size)
	switch tick, width := tickSize*p.u, p.measure(face, text); {
	case !met:
	case !fits:
		paintTick(p, ink, x, y)
	case cell.height() >= size+tick+2*p.u:
		paintTick(p, ink, x, y+size/2)
		y -= tick / 2
	case cell.width() >= width+tick+4*p.u:
		paintTick(p, ink, x-width/2, y)
		x += tick / 2
	}
	if fits {
		p.text(face, ink, x, y, alignCentre, text)
	}
}

// wording writes all values alike. If one is too wide for a cell, all give up the suffix, and then a leading zero.
func (h Heat) wording(p *painter, width float64) func(float64) string {
	isWide := func(text string) bool { return p.measure(p.small, text) > width-4*p.hairline() }
	bare := func(v float64) string { return strings.TrimSuffix(h.Scale.Format(v), h.Scale.Suffix) }
	switch values := slices.Concat(h.Values...); {
	case !slices.ContainsFunc(values, func(v float64) bool { return !math.IsInf(v, 0) && isWide(h.Scale.Format(v)) }):
		return h.Scale.Format
	case !slices.ContainsFunc(values, func(v float64) bool { return v < 1 && isWide(bare(v)) }):
		return bare
	}
	return func(v float64) string { return strings.Replace(" "+bare(v), " 0.", " .", 1)[1:] }
}

// fitValue gives up some of the size of the type, until a value fits.
func fitValue(p *painter, cell box, text string) (size float64, fits bool) {
	for _, scale := range [...]float64{1, 0.85, 0.7} {
		size = scale * smallText * p.u
		if size <= cell.height() && scale*p.measure(p.small, text) <= cell.width()-4*p.hairline() {
			return size, true
		}
	}
	return size, false
}

func (h Heat) probe(f *frame, x, y float64, _ Color) (probed, bool) {
	column, row := int(math.Round(f.x.value(x))), int(math.Round(f.y.value(y)))
	isCell := row >= 0 && row < len(h.Values) && column >= 0 && column < len(h.Values[row])
	if !isCell || math.IsNaN(h.Values[row][column]) {
		return probed{}, false
	}
	found := probed{index: row*len(h.Values[0]) + column, alone: true}
	if h.About != nil {
		found.Reading = h.About(column, row)
		return found, true
	}
	found.Rows = []Row{
		{Auto, f.x.spec.Label, f.x.spec.Format(float64(column))},
		{Auto, f.y.spec.Label, f.y.spec.Format(float64(row))},
		{Auto, h.Scale.Label, h.Scale.Format(h.Values[row][column])},
	}
	return found, true
}
