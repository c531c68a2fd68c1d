package kit

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Veil dims results that do not belong to the inputs beside them, under a notice of why. It takes no
// room of its own, so nothing moves when it falls or lifts.
type Veil struct {
	widget.BaseWidget
	Sheer bool // the content says itself what it is of, so nothing is drawn over it

	layers  *fyne.Container
	content fyne.CanvasObject
	shade   *canvas.Rectangle
	notice  *Surface
	text    *Text
	buttons *fyne.Container
}

// NewVeil wraps content in a veil that is lifted.
func NewVeil(content fyne.CanvasObject) *Veil {
	v := &Veil{content: content, shade: &canvas.Rectangle{}, text: Paragraph(""), buttons: Row(6)}
	v.text.Align = fyne.TextAlignCenter
	v.notice = NewSurface(Inset(12, 8, Column(8, v.text, v.buttons)))
	v.notice.Tone, v.notice.Hidden, v.shade.Hidden = Warn, true, true
	v.layers = &fyne.Container{Objects: []fyne.CanvasObject{content, v.shade, v.notice}}
	v.ExtendBaseWidget(v)
	return v
}

// Set lowers the veil under a label, with a button for each action. An empty label lifts it.
func (v *Veil) Set(label string, actions ...Action) {
	if label == "" && v.Label() == "" {
		return
	}
	v.text.Text, v.buttons.Objects = label, []fyne.CanvasObject{Grow(1, nil)}
	for i, a := range actions {
		button := widget.NewButton(a.Label, a.Do)
		if i == 0 {
			button.Importance = widget.HighImportance
		}
		v.buttons.Objects = append(v.buttons.Objects, button)
	}
	v.buttons.Objects = append(v.buttons.Objects, Grow(1, nil))
	isClear := label == "" || v.Sheer
	v.buttons.Hidden, v.notice.Hidden, v.shade.Hidden = len(actions) == 0, isClear, isClear
	v.dress()
	repaint(v.shade)
}

// Label is what the veil says, or "" while it is lifted.
func (v *Veil) Label() string { return v.text.Text }

func (v *Veil) inner() fyne.CanvasObject { return v.layers }

// dress colours and places what lies over the content, which is too dear to refresh with it.
func (v *Veil) dress() {
	v.shade.FillColor = veilColor()
	v.shade.Refresh()
	v.notice.Refresh()
	v.placeNotice(v.Size())
}

func veilColor() color.Color { return translucent(Palette().Background, 0xb8) }

func (v *Veil) placeNotice(size fyne.Size) {
	const margin = 26
	if v.notice.Hidden {
		return
	}
	oneLine := fyne.MeasureText(v.text.Text, theme.TextSize(), fyne.TextStyle{}).Width
	width := min(max(oneLine, v.buttons.MinSize().Width)+margin, Scaled(620), size.Width)
	v.notice.Resize(fyne.NewSize(width, v.notice.Size().Height)) // wraps the text, which decides the height
	height := v.notice.MinSize().Height
	place(v.notice, whole((size.Width-width)/2), whole(max(size.Height-height, 0)/4), width, height)
}

// CreateRenderer implements fyne.Widget.
func (v *Veil) CreateRenderer() fyne.WidgetRenderer {
	return &drawn{
		objects: v.layers.Objects,
		least:   v.content.MinSize,
		layout: func(size fyne.Size) {
			v.content.Resize(size)
			v.shade.Resize(size)
			v.placeNotice(size)
		},
		refresh: func() {
			v.content.Refresh()
			v.dress()
		},
	}
}
