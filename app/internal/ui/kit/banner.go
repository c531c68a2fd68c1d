package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Action is something that a button or a menu item does.
type Action struct {
	Label string
	Do    func()
}

// Banner is a message across a screen. It is hidden until it has one.
type Banner struct {
	Surface
	text    *Text
	buttons *fyne.Container
}

// NewBanner returns a hidden banner.
func NewBanner() *Banner {
	b := &Banner{text: Paragraph(""), buttons: Row(6)}
	b.text.MaxLines = 5
	dismiss := Quiet("", theme.CancelIcon(), b.Clear)
	b.content = Inset(12, 5, Row(8, Grow(1, Column(0, Grow(1, nil), b.text, Grow(1, nil))), b.buttons, dismiss))
	b.Hidden = true
	b.ExtendBaseWidget(b)
	return b
}

// Say shows a message, with a button for each action. Pressing one clears the banner.
func (b *Banner) Say(tone Tone, message string, actions ...Action) {
	b.Tone, b.text.Text, b.buttons.Objects = max(tone, Accent), KnobWords(message), nil
	for _, a := range actions {
		b.buttons.Add(widget.NewButton(a.Label, func() {
			b.Clear()
			a.Do()
		}))
	}
	SetVisible(b, true)
	b.Refresh()
	Relayout(b) // wrapped text knows its height only once it has a width
}

// SetError shows an error, or clears the banner for nil.
func (b *Banner) SetError(err error, actions ...Action) {
	if err == nil {
		b.Clear()
		return
	}
	b.Say(Warn, err.Error(), actions...)
}

// Message is what the banner says, or "" while it is hidden.
func (b *Banner) Message() string { return b.text.Text }

// Clear hides the banner.
func (b *Banner) Clear() {
	b.text.Text = ""
	SetVisible(b, false)
}
