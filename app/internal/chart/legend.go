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

const (
	swatchWidth = 13.0
	keyGap      = 12.0
	legendRows  = 3
)

func (c *Chart) legend() []key {
	if c.Empty != "" {
		return nil
	}
	var keys []key
	add := func(more []key) {
		for _, k := range more {
			if !slices.ContainsFunc(keys, func(have key) bool { return have.name == k.name }) {
				keys = append(keys, k)
			}
		}
	}
	for i, l := range c.Layers {
		add(l.keys(Series(i)))
	}
	for _, l := range c.Backdrop {
		add(l.keys(Muted))
	}
	return keys
}

// paintHeader draws the title, the unit and the legend above the data, and
// returns where they end. The legend shares the title's line when it fits there.
func (c *Chart) paintHeader(p *painter, page box) float64 {
	u := p.u
	left, right := page.left+margin*u, page.right-margin*u
	keys := c.legend()
	if c.Title == "" && c.Y.Label == "" && len(keys) == 0 {
		return page.top - margin*u/2
	}
	y, x := page.top-(margin+4)*u, left
	if c.Title != "" {
		x += p.text(p.title, p.theme.Text, x, y, alignLeft, p.fit(p.title, c.Title, right-x)) + 8*u
	}
	if x > left && x+p.measure(p.small, c.Y.Label) > right {
		x, y = left, y-lineHeight*u
	}
	x += p.text(p.small, p.theme.Faint, x, y, alignLeft, p.fit(p.small, c.Y.Label, right-x))

	widths, total := make([]float64, len(keys)), 0.0
	for i := range keys {
		keys[i].name = p.fit(p.small, keys[i].name, min(200*u, right-left-(swatchWidth+5)*u))
		widths[i] = p.measure(p.small, keys[i].name) + (swatchWidth+5)*u
		total += widths[i] + keyGap*u
	}
	if x+total <= right {
		x = right - total + keyGap*u
	} else if x > left {
		x, y = left, y-lineHeight*u
	}
	for i, rows := 0, 1; i < len(keys); i++ {
		if rows == legendRows && i < len(keys)-1 && x+widths[i]+70*u > right {
			p.text(p.small, p.theme.Faint, x, y, alignLeft, fmt.Sprintf("and %d more", len(keys)-i))
			break
		}
		if x+widths[i] > right+1 {
			x, y, rows = left, y-lineHeight*u, rows+1
		}
		keys[i].swatch(p, box{x, x + swatchWidth*u, y - 4.5*u, y + 4.5*u})
		p.text(p.small, p.theme.Faint, x+(swatchWidth+5)*u, y, alignLeft, keys[i].name)
		x += widths[i] + keyGap*u
	}
	return y - lineHeight*u/2
}
