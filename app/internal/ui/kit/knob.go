package kit

import (
	"cmp"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"

	"tailroom/replay/scenario"
)

// Knob is the control of one scenario knob: a field or a menu, by its kind, with
// its label, its unit, and room for a problem. A knob left unset shows, muted,
// the value that is used.
type Knob struct {
	widget.BaseWidget
	// OnSet is told the new text; "" unsets the knob. again is true while a drag
	// goes on. An error is shown under the control.
	OnSet  func(text string, again bool) error
	OnHelp func(help string) // "" when the pointer or the keyboard leaves
	Slider *Slider           // nil unless WithSlider was called

	knob     *scenario.Knob
	entry    *Entry
	dropdown *Dropdown
	label    *Text
	unit     *Text // or a mark in its place
	note     *Text
	body     *fyne.Container
	given    string
	refused  error // of what is typed in the field

	mark, remark string
}

// NewKnob returns the control of a knob.
func NewKnob(knob *scenario.Knob) *Knob {
	k := &Knob{knob: knob, label: Label(knob.Label), note: Note("")}
	k.unit, k.note.Hidden = Caption(knob.Unit).Shrinking(), true
	var control fyne.CanvasObject
	switch knob.Kind {
	case scenario.KindBool, scenario.KindChoice, scenario.KindSource:
		k.dropdown = NewDropdown("", func() []*fyne.MenuItem {
			return KnobMenu(k, knob, k.given, func(text string) { k.set(text, false) })
		})
		k.dropdown.OnHover = k.attend
		control = k.dropdown
	default:
		control = k.newEntry()
	}
	control = Width(controlWidth(knob), control)
	k.body = Column(1, Row(5, k.label, Grow(1, k.unit), control), k.note)
	k.ExtendBaseWidget(k)
	return k
}

// controlWidth suits a knob's values, and leaves its label room in the panel.
func controlWidth(knob *scenario.Knob) float32 {
	switch knob.Name {
	case "kv_cache_dtype", "url", "replica_schedule", "kv_groups":
		return 176
	}
	switch knob.Kind {
	case scenario.KindInt, scenario.KindFloat, scenario.KindDuration:
		return 80
	default:
		return 128
	}
}

func (k *Knob) newEntry() *Entry {
	k.entry = NewEntry("")
	k.entry.OnCommit = func(text string) { k.set(text, false) }
	k.entry.OnFocus = func(focused bool) {
		if k.attend(focused); focused {
			k.entry.SelectAll()
		}
	}
	if k.knob.Kind != scenario.KindText {
		// A field with a scroller of its own would swallow the wheel that scrolls the panel.
		k.entry.Wrapping, k.entry.Scroll = fyne.TextWrapOff, fyne.ScrollNone
	}
	return k.entry
}

// WithSlider adds a slider under a number's field. Its owner gives it its stops.
func (k *Knob) WithSlider() *Knob {
	k.Slider = NewSlider()
	k.Slider.OnHover = k.attend
	k.Slider.OnChanged = func(value float64, again bool) { k.set(strconv.FormatFloat(value, 'f', -1, 64), again) }
	k.Slider.OnReset = func(again bool) { k.set("", again) }
	k.label.Style.Bold = true
	k.body.Objects = []fyne.CanvasObject{k.body.Objects[0], k.Slider, k.note}
	return k
}

func (k *Knob) set(text string, again bool) {
	k.refused = nil
	if k.entry != nil {
		k.entry.Display(text)
	}
	if err := k.OnSet(text, again); err != nil {
		k.refused = err
		k.say(strings.TrimPrefix(err.Error(), k.knob.Name+": "), Warn)
	}
}

// say changes the note under the control. During a drag that waits, since it moves the controls below.
func (k *Knob) say(note string, tone Tone) {
	if k.Slider != nil && k.Slider.dragging {
		k.Slider.onDragEnd = func() { k.say(note, tone) }
		return
	}
	k.note.Say(KnobWords(note), tone)
}

// Remark puts a word or two after the unit, which show while there is no mark; "" takes them away.
func (k *Knob) Remark(words string) {
	if k.remark = ""; words != "" {
		k.remark = k.knob.Unit + ", " + words
	}
	if k.mark == "" {
		k.Mark("", Muted)
	}
}

// Mark puts a word or two in the place of the unit, where they move nothing; "" brings the unit back.
func (k *Knob) Mark(words string, tone Tone) {
	if k.mark = words; words == "" {
		words, tone = cmp.Or(k.remark, k.knob.Unit), Muted
	}
	k.unit.Set(words, tone)
	if tone == Muted {
		tone = Plain
	}
	k.label.Set(k.knob.Label, tone)
}

// Display shows the knob as it was given, or as used where it is unset, with a
// note under it. used may be nil.
func (k *Knob) Display(given, used *scenario.Scenario, note string, tone Tone) {
	text, fallback := k.knob.Get(given), ""
	if used != nil && text == "" {
		fallback = k.knob.Get(used)
	}
	changed := text != k.given
	if k.given = text; changed {
		k.refused = nil
	}
	switch {
	case k.dropdown != nil && text != "":
		k.dropdown.Value.Set(KnobText(k.knob, text), Plain)
	case k.dropdown != nil:
		k.dropdown.Value.Set(KnobText(k.knob, cmp.Or(fallback, k.unset())), Muted)
	default:
		if placeholder := cmp.Or(fallback, k.unset()); placeholder != k.entry.PlaceHolder {
			k.entry.SetPlaceHolder(placeholder)
		}
		if changed || (k.refused == nil && !k.entry.Edited()) {
			k.entry.Display(text)
		}
	}
	if k.refused == nil {
		k.say(note, tone)
	}
}

// unset is one word for the default of a knob that plays no part.
func (k *Knob) unset() string {
	switch words := strings.Fields(k.knob.Default); {
	case len(words) == 1:
		return words[0]
	case strings.HasPrefix(k.knob.Default, "0,"):
		return "off"
	}
	return "auto"
}

func (k *Knob) attend(on bool) {
	if c := canvasOf(k); on && c != nil && k.holds(c.Focused()) {
		Reveal(k)
	}
	switch {
	case k.OnHelp == nil:
	case on && k.Slider != nil:
		k.OnHelp(KnobHelp(k.knob) + " A double click resets it.")
	case on:
		k.OnHelp(KnobHelp(k.knob))
	default:
		k.OnHelp("")
	}
}

func (k *Knob) holds(f fyne.Focusable) bool { return f == k.entry || f == k.Slider || f == k.dropdown }

// Focus gives the keyboard to the slider, or else the field or menu.
func (k *Knob) Focus() {
	switch {
	case k.Slider != nil:
		Focus(k.Slider)
	case k.entry != nil:
		Focus(k.entry)
	default:
		Focus(k.dropdown)
	}
}

// Name is the knob's key in a scenario.
func (k *Knob) Name() string { return k.knob.Name }

// MouseIn implements desktop.Hoverable.
func (k *Knob) MouseIn(*desktop.MouseEvent) { k.attend(true) }

// MouseMoved implements desktop.Hoverable.
func (*Knob) MouseMoved(*desktop.MouseEvent) {}

// MouseOut implements desktop.Hoverable.
func (k *Knob) MouseOut() { k.attend(false) }

// CreateRenderer implements fyne.Widget.
func (k *Knob) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(k.body) }
