package chart

import (
	"fmt"
	"slices"
	"strings"

	"tailroom/internal/figure"
)

// InWords says what a chart shows, for a reader who cannot see it: its axes, and the range of each series.
func (c *Chart) InWords() string {
	if c.Empty != "" {
		return printable(c.Empty)
	}
	xs, ys := extents(c.Layers)
	words := fmt.Sprintf("Across: %s. Up: %s.", c.X.inWords(xs), c.Y.inWords(ys))
	var series []string
	for i, layer := range c.Layers {
		var names []string
		for _, k := range layer.keys(Series(i)) {
			names = append(names, printable(k.name))
		}
		about := strings.Join(names, ", ")
		switch layer := layer.(type) {
		case Line, Points:
			_, y := extents([]Layer{layer})
			about += " (" + c.Y.rangeInWords(y) + ")"
		case cutNote:
			words += " " + layer.words(&c.Y) + "."
		case sloMarks:
			var limits []string
			for _, mark := range layer {
				limits = append(limits, c.Y.Format(mark.at.Y)+", "+printable(mark.label))
			}
			about += " (" + strings.Join(limits, "; ") + ")"
		case Rule:
			axis := &c.Y
			if layer.Vertical {
				axis = &c.X
			}
			if layer.Name == sloKey {
				about += " (" + axis.Format(layer.At) + ")"
			}
		case Heat:
			about = layer.Scale.inWords(layer.values())
		}
		if len(names) > 0 && !slices.Contains(series, about) {
			series = append(series, about)
		}
	}
	if len(series) == 0 {
		return words
	}
	return words + " It shows " + strings.Join(series, ", ") + "."
}

func (a *Axis) inWords(data extent) string {
	return strings.TrimPrefix(printable(a.Label)+", "+a.rangeInWords(data), ", ")
}

func (a *Axis) rangeInWords(data extent) string {
	switch {
	case len(a.Names) > 0:
		return printable(strings.Join(a.Names, ", "))
	case data.low > data.high && data.never:
		return figure.Never
	case data.low > data.high:
		return "no values"
	}
	words := a.Format(data.low)
	if data.high > data.low {
		words = fmt.Sprintf("%s to %s", words, a.Format(data.high))
	}
	if data.never {
		words += ", and never"
	}
	return words
}
