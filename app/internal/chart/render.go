package chart

import (
	"cmp"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgpdf"
)

// Style says how large a chart is drawn, and in what. The zero value suits an export.
type Style struct {
	Width, Height float64   // in logical pixels, or points; 900 × 320 when 0
	Density       float64   // of an image: pixels to a logical pixel; 2 when 0
	Zoom          float64   // enlarges text and lines, for large type; 1 when 0
	Theme         *Theme    // Light when nil
	Typeface      *Typeface // Liberation Sans when nil

	Button Button // in the corner
	Whole  View   // the time that a zoomed chart is a part of, for a strip under its axis
}

func (s Style) complete() Style {
	s.Width, s.Height = max(1, cmp.Or(s.Width, 900)), max(1, cmp.Or(s.Height, 320))
	s.Density, s.Zoom = cmp.Or(s.Density, 2), cmp.Or(s.Zoom, 1)
	if s.Theme == nil {
		s.Theme = Light()
	}
	if s.Typeface == nil {
		s.Typeface = liberationSans()
	}
	return s
}

func (s Style) painter(c vg.CanvasSizer, density float64) (*painter, box) {
	p := &painter{canvas: draw.New(c), theme: s.Theme, u: density * s.Zoom, small: s.Typeface.regular, title: s.Typeface.bold}
	p.small.Font.Size, p.title.Font.Size = vg.Length(smallText*p.u), vg.Length(titleText*p.u)
	p.button, p.whole = s.Button, s.Whole
	width, height := c.Size()
	return p, box{right: float64(width), top: float64(height)}
}

// Render draws the chart as an image.
func (c *Chart) Render(style Style) *Picture {
	s := style.complete()
	r := newRaster(max(1, int(math.Round(s.Width*s.Density))), max(1, int(math.Round(s.Height*s.Density))), s.Theme.Background)
	p, page := s.painter(r, s.Density)
	p.raster = r
	f := c.paint(p, page)
	// A picture outlives its canvas, whose rasteriser is large.
	p.canvas, p.raster = draw.Canvas{}, nil
	return &Picture{Image: r.pixels, Chart: c, frame: f, density: s.Density, spots: p.spots}
}

// Format is a kind of file that a chart can be written as.
type Format string

// The formats.
const (
	PNG Format = "png"
	SVG Format = "svg"
	PDF Format = "pdf"
)

// FormatOf takes the format from a file's extension.
func FormatOf(path string) (Format, error) {
	switch f := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); f {
	case PNG, SVG, PDF:
		return f, nil
	}
	return "", fmt.Errorf("%s: a chart is written as .png, .svg or .pdf", path)
}

// Write encodes the chart. No format needs the reader to have its typeface.
func (c *Chart) Write(w io.Writer, format Format, style Style) error {
	s := style.complete()
	width, height := vg.Length(s.Width), vg.Length(s.Height)
	switch format {
	case PNG:
		return png.Encode(w, c.Render(s).Image)
	case PDF:
		return c.writeVector(w, outlined{vgpdf.New(width, height)}, s)
	case SVG:
		svg, err := c.standalone(s)
		if err == nil {
			_, err = io.WriteString(w, svg)
		}
		return err
	}
	return fmt.Errorf("%q is not a chart format", format)
}

func (c *Chart) writeVector(w io.Writer, canvas vg.CanvasWriterTo, s Style) error {
	p, page := s.painter(canvas, 1)
	p.fill(s.Theme.Background, page)
	c.paint(p, page)
	_, err := canvas.WriteTo(w)
	return err
}

// Picture is a drawn chart. Its methods take and give logical pixels from the top left.
type Picture struct {
	Image *image.RGBA
	Chart *Chart

	frame   *frame // nil when no data was drawn
	density float64
	spots   []Spot
}

func (p *Picture) onCanvas(pixelX, pixelY float64) (x, y float64) {
	return pixelX * p.density, float64(p.Image.Rect.Dy()) - pixelY*p.density
}

// Area is where the data is drawn, and whether any is.
func (p *Picture) Area() (left, top, right, bottom float64, ok bool) {
	if p.frame == nil {
		return 0, 0, 0, 0, false
	}
	a, height := p.frame.area, float64(p.Image.Rect.Dy())
	return a.left / p.density, (height - a.top) / p.density, a.right / p.density, (height - a.bottom) / p.density, true
}

// PixelOf is where a value of the horizontal axis lies, or NaN without an Area.
func (p *Picture) PixelOf(x float64) float64 {
	if p.frame == nil {
		return math.NaN()
	}
	return p.frame.x.place(x) / p.density
}

// probed is what a layer has at a place.
type probed struct {
	Reading
	index    int
	distance float64 // on the canvas
	alone    bool    // an item with a reading of its own, not one of several values at this x
}

// Probe reads the chart at a pixel, if that lies in the Area.
func (p *Picture) Probe(pixelX, pixelY float64) (Hit, bool) {
	f := p.frame
	x, y := p.onCanvas(pixelX, pixelY)
	if f == nil || !f.area.holds(x, y) {
		return Hit{}, false
	}
	hit := Hit{X: f.x.value(x), Y: f.y.value(y), Layer: -1}
	shared := Reading{Title: f.x.spec.Format(hit.X)}
	best := probed{distance: math.Inf(1)}
	for i, l := range p.Chart.Layers {
		found, ok := l.probe(f, x, y, Series(i))
		if !ok {
			continue
		}
		if !found.alone {
			shared.Rows = append(shared.Rows, found.Rows...)
		}
		if (found.alone && !best.alone) || (found.alone == best.alone && found.distance <= best.distance) {
			best, hit.Layer, hit.Index = found, i, found.index
		}
	}
	switch {
	case best.alone:
		hit.Reading = best.Reading
	case p.Chart.Describe != nil:
		hit.Reading = p.Chart.Describe(hit.X, hit.Y)
	case len(shared.Rows) > 0:
		hit.Reading = shared
	}
	return hit, true
}
