package chart

import (
	"image/color"
	"math"
)

// Color is a colour by role, which a Theme turns into ink.
type Color uint8

// The roles. Auto gives each layer the next series colour. Green and red belong to Met and Missed, which mean an SLO
// met and missed, and blue and orange to Decode and Prefill. No series has any of those four hues.
const (
	Auto Color = iota
	Ink
	Muted
	Met
	Warn
	Missed
	Prefill
	Decode
	KV
	AcceptedDraft
	WastedDraft
	Preempted
	firstSeries
)

const seriesColors = 9

// Series is the colour of the i-th class, run or other member of a set.
func Series(i int) Color { return firstSeries + Color(max(i, 0)%seriesColors) }

// Theme holds the colours of a chart.
type Theme struct {
	Background, Text, Faint, Grid color.NRGBA

	good, warn, bad        color.NRGBA
	decode, draft, prefill color.NRGBA
	series                 [seriesColors]color.NRGBA
}

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 0xff}
}

// Light is the theme for white pages. The series are violet, pink, mustard, teal, brown, lilac, plum, sand and grey.
// They differ in lightness too, and so stay apart under the common kinds of colour blindness.
func Light() *Theme {
	return &Theme{
		Background: rgb(0xffffff), Text: rgb(0x1b2330), Faint: rgb(0x5f6b7c), Grid: rgb(0xe8ebf0),
		good: rgb(0x12804a), warn: rgb(0xa86500), bad: rgb(0xc8352b),
		decode: rgb(0x1f6fd0), draft: rgb(0x7fbcf5), prefill: rgb(0xe58a00),
		series: [...]color.NRGBA{
			rgb(0x55209c), rgb(0xdb5aa8), rgb(0xb5ad24), rgb(0x0aafbd), rgb(0x7a5631),
			rgb(0xd9a6f7), rgb(0x7d1f55), rgb(0xbdb5a2), rgb(0x6b6e74),
		},
	}
}

// Dark is the theme for dark screens.
func Dark() *Theme {
	return &Theme{
		Background: rgb(0x1a1f29), Text: rgb(0xe6eaf0), Faint: rgb(0x97a3b6), Grid: rgb(0x2a313e),
		good: rgb(0x4ccb7f), warn: rgb(0xf0b43c), bad: rgb(0xff7a70),
		decode: rgb(0x5aa2f7), draft: rgb(0xb0d8ff), prefill: rgb(0xf5a733),
		series: [...]color.NRGBA{
			rgb(0xa666f9), rgb(0xf894df), rgb(0xeae131), rgb(0x1e9aa7), rgb(0x8d6c48),
			rgb(0xe8dcf5), rgb(0xca42be), rgb(0xc1b7a1), rgb(0x767a7f),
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
	case Met:
		return t.good
	case Warn:
		return t.warn
	case Missed:
		return t.bad
	case Decode:
		return t.decode
	case Prefill:
		return t.prefill
	case KV:
		return t.series[3]
	case AcceptedDraft:
		return t.draft
	case WastedDraft:
		return t.series[8]
	case Preempted:
		return t.series[6]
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
