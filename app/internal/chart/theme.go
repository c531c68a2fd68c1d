package chart

import (
	"image/color"
	"math"
)

// Color is a colour by role, which a Theme turns into ink.
type Color uint8

// The roles. Auto gives each layer the next series colour.
const (
	Auto Color = iota
	Ink
	Muted
	Good
	Warn
	Bad
	Prefill
	Decode
	KV
	AcceptedDraft
	WastedDraft
	firstSeries
)

const seriesColors = 9

// Series is the colour of the i-th class, run or other member of a set.
func Series(i int) Color { return firstSeries + Color(max(i, 0)%seriesColors) }

// Theme holds the colours of a chart.
type Theme struct {
	Background, Text, Faint, Grid color.NRGBA

	good, warn, bad color.NRGBA
	series          [seriesColors]color.NRGBA
}

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 0xff}
}

// Light is the theme for white pages. The series follow the hues of Okabe and
// Ito, which stay apart under the common kinds of colour blindness.
func Light() *Theme {
	return &Theme{
		Background: rgb(0xffffff), Text: rgb(0x1b2330), Faint: rgb(0x5f6b7c), Grid: rgb(0xe8ebf0),
		good: rgb(0x0b8160), warn: rgb(0xa86500), bad: rgb(0xc8352b),
		series: [...]color.NRGBA{
			rgb(0x1f6fd0), rgb(0xe58a00), rgb(0x009e73), rgb(0xc2639b), rgb(0x4cb2e8),
			rgb(0xc9500a), rgb(0x6f54c9), rgb(0xa89b00), rgb(0x66788f),
		},
	}
}

// Dark is the theme for dark screens.
func Dark() *Theme {
	return &Theme{
		Background: rgb(0x1a1f29), Text: rgb(0xe6eaf0), Faint: rgb(0x97a3b6), Grid: rgb(0x2a313e),
		good: rgb(0x3ccb9a), warn: rgb(0xf0b43c), bad: rgb(0xff7a70),
		series: [...]color.NRGBA{
			rgb(0x5aa2f7), rgb(0xf5a733), rgb(0x2fc49a), rgb(0xe08dbd), rgb(0x9adcff),
			rgb(0xf07a3c), rgb(0xa48ff5), rgb(0xdcd04a), rgb(0x93a4bb),
		},
	}
}

// Of returns the colour of a role.
func (t *Theme) Of(c Color) color.NRGBA {
	switch c {
	case Auto, Ink:
		return t.Text
	case Muted:
		return t.Faint
	case Good:
		return t.good
	case Warn:
		return t.warn
	case Bad:
		return t.bad
	case Decode:
		return t.series[0]
	case Prefill:
		return t.series[1]
	case KV:
		return t.series[2]
	case AcceptedDraft:
		return t.series[4]
	case WastedDraft:
		return t.series[8]
	}
	return t.series[(c-firstSeries)%seriesColors]
}

// tint is a colour thinned with the background. It is opaque, so that shapes
// which overlap by a pixel show no seam.
func (t *Theme) tint(c Color, strength float64) color.NRGBA {
	return Mix(t.Background, t.Of(c), strength)
}

// Mix goes a share of the way from one opaque colour to another.
func Mix(from, to color.NRGBA, share float64) color.NRGBA {
	part := func(a, b uint8) uint8 { return uint8(math.Round(float64(a) + (float64(b)-float64(a))*share)) }
	return color.NRGBA{R: part(from.R, to.R), G: part(from.G, to.G), B: part(from.B, to.B), A: 0xff}
}

// ramp maps 0 to 1 onto a scale that darkens steadily, so it also reads in grey.
func ramp(share float64) color.NRGBA {
	stops := [...]color.NRGBA{rgb(0xf3efa6), rgb(0x8fd39a), rgb(0x2fa39a), rgb(0x2f6497), rgb(0x3b2a6b)}
	at := min(max(share, 0), 1) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	return Mix(stops[i], stops[i+1], at-float64(i))
}
