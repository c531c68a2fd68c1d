package kit

import (
	"image/color"
	"sort"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
)

// share is how far along the track a value lies.
func (s *Slider) share(value float64) float32 {
	i := sort.SearchFloat64s(s.stops, value)
	switch {
	case i == 0:
		return 0
	case i == len(s.stops):
		return 1
	}
	return float32((float64(i) - (s.stops[i]-value)/(s.stops[i]-s.stops[i-1])) / float64(len(s.stops)-1))
}

func thumbSize() float32 { return Scaled(14) }

// CreateRenderer implements fyne.Widget.
func (s *Slider) CreateRenderer() fyne.WidgetRenderer {
	const thickness = 4
	shade, cursor := &canvas.Rectangle{CornerRadius: 3}, &canvas.Rectangle{CornerRadius: 2, StrokeWidth: 1}
	track, fill := &canvas.Rectangle{CornerRadius: 2}, &canvas.Rectangle{CornerRadius: 2}
	halo, thumb := &canvas.Rectangle{CornerRadius: 7}, &canvas.Rectangle{CornerRadius: 4, StrokeWidth: 1}
	marks := canvas.NewRaster(s.paint.draw)
	d := &drawn{
		objects: []fyne.CanvasObject{shade, track, fill, marks, halo, thumb, cursor},
		least:   func() fyne.Size { return fyne.NewSize(60, thumbSize()+6) },
	}
	d.layout = func(size fyne.Size) {
		r, y := thumbSize()/2, size.Height/2
		length := size.Width - 2*r
		x, cell := r+length*s.share(s.value), length/float32(max(len(s.stops)-1, 1))
		cell = min(cell, 2*r)
		s.paint.cellShare = cell / (length + cell)
		place(shade, r-cell/2-2, 1, length*s.share(s.shaded)+cell+4, size.Height-2)
		place(track, r, y-thickness/2, length, thickness)
		place(fill, r, y-thickness/2, x-r, thickness)
		place(marks, r-cell/2, y-markHeight()/2, length+cell, markHeight())
		// The thumb is narrow, so that it hides no mark but that of its own stop.
		place(halo, x-r/2-4, -2, r+8, size.Height+4)
		place(thumb, x-r/2-1, 0, r+2, size.Height)
		if s.looking != NoStop {
			place(cursor, r+length*s.share(s.stops[s.looking])-cell/2-1, y-r-1, cell+2, 2*r+2)
		}
	}
	d.refresh = func() {
		shade.Hidden, shade.FillColor = s.share(s.shaded) == 0, theme.Color(theme.ColorNameSeparator)
		track.FillColor, fill.FillColor = theme.Color(theme.ColorNameInputBorder), Accent.Color()
		thumb.FillColor, thumb.StrokeColor, halo.FillColor = Accent.Color(), theme.Color(ColorCard), color.Transparent
		if s.focused {
			halo.FillColor = theme.Color(theme.ColorNameFocus)
		}
		if s.Unfilled {
			fill.FillColor = color.Transparent
		}
		cursor.StrokeColor, marks.Hidden = color.Transparent, s.paint.marks == nil
		if s.looking != NoStop {
			cursor.StrokeColor = Plain.Color()
		}
		d.layout(s.Size())
		canvas.Refresh(s)
	}
	d.refresh()
	return d
}
