package chart

import (
	"fmt"
	"strings"
	"unicode"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
)

// Typeface is the regular and bold face of a chart's text.
type Typeface struct{ regular, bold font.Face }

// NewTypeface reads two TrueType files.
func NewTypeface(regular, bold []byte) (*Typeface, error) {
	var t Typeface
	var err error
	if t.regular.Face, err = opentype.Parse(regular); err != nil {
		return nil, fmt.Errorf("reading the regular face: %w", err)
	}
	if t.bold.Face, err = opentype.Parse(bold); err != nil {
		return nil, fmt.Errorf("reading the bold face: %w", err)
	}
	return &t, nil
}

// liberationSans comes with gonum/plot. It has Arial's widths, so an SVG keeps
// its layout wherever it is opened.
func liberationSans() *Typeface {
	sans := font.Font{Typeface: "Liberation", Variant: "Sans"}
	bold := sans
	bold.Weight = xfont.WeightBold
	return &Typeface{regular: font.DefaultCache.Lookup(sans, 0), bold: font.DefaultCache.Lookup(bold, 0)}
}

// printable replaces what no format can hold, and bounds the work of measuring.
func printable(text string) string {
	const most = 400
	count := 0
	return strings.Map(func(r rune) rune {
		switch count++; {
		case count > most:
			return -1
		case !unicode.IsGraphic(r):
			return ' '
		}
		return r
	}, text)
}
