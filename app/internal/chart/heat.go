package chart

import (
	"image/color"
	"math"
)

// Heat colours a cell for each pair of the two axes' Names. Low values are light.
type Heat struct {
	Values [][]float64 // by row from the bottom, then column; NaN is blank and +Inf never
	Scale  Axis        // the values' label, unit and range
	Marked func(column, row int) bool
	About  func(column, row int) Reading // replaces the hover text
}

func (h Heat) extend(x, y *extent) {
	for row := range h.Values {
		y.add(float64(row))
		x.add(float64(len(h.Values[row]) - 1))
	}
}

func (h Heat) shades() (scale, extent) {
	values := newExtent()
	for _, row := range h.Values {
		for _, v := range row {
			values.add(v)
		}
	}
	s := newScale(&h.Scale, values, false)
	s.to, s.never = 1, 1
	return s, values
}

func (h Heat) keys(Color) []key {
	s, values := h.shades()
	var keys []key
	if values.low <= values.high {
		for _, v := range [...]float64{values.low, s.value(0.5), values.high} {
			keys = append(keys, key{h.Scale.Format(v), func(p *painter, b box) { p.fill(ramp(s.within(v)), b) }})
		}
	}
	return keys
}

func (h Heat) draw(f *frame, _ Color) {
	s, _ := h.shades()
	for row := range h.Values {
		for column, v := range h.Values[row] {
			x, y, gap := float64(column), float64(row), f.hairline()
			cell := box{f.x.within(x-0.5) + gap, f.x.within(x+0.5) - gap, f.y.within(y-0.5) + gap, f.y.within(y+0.5) - gap}
			fill, ink := h.inks(f.theme, &s, v)
			if h.Marked != nil && h.Marked(column, row) {
				f.fill(f.theme.Of(Prefill), cell)
				cell = box{cell.left + 3*gap, cell.right - 3*gap, cell.bottom + 3*gap, cell.top - 3*gap}
			}
			f.fill(fill, cell)
			if text := h.Scale.Format(v); !math.IsNaN(v) && cell.height() > smallText*f.u && f.measure(f.small, text) < cell.width()-2*f.u {
				f.text(f.small, ink, f.x.place(x), f.y.place(y), alignCentre, text)
			}
		}
	}
}

func (Heat) inks(t *Theme, s *scale, v float64) (fill, ink color.NRGBA) {
	switch {
	case math.IsNaN(v):
		return t.tint(Muted, 0.08), t.Faint
	case math.IsInf(v, 1):
		return t.tint(Bad, 0.2), t.Of(Bad)
	case s.within(v) > 0.55:
		return ramp(s.within(v)), rgb(0xffffff)
	}
	return ramp(s.within(v)), rgb(0x10161f)
}

func (h Heat) probe(f *frame, x, y float64, _ Color) (probed, bool) {
	column, row := int(math.Round(f.x.value(x))), int(math.Round(f.y.value(y)))
	if row < 0 || row >= len(h.Values) || column < 0 || column >= len(h.Values[row]) || math.IsNaN(h.Values[row][column]) {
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
