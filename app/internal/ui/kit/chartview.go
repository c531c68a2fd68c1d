package kit

import (
	"image"
	"maps"
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
)

// ChartView shows a chart, with values on hover, a legend that hides series, a
// button that maximises it and a menu that exports it.
// The chart is built and drawn off the UI thread, and only while the view is on
// screen; the old picture stays until the new one is ready, dimmed if that takes long.
type ChartView struct {
	widget.BaseWidget
	passesHeldKeys
	OnTapped  func(chart.Hit)
	OnRequest func(id int) // for a chart that can name the request behind a click

	source chart.Source
	axis   *TimeAxis
	hidden chart.Hidden // replaced and never changed, since a drawing may be reading it

	maximised bool
	soloIn    []*fyne.Container // the rows and columns that give it all their room

	raster  *canvas.Raster
	pixels  image.Image
	picture *chart.Picture // of pixels, unless the source has changed since
	size    image.Point    // in pixels, as last painted
	look    chartLook      // of pixels

	stale   bool // pixels no longer show the source
	drawing bool
	seen    bool // pixels have been painted, so the view is probably on screen

	lag     chartLag
	pointer pointer
}

type chartLook struct {
	dark bool
	zoom float32
}

func currentChartLook() chartLook { return chartLook{dark(), Scaled(1)} }

// NewChartView returns an empty view. With an axis, a chart over time zooms and
// pans together with the axis's other views.
func NewChartView(axis *TimeAxis) *ChartView {
	v := &ChartView{axis: axis, pixels: image.NewRGBA(image.Rect(0, 0, 1, 1))}
	v.raster = canvas.NewRaster(v.paint)
	v.raster.ScaleMode = canvas.ImageScalePixels
	v.lag.shade.Hidden = true
	v.pointer.init()
	if axis != nil {
		axis.views = append(axis.views, v)
	}
	v.ExtendBaseWidget(v)
	return v
}

// Set shows a chart that is already built.
func (v *ChartView) Set(c *chart.Chart) { v.SetSource(chart.Still(c)) }

// SetSource shows the charts that a function builds. It is called on other
// goroutines, so it must not read what the UI thread changes.
func (v *ChartView) SetSource(source chart.Source) { v.SetSourceOf(nil, source) }

// SetSourceOf is SetSource for charts of a run. An old picture of the same run is not dimmed.
func (v *ChartView) SetSourceOf(run *chart.Run, source chart.Source) {
	if v.lag.turnTo(run); v.drawing {
		v.lag.wait()
	}
	v.source, v.picture = source, nil // a view out of sight must not keep an old run alive
	v.invalidate()
}

// Picture is what shows, or nil while the source has not been drawn.
func (v *ChartView) Picture() *chart.Picture { return v.picture }

// Dimmed reports whether an old picture shows faintly, since the new one is taking long.
func (v *ChartView) Dimmed() bool { return v.lag.shade.Visible() }

// Busy reports whether a new picture is due.
func (v *ChartView) Busy() bool { return v.source != nil && (v.stale || v.drawing) }

func (v *ChartView) invalidate() {
	v.stale = true
	if v.seen {
		v.draw()
	} else {
		v.raster.Refresh()
	}
}

// paint is asked for the pixels whenever the view is painted afresh, which is
// how the view learns that it is on screen, and at what density.
func (v *ChartView) paint(width, height int) image.Image {
	if size := image.Pt(width, height); size != v.size {
		v.size, v.stale = size, true
	}
	v.seen = true
	v.draw()
	return v.pixels
}

var windowTypeface = sync.OnceValue(func() *chart.Typeface {
	// Should the faces not parse, nil gives the charts' own.
	face, _ := chart.NewTypeface(theme.DefaultTextFont().Content(), theme.DefaultTextBoldFont().Content())
	return face
})

func (v *ChartView) view() chart.View {
	var view chart.View
	if v.axis != nil {
		view = v.axis.View()
	}
	view.Bins = max(16, int(v.Size().Width-Scaled(96))/2)
	return view
}

func (v *ChartView) draw() {
	if !v.stale || v.drawing || v.source == nil || v.size.X <= 0 || v.size.Y <= 0 || v.Size().Width <= 0 {
		return
	}
	v.stale, v.drawing, v.look = false, true, currentChartLook()
	density := float64(v.size.X) / float64(v.Size().Width)
	source, view, subject := v.source, v.view(), v.lag.wanted
	v.lag.wait()
	style := chart.Style{
		Width: float64(v.size.X) / density, Height: float64(v.size.Y) / density,
		Density: density, Zoom: float64(v.look.zoom), Theme: Palette(),
	}
	if v.axis != nil && v.axis.Zoomed() {
		style.Whole = v.axis.Whole()
	}
	// The last chart of a stack labels the axis for all, unless it may be out of sight.
	hidden, maximised, alone := v.hidden, v.maximised, v.maximised || (v.axis != nil && overflows(v))
	go func() {
		c := *source(view).Without(hidden)
		c.X.Hidden = c.X.Hidden && !alone
		style.Typeface, style.Button = windowTypeface(), buttonOf(&c, maximised)
		picture := c.Render(style)
		fyne.Do(func() {
			v.picture, v.pixels, v.drawing = picture, picture.Image, false
			v.lag.arrived(subject)
			if v.seen {
				v.draw()
			}
			v.seen = false
			v.raster.Refresh()
			v.together((*ChartView).point)
		})
	}()
}

func buttonOf(c *chart.Chart, maximised bool) chart.Button {
	switch {
	case maximised:
		return chart.Restore
	case c.Title == "" || c.Empty != "":
		return chart.NoButton
	}
	return chart.Maximise
}

// overflows reports whether an object lies in a scroller that cannot show all of its content.
func overflows(o fyne.CanvasObject) bool {
	s := scrollerOf(o)
	return s != nil && s.Content.Size().Height > s.Size().Height+1
}

// Toggle hides a series of the legend, or shows it again. The choice outlasts a change of source.
func (v *ChartView) Toggle(series string) {
	hidden := chart.Hidden{series: true}
	maps.Copy(hidden, v.hidden)
	if v.hidden[series] {
		delete(hidden, series)
	}
	v.hidden = hidden
	v.invalidate()
}

// leastChartHeight leaves a plot that can be read under a title and over an axis.
const leastChartHeight = 96

// CreateRenderer implements fyne.Widget.
func (v *ChartView) CreateRenderer() fyne.WidgetRenderer {
	p := &v.pointer
	return &drawn{
		objects: []fyne.CanvasObject{v.raster, &v.lag.shade, &p.focus, &p.selection, &p.line, p.tip.box},
		least:   func() fyne.Size { return fyne.NewSize(140, Scaled(leastChartHeight)) },
		layout: func(size fyne.Size) {
			v.raster.Resize(size)
			v.lag.shade.Resize(size)
			p.focus.Resize(size)
		},
		refresh: func() {
			if v.look != currentChartLook() {
				v.invalidate()
			}
		},
	}
}
