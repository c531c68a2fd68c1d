package kit

import (
	"sort"
	"strings"
	"unicode"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Text is plain text without padding, in a size and tone of the theme. It never
// reads markup, so it can show what users wrote. Refresh it after setting a field.
type Text struct {
	widget.BaseWidget
	Text     string
	Tone     Tone
	SizeName fyne.ThemeSizeName
	Style    fyne.TextStyle
	Align    fyne.TextAlign
	Shrink   bool // take whatever width is given, and end in an ellipsis
	Squeeze  bool // with Shrink, first make the type smaller
	Wrap     bool // take whatever width is given, and as many lines as that needs
	MaxLines int  // of wrapped text; 0 for no bound
}

func newText(t *Text) *Text {
	t.ExtendBaseWidget(t)
	return t
}

// Label is one line of body text, as wide as it needs.
func Label(text string) *Text { return newText(&Text{Text: text, SizeName: theme.SizeNameText}) }

// Strong is a bold Label.
func Strong(text string) *Text {
	return newText(&Text{Text: text, SizeName: theme.SizeNameText, Style: fyne.TextStyle{Bold: true}})
}

// Heading is the title of a page or dialog.
func Heading(text string) *Text {
	return newText(&Text{Text: text, SizeName: theme.SizeNameSubHeadingText, Style: fyne.TextStyle{Bold: true}})
}

// Caption is one line of small, muted text.
func Caption(text string) *Text {
	return newText(&Text{Text: text, SizeName: theme.SizeNameCaptionText, Tone: Muted})
}

// Paragraph is body text that wraps.
func Paragraph(text string) *Text { return Label(text).Wrapped() }

// Note is small, muted text that wraps.
func Note(text string) *Text { return Caption(text).Wrapped() }

// Wrapped sets Wrap.
func (t *Text) Wrapped() *Text {
	t.Wrap = true
	return t
}

// Shrinking sets Shrink.
func (t *Text) Shrinking() *Text {
	t.Shrink = true
	return t
}

// In sets the tone.
func (t *Text) In(tone Tone) *Text {
	t.Tone = tone
	return t
}

// SetText changes the text.
func (t *Text) SetText(text string) { t.Set(text, t.Tone) }

// Set changes the text and its tone.
func (t *Text) Set(text string, tone Tone) {
	if t.Text != text || t.Tone != tone {
		t.Text, t.Tone = text, tone
		t.Refresh()
	}
}

// Say is Set, and hides the widget while it has no text.
func (t *Text) Say(text string, tone Tone) {
	t.Set(text, tone)
	SetVisible(t, text != "")
}

func (t *Text) measure(text string) fyne.Size {
	return fyne.MeasureText(text, theme.Size(t.SizeName), t.Style)
}

// fitting is how many runes fit in a width when a suffix follows them.
func (t *Text) fitting(runes []rune, suffix string, width float32) int {
	// No glyph is narrower than two pixels, which bounds the measuring of a huge text.
	most := min(len(runes), int(width/2)+1)
	return sort.Search(most, func(n int) bool { return t.measure(string(runes[:n+1])+suffix).Width > width })
}

func (t *Text) shorten(text string, width float32) string {
	if len(text) < 2000 && t.measure(text).Width <= width+0.5 {
		return text
	}
	runes := []rune(text)
	return strings.TrimRight(string(runes[:t.fitting(runes, "…", width)]), " ") + "…"
}

func (t *Text) lines(width float32) []string {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && (r != '\n' || !t.Wrap) {
			return ' '
		}
		return r
	}, t.Text)
	switch {
	case width <= 0 || (!t.Wrap && !t.Shrink):
		return strings.SplitN(text, "\n", 2)[:1]
	case !t.Wrap:
		return []string{t.shorten(text, width)}
	}
	var lines []string
	for rest, more := text, true; more; {
		if len(lines)+1 == t.MaxLines {
			return append(lines, t.shorten(strings.ReplaceAll(rest, "\n", " "), width))
		}
		var first string
		first, rest, more = t.cutLine(rest, width)
		lines = append(lines, first)
	}
	return lines
}

// cutLine breaks at a newline, else after the last word that fits, else within a word.
func (t *Text) cutLine(text string, width float32) (first, rest string, more bool) {
	paragraph, rest, more := strings.Cut(text, "\n")
	runes := []rune(paragraph)
	n := max(1, t.fitting(runes, "", width))
	if n >= len(runes) {
		return paragraph, rest, more
	}
	first = string(runes[:n])
	if space := strings.LastIndexByte(string(runes[:n+1]), ' '); space > 0 {
		first = paragraph[:space]
		if earlier := strings.LastIndexByte(first, ' '); earlier > 0 && startsWithUnit(paragraph[space+1:]) {
			first = first[:earlier]
		}
	}
	return first, strings.TrimLeft(text[len(first):], " "), true
}

// startsWithUnit reports whether text begins with a word that must stay beside its number.
func startsWithUnit(text string) bool {
	word, _, _ := strings.Cut(text, " ")
	switch strings.TrimRight(word, ".,;:)") {
	case "µs", "ms", "s", "min", "h", "KiB", "MiB", "GiB", "GB":
		return true
	}
	return false
}

// CreateRenderer implements fyne.Widget.
func (t *Text) CreateRenderer() fyne.WidgetRenderer {
	r := &textRenderer{text: t}
	r.Refresh()
	return r
}

type textRenderer struct {
	text  *Text
	rows  []fyne.CanvasObject
	width float32
	least fyne.Size // kept, as Fyne asks for it many times a frame
}

func (r *textRenderer) Destroy()                     {}
func (r *textRenderer) Objects() []fyne.CanvasObject { return r.rows }

func (r *textRenderer) MinSize() fyne.Size { return r.least }

func (r *textRenderer) Layout(size fyne.Size) {
	if size.Width != r.width && (r.text.Wrap || r.text.Shrink) {
		r.Refresh()
		return
	}
	height, top := r.text.measure("M").Height, float32(0)
	if !r.text.Wrap {
		top = whole((size.Height - height) / 2)
	}
	for i, row := range r.rows {
		place(row, 0, top+float32(i)*height, size.Width, height)
	}
}

func (r *textRenderer) Refresh() {
	t := r.text
	r.width = t.Size().Width
	scale := float32(1)
	if t.Squeeze && r.width > 0 {
		const smallest = 0.7
		scale = min(max(0.98*r.width/t.measure(t.Text).Width, smallest), 1)
		// Type is set in whole sizes, so it does not narrow in proportion.
		size := theme.Size(t.SizeName)
		for scale > smallest && scale < 1 && fyne.MeasureText(t.Text, scale*size, t.Style).Width > r.width {
			scale -= 0.02
		}
	}
	lines := t.lines(r.width / scale)
	for len(r.rows) < len(lines) {
		r.rows = append(r.rows, &canvas.Text{})
	}
	r.rows = r.rows[:len(lines)]
	for i, text := range lines {
		row, _ := r.rows[i].(*canvas.Text)
		row.Text, row.Color, row.TextSize, row.TextStyle, row.Alignment = text, t.Tone.Color(), scale*theme.Size(t.SizeName), t.Style, t.Align
	}
	r.least = fyne.NewSize(theme.Size(t.SizeName), t.measure("M").Height*float32(len(lines)))
	if !t.Wrap && !t.Shrink {
		r.least.Width = t.measure(lines[0]).Width
	}
	r.Layout(t.Size())
	canvas.Refresh(t)
}
