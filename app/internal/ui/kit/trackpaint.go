package kit

import (
	"image"
	"image/color"
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/chart"
)

// Mark is what a slider's track shows at one stop. Each has a shape of its own as well as a colour.
type Mark uint8

// The marks.
const (
	MarkNone    Mark = iota // the bare track
	MarkMet                 // a solid block
	MarkMissed              // a hatched block
	MarkRefused             // a dot in a gap of the track
)

func markHeight() float32 { return whole(Scaled(10)) }

// trackPaint draws a row of marks as one picture, which costs a frame less than a shape for each.
type trackPaint struct {
	marks     []Mark
	faint     bool
	cellShare float32 // of the picture's width, what one mark takes; the first and last touch its ends
}

func (p *trackPaint) set(marks []Mark, faint bool) (changed bool) {
	changed = faint != p.faint || !slices.Equal(marks, p.marks)
	p.marks, p.faint = marks, faint
	return changed
}

func (p *trackPaint) draw(width, height int) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, max(width, 1), max(height, 1)))
	cell := float64(p.cellShare) * float64(width)
	pitch := (float64(width) - cell) / float64(max(len(p.marks)-1, 1))
	ink := p.ink()
	for i, mark := range p.marks {
		left := float64(i) * pitch
		box := image.Rect(int(math.Round(left)), 0, int(math.Round(left+cell)), height)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				picture.SetNRGBA(x, y, ink.at(mark, box, x, y))
			}
		}
	}
	return picture
}

type markInk struct{ met, missed, refused, paper color.NRGBA }

func (p *trackPaint) ink() markInk {
	palette := Palette()
	of := func(c color.NRGBA) color.NRGBA {
		if p.faint {
			return chart.Mix(palette.Background, palette.Faint, 0.35)
		}
		return c
	}
	return markInk{
		met: of(palette.Of(chart.Met)), missed: of(palette.Of(chart.Missed)), refused: of(palette.Of(chart.Warn)),
		paper: palette.Background,
	}
}

// at is the colour of one pixel of a mark that fills a box.
func (ink *markInk) at(mark Mark, box image.Rectangle, x, y int) color.NRGBA {
	stripe := max(box.Dy()/5, 1)
	switch mark {
	case MarkMet:
		return ink.met
	case MarkMissed:
		if (x+y)/stripe%2 == 0 {
			return ink.missed
		}
		return chart.Mix(ink.paper, ink.missed, 0.15)
	case MarkRefused:
		// Distances from the middle are doubled, so that they are whole.
		dx, dy := 2*x+1-box.Min.X-box.Max.X, 2*y+1-box.Dy()
		switch {
		case dx*dx+dy*dy <= 2*stripe*stripe+2:
			return ink.refused
		case max(dy, -dy) <= 3*stripe:
			return ink.paper
		}
	case MarkNone:
	}
	return color.NRGBA{}
}

// MarkKey is a piece of track with a mark, and the words that explain it.
func MarkKey(mark Mark, words *Text) fyne.CanvasObject {
	paint := &trackPaint{marks: []Mark{mark, mark}, cellShare: 0.5}
	swatch := canvas.NewRaster(func(width, height int) image.Image {
		if mark != MarkNone {
			return paint.draw(width, height)
		}
		picture := image.NewNRGBA(image.Rect(0, 0, 1, 5))
		picture.Set(0, 2, theme.Color(theme.ColorNameInputBorder))
		return picture
	})
	return Row(3, Column(0, Width(10, Height(10, swatch))), Grow(1, words))
}
