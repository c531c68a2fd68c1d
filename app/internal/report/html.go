package report

import (
	_ "embed" // the page and its style
	"fmt"
	"html/template"
	"io"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/text"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// page is what the template is given.
type page struct {
	*Comparison
	Style                                 template.CSS
	TailCharts, TimeCharts, ScatterCharts []template.HTML
	Definitions                           []Definition
	ThinNote                              string
}

// WriteHTML writes one page that needs no other file, no script and no network.
func (c *Comparison) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"line": text.Line, "lines": text.Block}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{Comparison: c, Style: template.CSS(pageStyle + c.runColors()), Definitions: Definitions(), ThinNote: ThinNote}
	// Legends take a line for every few runs.
	legend := float64(18 * ((len(c.Runs) - 1) / 3))
	half, whole := chart.Style{Width: 520, Height: 290 + legend}, chart.Style{Width: 1060, Height: 190 + legend}
	if p.TailCharts, err = drawAll(c.Tails(), half); err != nil {
		return err
	}
	if p.TimeCharts, err = drawAll(c.Timelines(), whole); err != nil {
		return err
	}
	if p.ScatterCharts, err = drawAll(c.Scatters(), half); err != nil {
		return err
	}
	return t.Execute(w, &p)
}

// runColors gives each run's mark the colour of its lines.
func (c *Comparison) runColors() string {
	var css strings.Builder
	for i := range c.Runs {
		ink := chart.Light().Of(chart.Series(i))
		fmt.Fprintf(&css, ".run%d::before { border-color: #%02x%02x%02x }\n", i, ink.R, ink.G, ink.B)
	}
	return css.String()
}

// drawAll returns SVG, in which the chart package has escaped every string.
func drawAll(figures []Figure, style chart.Style) (drawn []template.HTML, _ error) {
	for _, f := range figures {
		var svg strings.Builder
		if err := f.Source(chart.View{}).Write(&svg, chart.SVG, style); err != nil {
			return nil, err
		}
		drawn = append(drawn, template.HTML(svg.String()))
	}
	return drawn, nil
}

// titled is a table with the titles of its columns.
type titled struct {
	Table
	Titles []string
}

// Titled lets the template hand both to one of its parts.
func (p *page) Titled(t Table) titled { return titled{t, p.Titles()} }
