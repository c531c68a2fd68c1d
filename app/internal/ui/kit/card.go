package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/internal/figure"
)

// Surface is a background behind some content.
type Surface struct {
	widget.BaseWidget
	Tone    Tone // Plain is a card; any other is a wash of that tone
	Square  bool // no corners and no border, for a bar along an edge
	content fyne.CanvasObject
}

// NewSurface puts a card behind content, with no padding.
func NewSurface(content fyne.CanvasObject) *Surface {
	s := &Surface{content: content}
	s.ExtendBaseWidget(s)
	return s
}

// CreateRenderer implements fyne.Widget.
func (s *Surface) CreateRenderer() fyne.WidgetRenderer {
	back := &canvas.Rectangle{}
	paint := func() {
		back.FillColor, back.StrokeColor = theme.Color(ColorCard), theme.Color(theme.ColorNameSeparator)
		if s.Tone != Plain {
			back.FillColor, back.StrokeColor = s.Tone.Wash(), s.Tone.Wash()
		}
		if !s.Square {
			back.CornerRadius, back.StrokeWidth = 7, 1
		}
	}
	paint()
	return &drawn{
		objects: []fyne.CanvasObject{back, s.content},
		least:   s.content.MinSize,
		layout: func(size fyne.Size) {
			back.Resize(size)
			s.content.Resize(size)
		},
		refresh: func() {
			paint()
			back.Refresh()
			s.content.Refresh()
		},
	}
}

// Card is padded content on a surface, under a title with any controls to its right.
func Card(title string, content fyne.CanvasObject, controls ...fyne.CanvasObject) *Surface {
	if title != "" || len(controls) > 0 {
		head := Row(6, append([]fyne.CanvasObject{Grow(1, Strong(title).Shrinking())}, controls...)...)
		content = Column(6, head, Grow(1, content))
	}
	return NewSurface(Inset(12, 10, content))
}

// ChartCard is a chart view on a surface.
func ChartCard(view fyne.CanvasObject) *Surface { return NewSurface(Inset(3, 3, view)) }

// Bar is a strip along the top of a screen.
func Bar(content fyne.CanvasObject) fyne.CanvasObject {
	s := NewSurface(Inset(12, 7, Height(30, content)))
	s.Square = true
	return Column(0, s, widget.NewSeparator())
}

// Page is the frame of a screen: a bar with its title, a line about it and its
// main controls, over the content.
func Page(title, about string, content fyne.CanvasObject, controls ...fyne.CanvasObject) fyne.CanvasObject {
	head := []fyne.CanvasObject{Heading(title), Grow(1, Inset(6, 0, Label(about).In(Muted).Shrinking()))}
	return Column(0, Bar(Row(6, append(head, controls...)...)), Grow(1, Inset(Gap, Gap, Stage(content))))
}

// Field is a control with its label on the left.
func Field(label string, control fyne.CanvasObject) fyne.CanvasObject {
	return Row(8, Width(120, Label(label).Shrinking()), Grow(1, control))
}

// Placeholder fills the room of content that is not there yet, and says why.
func Placeholder(title, why string, controls ...fyne.CanvasObject) fyne.CanvasObject {
	heading, text := Heading(title), Paragraph(why).In(Muted)
	heading.Align, text.Align = fyne.TextAlignCenter, fyne.TextAlignCenter
	buttons := Row(Gap, append(append([]fyne.CanvasObject{Grow(1, nil)}, controls...), Grow(1, nil))...)
	return Column(Gap, Grow(1, nil), heading, Row(0, Grow(1, nil), Grow(3, text), Grow(1, nil)), buttons, Grow(1.3, nil))
}

// Badge is a word in a coloured pill.
type Badge struct {
	*Surface
	text *Text
}

// NewBadge returns a badge, which is hidden while it has no text.
func NewBadge(text string, tone Tone) *Badge {
	b := &Badge{text: Caption("")}
	b.text.Style.Bold = true
	b.Surface = &Surface{content: Inset(9, 4, b.text)}
	b.ExtendBaseWidget(b)
	b.Set(text, tone)
	return b
}

// Set changes the word and its tone.
func (b *Badge) Set(text string, tone Tone) {
	b.text.Text, b.text.Tone, b.Tone = text, tone, max(tone, Muted)
	SetVisible(b, text != "")
	b.Refresh()
}

// Stat is one figure with its label above and a note, such as a change, below.
type Stat struct {
	widget.BaseWidget
	Label, Value, Note *Text
}

// NewStat returns a figure without a value.
func NewStat(label string) *Stat {
	s := &Stat{
		Label: Caption(label).Shrinking(),
		Value: Heading(figure.Absent).Shrinking(),
		Note:  Caption("").Shrinking(),
	}
	s.Label.Squeeze, s.Value.Squeeze, s.Note.Squeeze = true, true, true
	s.ExtendBaseWidget(s)
	return s
}

// Set changes the value and the note, which takes the tone.
func (s *Stat) Set(value, note string, tone Tone) {
	s.Value.SetText(value)
	s.Note.Set(note, max(tone, Muted))
}

// CreateRenderer implements fyne.Widget.
func (s *Stat) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(Column(0, s.Label, s.Value, s.Note))
}

// Tiles is a row of figures, each on a card of the same width.
func Tiles(stats ...*Stat) fyne.CanvasObject {
	row := Row(Gap)
	for _, s := range stats {
		row.Add(Grow(1, NewSurface(Inset(12, 7, s))))
	}
	return row
}
