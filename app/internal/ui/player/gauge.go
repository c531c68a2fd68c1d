package player

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/playback"
	"tailroom/app/internal/ui/kit"
)

// part is a stretch of a gauge.
type part struct {
	amount int
	color  chart.Color
	pale   bool
}

func (p part) ink() color.Color {
	palette := kit.Palette()
	if p.pale {
		return chart.Mix(palette.Background, palette.Of(p.color), 0.5)
	}
	return palette.Of(p.color)
}

func emptyInk() color.Color { return chart.Mix(kit.Palette().Background, kit.Palette().Faint, 0.16) }

func fill(img *image.RGBA, box image.Rectangle, ink color.Color) {
	draw.Draw(img, box, image.NewUniform(ink), image.Point{}, draw.Src)
}

// gauge is a bar of parts under a title and a line of figures.
type gauge struct {
	content      *fyne.Container
	title, about *kit.Text
	bar          *canvas.Raster

	whole int
	parts []part
}

func newGauge(title *kit.Text, height float32) *gauge {
	g := &gauge{title: title, about: kit.Caption("").Shrinking()}
	g.about.Align = fyne.TextAlignTrailing
	g.bar = canvas.NewRaster(g.draw)
	g.content = kit.Column(4, kit.Row(6, title, kit.Grow(1, g.about)), kit.Height(height, g.bar))
	return g
}

func (g *gauge) set(about string, whole int, parts ...part) {
	g.whole, g.parts = whole, parts
	g.about.SetText(about)
	g.bar.Refresh()
}

func (g *gauge) draw(width, height int) image.Image {
	const thinnest = 2 // so that one token in a large budget can be seen
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	fill(img, img.Rect, emptyInk())
	sum, left := 0, 0
	for _, p := range g.parts {
		if p.amount > 0 {
			sum += p.amount
			right := max(left+thinnest, int(float64(sum)/float64(g.whole)*float64(width)))
			fill(img, image.Rect(min(left, width-thinnest), 0, right, height), p.ink())
			left = right
		}
	}
	return img
}

func swatch(c chart.Color, name string) fyne.CanvasObject {
	box := canvas.NewRasterWithPixels(func(int, int, int, int) color.Color { return kit.Palette().Of(c) })
	box.SetMinSize(fyne.NewSquareSize(9))
	return kit.Row(4, box, kit.Caption(name))
}

// slotGrid has a cell for each sequence slot.
type slotGrid struct {
	raster *canvas.Raster
	slots  int
	taken  []chart.Color
}

// ending is the colour of a stream that gets its last token.
const ending = chart.Ink

func newSlotGrid() *slotGrid {
	g := &slotGrid{}
	g.raster = canvas.NewRaster(g.draw)
	return g
}

func (g *slotGrid) set(slots int, f *playback.Frame) {
	g.taken = g.taken[:0]
	for _, s := range f.Streams {
		c := chart.Decode
		if s.Last {
			c = ending
		}
		g.taken = append(g.taken, c)
	}
	for range f.Prompts {
		g.taken = append(g.taken, chart.Prefill)
	}
	g.slots = max(slots, len(g.taken))
	g.raster.Refresh()
}

func (g *slotGrid) draw(width, height int) image.Image {
	const smallest, largest = 2, 34
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	pitch := min(max(smallest, int(math.Sqrt(float64(width*height)/float64(max(1, g.slots))))), largest)
	for pitch > smallest && (width/pitch)*(height/pitch) < g.slots {
		pitch--
	}
	columns, side, empty := max(1, width/pitch), pitch-max(1, pitch/7), emptyInk()
	for i := range min(g.slots, columns*(height/pitch)) {
		ink, x, y := empty, i%columns*pitch, i/columns*pitch
		if i < len(g.taken) {
			ink = kit.Palette().Of(g.taken[i])
		}
		fill(img, image.Rect(x, y, x+side, y+side), ink)
	}
	return img
}
