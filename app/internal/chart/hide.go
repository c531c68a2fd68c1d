package chart

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Hidden is the set of series that a reader has switched off in a legend.
type Hidden map[string]bool

// hideable is a layer whose series can be switched off.
type hideable interface {
	// without returns the layer with the keys of the hidden series, but none of their data.
	without(Hidden) Layer
}

// seriesOf names the series behind a layer's key, or is empty if it cannot be hidden.
func seriesOf(l Layer, key string) string {
	switch l := l.(type) {
	case Rule:
		return l.series()
	case hideable:
		return key
	}
	return ""
}

// Without returns the chart with some series hidden. Its axes fit what is left, and its layers keep their indexes.
func (c *Chart) Without(hidden Hidden) *Chart {
	if !slices.ContainsFunc(c.legend(), func(e entry) bool { return hidden[e.series] }) {
		return c
	}
	less := *c
	less.hidden, less.Layers, less.Backdrop = hidden, hidden.from(c.Layers), hidden.from(c.Backdrop)
	unread := maps.Clone(hidden)
	for _, l := range c.Layers {
		if line, ok := l.(Line); ok && line.isHidden(hidden) {
			unread[line.Name] = true
		}
	}
	if c.Describe != nil {
		less.Describe = func(x, y float64) Reading {
			reading := c.Describe(x, y)
			reading.Rows = slices.DeleteFunc(reading.Rows, func(r Row) bool { return unread[r.Name] })
			return reading
		}
	}
	return &less
}

func (h Hidden) from(all []Layer) []Layer {
	layers := slices.Clone(all)
	for i := range layers {
		if gone, ok := layers[i].(Area); ok && gone.Stacked && h[gone.Name] {
			closeGap(layers, gone)
		}
		if l, ok := layers[i].(hideable); ok {
			layers[i] = l.without(h)
		}
	}
	return layers
}

// closeGap lowers the blocks that are stacked on an area which is about to go.
func closeGap(layers []Layer, gone Area) {
	below := make(map[float64]Block, len(gone.Blocks))
	for _, b := range gone.Blocks {
		below[b.From] = b
	}
	for i, l := range layers {
		area, ok := l.(Area)
		if !ok || !area.Stacked {
			continue
		}
		area.Blocks = slices.Clone(area.Blocks)
		for j, b := range area.Blocks {
			if under, ok := below[b.From]; ok && b.Low > under.Low {
				area.Blocks[j].Low, area.Blocks[j].High = b.Low-(under.High-under.Low), b.High-(under.High-under.Low)
			}
		}
		layers[i] = area
	}
}

func (l Line) isHidden(h Hidden) bool {
	return h[l.Name] || slices.ContainsFunc(l.HiddenWith, func(series string) bool { return h[series] })
}

func (l Line) without(h Hidden) Layer {
	if l.isHidden(h) {
		l.Points = nil
	}
	return l
}

func (a Area) without(h Hidden) Layer {
	if h[a.Name] {
		a.Blocks = nil
	}
	return a
}

func (s Points) without(h Hidden) Layer {
	if h[s.Name] {
		s.Points = nil
	}
	return s
}

func (b Bars) without(h Hidden) Layer {
	b.Series = slices.Clone(b.Series)
	for i := range b.Series {
		if h[b.Series[i].Name] {
			b.Series[i].Values = nil
		}
	}
	return b
}

func (s Shade) without(h Hidden) Layer {
	if h[s.Name] {
		s.From = math.NaN()
	}
	return s
}

// series is a rule's name without its value, so that "budget 256" stays hidden as "budget 512".
func (r Rule) series() string { return strings.TrimRight(r.Name, "0123456789,. ") }

func (r Rule) without(h Hidden) Layer {
	if h[r.series()] {
		r.At = math.NaN()
	}
	return r
}
