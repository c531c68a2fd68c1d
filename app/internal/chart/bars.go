package chart

import (
	"cmp"
	"math"
)

// Bars draws a bar, a group or a stack for each of the Names of the horizontal
// axis, or of the vertical one when Horizontal.
type Bars struct {
	Series     []BarSeries
	Stacked    bool
	Horizontal bool
}

// BarSeries has a value for each category.
type BarSeries struct {
	Name   string
	Color  Color
	Values []float64
}

// thickest is the share of a category's room that its bars may take.
const thickest = 0.7

// each visits the bars, with their ranges across and along.
func (b Bars) each(thickness float64, visit func(series int, across, along [2]float64)) {
	var stacks []float64
	for s, series := range b.Series {
		for i, v := range series.Values {
			if i == len(stacks) {
				stacks = append(stacks, 0)
			}
			start := float64(i) - thickness/2
			switch width := thickness / float64(len(b.Series)); {
			case v == 0 || math.IsNaN(v):
			case b.Stacked:
				visit(s, [2]float64{start, start + thickness}, [2]float64{stacks[i], stacks[i] + v})
				stacks[i] += v
			default:
				start += width * float64(s)
				visit(s, [2]float64{start, start + 0.92*width}, [2]float64{min(0, v), max(0, v)})
			}
		}
	}
}

func (b Bars) extend(x, y *extent) {
	if b.Horizontal {
		x, y = y, x
	}
	b.each(thickest, func(_ int, across, along [2]float64) {
		x.add(across[0])
		x.add(across[1])
		y.add(along[0])
		y.add(along[1])
	})
}

func (b Bars) color(series int) Color { return cmp.Or(b.Series[series].Color, Series(series)) }

func (b Bars) keys(Color) []key {
	var keys []key
	for s := range b.Series {
		keys = append(keys, keyIf(b.Series[s].Name, blockSwatch(b.color(s), 1))...)
	}
	return keys
}

func (b Bars) draw(f *frame, _ Color) {
	across, most := &f.x, 56*f.u
	if b.Horizontal {
		across, most = &f.y, 30*f.u
	}
	if !b.Stacked {
		most *= float64(len(b.Series))
	}
	b.each(min(thickest, most/math.Abs(across.place(1)-across.place(0))), func(s int, x, y [2]float64) {
		if b.Horizontal {
			x, y = y, x
		}
		f.fill(f.theme.Of(b.color(s)), box{f.x.within(x[0]), f.x.within(x[1]), f.y.within(y[0]), f.y.within(y[1])})
	})
}

func (b Bars) probe(f *frame, x, y float64, _ Color) (probed, bool) {
	categories, values, at := f.x.spec, f.y.spec, f.x.value(x)
	if b.Horizontal {
		categories, values, at = values, categories, f.y.value(y)
	}
	i := int(math.Round(at))
	found := probed{index: i, alone: true, Reading: Reading{Title: categories.Format(float64(i))}}
	for s, series := range b.Series {
		if i >= 0 && i < len(series.Values) {
			found.Rows = append(found.Rows, Row{b.color(s), series.Name, values.Format(series.Values[i])})
		}
	}
	return found, len(found.Rows) > 0
}
