package kit

import (
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// IconSet holds the icons that Fyne's theme lacks.
type IconSet struct {
	Replay, Traffic, Tune, Capacity, Runs, Hardware, Learn fyne.Resource
	Pin                                                    fyne.Resource
}

// Icons returns the set. Callers must not change it.
func Icons() *IconSet { return icons() }

var icons = sync.OnceValue(func() *IconSet {
	return &IconSet{
		Replay:   icon("replay", "M3 3h2v16h16v2H3z M7 15.2l5.6-1.5 3.2-3.6L18.6 3l2 .8-3 7.5-3.9 4.4L7.6 17.3z"),
		Traffic:  icon("traffic", "M2 10h2.4v4H2z M6.4 6h2.4v12H6.4z M10.8 2.5h2.4v19h-2.4z M15.2 8h2.4v8h-2.4z M19.6 5.5H22v13h-2.4z"),
		Tune:     icon("tune", "M3 5h10V3h3v6h-3V7H3z M18 5h3v2h-3z M3 11h3v2H3z M8 9h3v2h10v2H11v2H8z M3 17h9v-2h3v6h-3v-2H3z M17 17h4v2h-4z"),
		Capacity: icon("capacity", "M3 3.5h18v4.5H3z M3 9.75h18v4.5H3z M3 16h10v4.5H3z M17 15.25h2v2h2v2h-2v2h-2v-2h-2v-2h2z"),
		Runs:     icon("runs", "M3 4.5h3v3H3z M8 5h13v2H8z M3 10.5h3v3H3z M8 11h13v2H8z M3 16.5h3v3H3z M8 17h13v2H8z"),
		Hardware: icon("hardware", "M5 5h14v2H5z M5 17h14v2H5z M5 7h2v10H5z M17 7h2v10h-2z M9.5 9.5h5v5h-5z M8.5 2h2v3h-2z M13.5 2h2v3h-2z "+
			"M8.5 19h2v3h-2z M13.5 19h2v3h-2z M2 8.5h3v2H2z M2 13.5h3v2H2z M19 8.5h3v2h-3z M19 13.5h3v2h-3z"),
		Learn: icon("learn", "M12 3.5l10.5 5.5v7h-1.8v-6L12 14.5 1.5 9z M5.5 13l6.5 3.4 6.5-3.4v4L12 20.5 5.5 17z"),
		Pin:   icon("pin", "M7 3h10v2h-1.5v6l3 3v2H13v5l-1 1.5-1-1.5v-5H5.5v-2l3-3V5H7z"),
	}
})

func icon(name, path string) fyne.Resource {
	svg := `<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24" viewBox="0 0 24 24"><path d="` + path + `"/></svg>`
	return theme.NewThemedResource(fyne.NewStaticResource("tailroom-"+name+".svg", []byte(svg)))
}

// themedIcon takes the theme's colour whenever it is refreshed. Fyne's own
// icon keeps the old one if the theme changed while its page was not showing.
type themedIcon struct {
	widget.BaseWidget
	resource fyne.Resource
}

// Icon shows a resource at the size of a line of text.
func Icon(resource fyne.Resource) fyne.CanvasObject { return newIcon(resource) }

func newIcon(resource fyne.Resource) *themedIcon {
	i := &themedIcon{resource: resource}
	i.ExtendBaseWidget(i)
	return i
}

func (i *themedIcon) set(resource fyne.Resource) {
	i.resource = resource
	i.Refresh()
}

// CreateRenderer implements fyne.Widget.
func (i *themedIcon) CreateRenderer() fyne.WidgetRenderer {
	picture, ink := &canvas.Image{Resource: i.resource, FillMode: canvas.ImageFillContain}, Plain.Color()
	return &drawn{
		objects: []fyne.CanvasObject{picture},
		least:   func() fyne.Size { return fyne.NewSquareSize(theme.Size(theme.SizeNameInlineIcon)) },
		layout:  picture.Resize,
		refresh: func() {
			if picture.Resource != i.resource || ink != Plain.Color() {
				picture.Resource, ink = i.resource, Plain.Color()
				picture.Refresh()
			}
		},
	}
}
