package chart

import (
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// box is an upright rectangle on the canvas, whose y grows upward.
type box struct{ left, right, bottom, top float64 }

func (b box) width() float64  { return b.right - b.left }
func (b box) height() float64 { return b.top - b.bottom }

func (b box) holds(x, y float64) bool {
	return x >= b.left && x <= b.right && y >= b.bottom && y <= b.top
}

func point(x, y float64) vg.Point { return vg.Point{X: vg.Length(x), Y: vg.Length(y)} }

// painter draws shapes and text in canvas units.
type painter struct {
	canvas draw.Canvas
	raster *raster // nil on a vector canvas
	theme  *Theme
	u      float64 // canvas units to one unit of the design

	small, title font.Face

	button Button
	whole  View
	spots  []Spot // drawn so far
}

const (
	smallText = 11
	titleText = 12.5
)

// The places of a text's anchor along its length.
const (
	alignLeft   = 0
	alignCentre = 0.5
	alignRight  = 1
)

func (p *painter) measure(face font.Face, text string) float64 {
	return float64(face.Width(printable(text)))
}

// text draws one line with its middle at y, and returns its width.
func (p *painter) text(face font.Face, c color.Color, x, y, align float64, text string) float64 {
	width := p.measure(face, text)
	if width > 0 {
		p.canvas.SetColor(c)
		p.canvas.FillString(face, point(x-align*width, y-0.36*float64(face.Font.Size)), printable(text))
	}
	return width
}

// fit shortens text to a width, with an ellipsis.
func (p *painter) fit(face font.Face, text string, width float64) string {
	text = printable(text)
	full := p.measure(face, text)
	if full <= width {
		return text
	}
	runes := []rune(text)
	for n := min(len(runes)-1, int(float64(len(runes))*width/full)+2); n > 0; n-- {
		if short := string(runes[:n]) + "…"; p.measure(face, short) <= width {
			return short
		}
	}
	return ""
}

func (p *painter) wrap(face font.Face, text string, width float64) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && p.measure(face, lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, p.fit(face, word, width))
		}
	}
	return lines
}

// fill paints boxes of one colour. On a vector canvas neighbours become one
// outline, which keeps the file small and shows no seams.
func (p *painter) fill(c color.NRGBA, boxes ...box) {
	if p.raster != nil {
		for _, b := range boxes {
			p.raster.fill(b, c)
		}
		return
	}
	var path vg.Path
	for len(boxes) > 0 {
		n := 1
		for n < len(boxes) && math.Abs(boxes[n].left-boxes[n-1].right) < 0.01 {
			n++
		}
		path, boxes = appendOutline(path, boxes[:n]), boxes[n:]
	}
	if len(path) > 0 {
		p.canvas.SetColor(c)
		p.canvas.Fill(path)
	}
}

func appendOutline(path vg.Path, row []box) vg.Path {
	const least = 0.6
	path.Move(point(row[0].left, row[0].bottom))
	level := func(from, to, y float64) {
		if last := &path[len(path)-1]; last.Type == vg.LineComp && last.Pos.Y == vg.Length(y) {
			last.Pos.X = vg.Length(to)
			return
		}
		path.Line(point(from, y))
		path.Line(point(to, y))
	}
	end := max(row[len(row)-1].right, row[0].left+least)
	row[len(row)-1].right = end
	for _, b := range row {
		level(b.left, b.right, max(b.top, b.bottom+least))
	}
	for i := len(row) - 1; i >= 0; i-- {
		level(row[i].right, row[i].left, row[i].bottom)
	}
	path.Close()
	return path
}

// hairline is the thickness of a grid line: a whole number of pixels.
func (p *painter) hairline() float64 { return max(1, math.Floor(p.u)) }

const dashLength, dashGap = 5.0, 3.0

// dotted draws a limit, upward or to the right. Dashes are kept for the run that another is compared with.
func (p *painter) dotted(c color.NRGBA, from, to vg.Point) {
	size := math.Round(1.6 * p.u)
	if p.raster == nil {
		dots := []vg.Length{vg.Length(1.5 * p.u), vg.Length(2.5 * p.u)}
		p.canvas.StrokeLines(draw.LineStyle{Color: c, Width: dots[0], Dashes: dots}, []vg.Point{from, to})
		return
	}
	for x := float64(from.X); x <= float64(to.X); x += 2 * size {
		for y := float64(from.Y); y <= float64(to.Y); y += 2 * size {
			p.raster.fill(box{x - size/2, x + size/2, y - size/2, y + size/2}, c)
		}
	}
}

func (p *painter) stroke(c color.Color, width float64, dashed bool, lines ...[]vg.Point) {
	style := draw.LineStyle{Color: c, Width: vg.Length(width * p.u)}
	if dashed {
		style.Dashes = []vg.Length{vg.Length(dashLength * p.u), vg.Length(dashGap * p.u)}
	}
	p.canvas.StrokeLines(style, lines...)
}

// Shape is the mark of a point.
type Shape uint8

// The shapes.
const (
	Dot Shape = iota
	Ring
	Cross
	Triangle
	Unmarked // for points that only bear labels
)

// marks draws many marks. In a vector file a crowd of small dots becomes one path, which takes far less room.
func (p *painter) marks(shape Shape, c color.NRGBA, places []XY, radius float64) {
	if p.raster != nil || shape != Dot || radius >= 2 {
		for _, at := range places {
			p.mark(shape, c, at.X, at.Y, radius)
		}
		return
	}
	tenth := func(v float64) float64 { return math.Round(10*v) / 10 }
	r := radius * p.u
	var dashes vg.Path
	for _, at := range places {
		dashes.Move(point(tenth(at.X-r), tenth(at.Y)))
		dashes.Line(point(tenth(at.X+r), tenth(at.Y)))
	}
	if len(dashes) > 0 {
		p.canvas.SetLineStyle(draw.LineStyle{Color: c, Width: vg.Length(2 * r)})
		p.canvas.Stroke(dashes)
	}
}

func (p *painter) mark(shape Shape, c color.NRGBA, x, y, radius float64) {
	r := radius * p.u
	if shape == Dot && radius < 2 {
		p.fill(c, box{x - r, x + r, y - r, y + r})
		return
	}
	var circle vg.Path
	circle.Move(point(x+r, y))
	circle.Arc(point(x, y), vg.Length(r), 0, 2*math.Pi)
	circle.Close()
	switch shape {
	case Dot:
		p.canvas.SetColor(c)
		p.canvas.Fill(circle)
	case Ring:
		p.canvas.SetLineStyle(draw.LineStyle{Color: c, Width: vg.Length(1.5 * p.u)})
		p.canvas.Stroke(circle)
	case Cross:
		p.stroke(c, 1.3, false, []vg.Point{point(x-r, y-r), point(x+r, y+r)}, []vg.Point{point(x-r, y+r), point(x+r, y-r)})
	case Triangle:
		p.canvas.FillPolygon(c, []vg.Point{point(x-r, y+r), point(x+r, y+r), point(x, y-r)})
	}
}

// sweep draws a line that runs left to right as one box for each column of
// pixels. Stroking a noisy line of a thousand points takes a hundred times longer.
func (p *painter) sweep(c color.NRGBA, thickness float64, line []vg.Point) {
	half := math.Round(thickness) / 2
	for i := 1; i < len(line); i++ {
		x0, y0, x1, y1 := float64(line[i-1].X), float64(line[i-1].Y), float64(line[i].X), float64(line[i].Y)
		columns := max(1, math.Ceil(x1-x0))
		for n := 0.0; n < columns; n++ {
			x, from, to := x0+(x1-x0)*n/columns, y0+(y1-y0)*n/columns, y0+(y1-y0)*(n+1)/columns
			p.raster.fill(box{x - half, x + half, min(from, to) - half, max(from, to) + half}, c)
		}
	}
}

// sweepDashes is sweep for a dashed line, which it follows pixel by pixel.
func (p *painter) sweepDashes(c color.NRGBA, thickness float64, line []vg.Point) {
	half, along := math.Round(thickness)/2, 0.0
	for i := 1; i < len(line); i++ {
		x0, y0, x1, y1 := float64(line[i-1].X), float64(line[i-1].Y), float64(line[i].X), float64(line[i].Y)
		length := math.Hypot(x1-x0, y1-y0)
		for at := 0.0; at < length; at++ {
			if math.Mod(along+at, (dashLength+dashGap)*p.u) < dashLength*p.u {
				x, y := x0+(x1-x0)*at/length, y0+(y1-y0)*at/length
				p.raster.fill(box{x - half, x + half, y - half, y + half}, c)
			}
		}
		along += length
	}
}
