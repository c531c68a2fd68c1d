package chart

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot/vg"
)

// key is one entry of the legend.
type key struct {
	name   string
	swatch func(p *painter, b box)
}

func keyIf(name string, swatch func(p *painter, b box)) []key {
	if name == "" {
		return nil
	}
	return []key{{name, swatch}}
}

func blockSwatch(c Color, strength float64) func(*painter, box) {
	return func(p *painter, b box) {
		b.left += 4 * p.u
		p.fill(p.theme.tint(c, strength), b)
	}
}

func lineSwatch(c Color, dashed bool) func(*painter, box) {
	return func(p *painter, b box) {
		y := (b.top + b.bottom) / 2
		p.stroke(p.theme.Of(c), 1.8, dashed, []vg.Point{point(b.left, y), point(b.right, y)})
	}
}

func ruleSwatch(c Color) func(*painter, box) {
	return func(p *painter, b box) {
		y := (b.top + b.bottom) / 2
		p.dotted(p.theme.Of(c), point(b.left, y), point(b.right, y))
	}
}

const (
	swatchWidth = 13.0
	keyGap      = 12.0
)

// entry is a key with the series that a click on it hides. That is empty for a key that only explains.
type entry struct {
	key
	series string
}

func (c *Chart) legend() []entry {
	if c.Empty != "" {
		return nil
	}
	var entries []entry
	add := func(l Layer, fallback Color) {
		for _, k := range l.keys(fallback) {
			if !slices.ContainsFunc(entries, func(have entry) bool { return have.name == k.name }) {
				entries = append(entries, entry{k, seriesOf(l, k.name)})
			}
		}
	}
	for i, l := range c.Layers {
		add(l, Series(i))
	}
	for _, l := range c.Backdrop {
		add(l, Muted)
	}
	return entries
}

// legendBox is a legend that has been measured for a chart of some width.
type legendBox struct {
	entries []entry
	hidden  Hidden
	widths  []float64
	width   float64 // on one line, with a gap before it
	needs   float64 // the same with room for an absent key, so that the plot stays put when that comes
}

func (c *Chart) measureLegend(p *painter, room float64) legendBox {
	l := legendBox{entries: c.legend(), hidden: c.hidden}
	for i := range l.entries {
		e := &l.entries[i]
		e.name = p.fit(p.small, e.name, min(200*p.u, room-(swatchWidth+5)*p.u))
		l.widths = append(l.widths, p.measure(p.small, e.name)+(swatchWidth+5)*p.u)
		l.width += l.widths[i] + keyGap*p.u
	}
	if l.needs = l.width; c.absent != "" && len(l.entries) > 0 && p.button != NoButton {
		l.needs += p.measure(p.small, c.absent) + (swatchWidth+5+keyGap)*p.u
	}
	return l
}

// paint draws the keys from left to right on at most so many lines, and returns the middle of the last.
func (l legendBox) paint(p *painter, left, right, y float64, lines int) float64 {
	x, u := left, p.u
	for i, line := 0, 1; i < len(l.entries); i++ {
		if x+l.widths[i] > right+1 && line < lines {
			x, y, line = left, y-lineHeight*u, line+1
		}
		end := x + l.widths[i]
		if i < len(l.entries)-1 {
			end += min(70*u, keyGap*u+l.widths[i+1]+70*u*float64(len(l.entries)-2-i))
		}
		if line == lines && end > right+1 {
			p.text(p.small, p.theme.Faint, x, y, alignLeft, fmt.Sprintf("and %d more", len(l.entries)-i))
			break
		}
		l.paintEntry(p, l.entries[i], box{x, x + l.widths[i], y - lineHeight*u/2, y + lineHeight*u/2})
		x += l.widths[i] + keyGap*u
	}
	return y
}

// paintEntry strikes out the name of a hidden series, and leaves out its swatch.
func (l legendBox) paintEntry(p *painter, e entry, b box) {
	y, u := (b.top+b.bottom)/2, p.u
	name, hint := b.left+(swatchWidth+5)*u, "Click to hide"
	p.text(p.small, p.theme.Faint, name, y, alignLeft, e.name)
	if l.hidden[e.series] {
		hint = "Hidden. Click to show"
		p.mark(Ring, p.theme.tint(Muted, 0.5), b.left+(swatchWidth-4.5)*u, y, 3.5)
		p.fill(p.theme.Faint, box{name - u, b.right + u, y - p.hairline(), y})
	} else {
		e.swatch(p, box{b.left, b.left + swatchWidth*u, y - 4.5*u, y + 4.5*u})
	}
	if e.series != "" {
		p.spots = append(p.spots, Spot{Kind: OnKey, Series: e.series, Hint: Reading{Title: hint}, box: b})
	}
}
