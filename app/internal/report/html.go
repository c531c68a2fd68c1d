package report

import (
	_ "embed" // the page and its style
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/lazy"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// WriteHTML writes one page that needs no other file, no script and no network.
func (d *Document) WriteHTML(w io.Writer) error {
	var sheet chart.Sheet // which escapes every string that it draws
	page, err := template.New("page").Funcs(template.FuncMap{
		"line": text.Line, "lines": text.Block, "prose": prose,
		"bands": bands, "cells": pageCells, "tableClass": tableClass,
		"style":  func() template.CSS { return template.CSS(pageStyle + runColors(len(d.Runs))) },
		"glyphs": func() template.HTML { return template.HTML(sheet.Glyphs()) },
		"draw": func(b Block) (template.HTML, error) {
			svg, err := sheet.Draw(b.Chart, d.chartStyle(b))
			return template.HTML(svg), err
		},
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, d)
}

var timeAndUnit = lazy.Regexp(`(\d) (µs|ms|s|min|h)\b`)

// prose is text.Line for a sentence, which must not break between a time and its unit.
func prose(s string) string { return timeAndUnit().ReplaceAllString(text.Line(s), "$1\u00a0$2") }

// runColors gives each run's mark the colour of its lines.
func runColors(runs int) string {
	var css strings.Builder
	for i := range runs {
		ink := chart.Light().Of(chart.Series(i))
		fmt.Fprintf(&css, ".run%d::before, .runs :nth-child(%[1]d)::before { border-color: #%02x%02x%02x }\n",
			i+1, ink.R, ink.G, ink.B)
	}
	return css.String()
}

// band is a stretch of a page whose tiles have one width. A tile is some blocks, one over another.
type band struct {
	Width Width
	Tiles [][]Block
}

func bands(blocks []Block) (all []band) {
	for _, b := range blocks {
		if len(all) == 0 || all[len(all)-1].Width != b.Width {
			all = append(all, band{Width: b.Width})
		}
		last := &all[len(all)-1]
		if !b.Below || len(last.Tiles) == 0 {
			last.Tiles = append(last.Tiles, nil)
		}
		tile := &last.Tiles[len(last.Tiles)-1]
		*tile = append(*tile, b)
	}
	return all
}

// tableClass says how page.css lays a table out.
func tableClass(t *table.Table) string {
	const longestUnbroken = 24 // rows; a longer table may go on over a printed page's end
	class := "grid"
	switch {
	case !slices.ContainsFunc(t.Columns, func(c table.Column) bool { return c.Numeric }):
		class = "words"
	case slices.ContainsFunc(t.Rows, func(r table.Row) bool { return r.Changes != nil }):
		class = "figures"
	}
	if len(t.Rows) > longestUnbroken {
		class += " long"
	}
	return class
}

// pageCell is a cell as a page shows it.
type pageCell struct {
	Text                  string
	Numeric, Thin, Missed bool
	Change                table.Change
	Span                  int
}

func pageCells(t *table.Table, row table.Row) []pageCell {
	cells := make([]pageCell, t.Width())
	for i := range cells {
		cell := pageCell{Text: row.Cell(i), Numeric: t.IsNumeric(i), Missed: row.MissedAt(i), Change: row.Change(i)}
		if cell.Numeric {
			// The mark hangs beside the column, so that figures line up.
			cell.Text, cell.Thin = strings.CutSuffix(cell.Text, ThinMark)
		}
		cells[i] = cell
	}
	if row.Merged && len(cells) > 2 {
		cells[1].Span = len(cells) - 1
		return cells[:2]
	}
	return cells
}
