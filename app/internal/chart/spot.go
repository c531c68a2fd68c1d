package chart

import (
	"slices"

	"tailroom/internal/figure"
)

// SpotKind says what lies at a Spot.
type SpotKind uint8

// The kinds.
const (
	OnNothing SpotKind = iota
	OnTitle
	OnKey      // of the legend
	OnButton   // that maximises or restores
	OnOverview // the strip under a zoomed time axis
)

// Spot is a part of a picture, outside its data, that answers the pointer.
type Spot struct {
	Kind   SpotKind
	Series string // that a key hides and shows
	Hint   Reading

	box box
}

// SpotAt finds the spot at a pixel.
func (p *Picture) SpotAt(pixelX, pixelY float64) Spot {
	x, y := p.onCanvas(pixelX, pixelY)
	if i := slices.IndexFunc(p.spots, func(s Spot) bool { return s.box.holds(x, y) }); i >= 0 {
		return p.spots[i]
	}
	return Spot{}
}

// Spots lists the spots of one kind, in reading order.
func (p *Picture) Spots(kind SpotKind) []Spot {
	return slices.DeleteFunc(slices.Clone(p.spots), func(s Spot) bool { return s.Kind != kind })
}

// Middle is the pixel in the middle of a spot.
func (p *Picture) Middle(s Spot) (x, y float64) {
	b := s.box
	return (b.left + b.right) / 2 / p.density, (float64(p.Image.Rect.Dy()) - (b.top+b.bottom)/2) / p.density
}

// paintOverview draws the whole time as a strip under a zoomed axis, with the part that shows picked out. It lies in
// the margin, so zooming moves nothing.
func (f *frame) paintOverview(page box) {
	from, to := f.whole.From.Seconds(), f.whole.To.Seconds()
	if axis := f.x.spec; to <= from || axis.Unit != Seconds || axis.Hidden {
		return
	}
	strip := box{f.area.left, f.area.right, page.bottom + f.u, page.bottom + 5*f.u}
	f.fill(f.theme.tint(Muted, 0.22), strip)
	shown := strip
	width := min(max((f.x.Max-f.x.Min)/(to-from)*strip.width(), 4*f.u), strip.width())
	shown.left = min(max(strip.left+(f.x.Min-from)/(to-from)*strip.width(), strip.left), strip.right-width)
	shown.right = shown.left + width
	f.fill(f.theme.Text, shown)

	strip.bottom, strip.top = page.bottom, page.bottom+11*f.u
	f.spots = append(f.spots, Spot{Kind: OnOverview, box: strip, Hint: Reading{Title: "Drag to pan", Rows: []Row{
		{Auto, "shown", figure.Between(moment(f.x.Min), moment(f.x.Max))},
		{Auto, "length", figure.Span(moment(f.x.Max - f.x.Min))},
		{Auto, "whole", figure.Between(f.whole.From, f.whole.To)},
	}}})
}
