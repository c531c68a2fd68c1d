package kit

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Primary is the one button of a screen or dialog that does its main job. It first takes what is being typed.
func Primary(label string, icon fyne.Resource, action func()) *widget.Button {
	button := &widget.Button{Text: label, Icon: icon, Importance: widget.HighImportance}
	button.OnTapped = func() {
		if c := canvasOf(button); c != nil {
			commitTyping(c)
		}
		if action != nil && !button.Disabled() { // what was typed may have disabled it
			action()
		}
	}
	return button
}

// Quiet is a button without a background.
func Quiet(label string, icon fyne.Resource, action func()) *widget.Button {
	return &widget.Button{Text: label, Icon: icon, OnTapped: action, Importance: widget.LowImportance}
}

// Pressable makes any content answer to a click, Space and Return.
type Pressable struct {
	widget.BaseWidget
	passesHeldKeys
	OnPressed func()
	OnHover   func(inside bool) // also told of the keyboard's focus
	Selected  bool              // drawn on the accent's wash
	Boxed     bool              // drawn like a text field

	content          fyne.CanvasObject
	back             canvas.Rectangle
	hovered, focused bool
}

// NewPressable wraps content.
func NewPressable(content fyne.CanvasObject, pressed func()) *Pressable {
	p := &Pressable{content: content, OnPressed: pressed}
	p.ExtendBaseWidget(p)
	return p
}

func (p *Pressable) paint() {
	b := &p.back
	b.FillColor, b.StrokeColor, b.StrokeWidth, b.CornerRadius = color.Transparent, nil, 0, 6
	switch {
	case p.Selected:
		b.FillColor = Accent.Wash()
	case p.hovered:
		b.FillColor = theme.Color(theme.ColorNameHover)
	case p.Boxed:
		b.FillColor = theme.Color(theme.ColorNameInputBackground)
	}
	switch {
	case p.focused:
		b.StrokeColor, b.StrokeWidth = Accent.Color(), 1.5
	case p.Boxed:
		b.StrokeColor, b.StrokeWidth = theme.Color(theme.ColorNameInputBorder), 1
	}
	b.Refresh()
}

// CreateRenderer implements fyne.Widget.
func (p *Pressable) CreateRenderer() fyne.WidgetRenderer {
	p.paint()
	return &drawn{
		objects: []fyne.CanvasObject{&p.back, p.content},
		least:   p.content.MinSize,
		layout: func(size fyne.Size) {
			p.back.Resize(size)
			p.content.Resize(size)
		},
		refresh: func() {
			p.paint()
			p.content.Refresh()
		},
	}
}

func (p *Pressable) attend(state *bool, on bool) {
	*state = on
	p.paint()
	if p.OnHover != nil {
		p.OnHover(on)
	}
}

// Tapped implements fyne.Tappable.
func (p *Pressable) Tapped(*fyne.PointEvent) {
	if p.OnPressed != nil {
		p.OnPressed()
	}
}

// Cursor implements desktop.Cursorable.
func (*Pressable) Cursor() desktop.Cursor { return desktop.PointerCursor }

// MouseIn implements desktop.Hoverable.
func (p *Pressable) MouseIn(*desktop.MouseEvent) { p.attend(&p.hovered, true) }

// MouseMoved implements desktop.Hoverable.
func (*Pressable) MouseMoved(*desktop.MouseEvent) {}

// MouseOut implements desktop.Hoverable.
func (p *Pressable) MouseOut() { p.attend(&p.hovered, false) }

// FocusGained implements fyne.Focusable.
func (p *Pressable) FocusGained() {
	p.attend(&p.focused, true)
	Reveal(p)
}

// FocusLost implements fyne.Focusable.
func (p *Pressable) FocusLost() { p.attend(&p.focused, false) }

// TypedRune implements fyne.Focusable.
func (*Pressable) TypedRune(rune) {}

// TypedKey implements fyne.Focusable.
func (p *Pressable) TypedKey(e *fyne.KeyEvent) {
	switch e.Name {
	case fyne.KeySpace, fyne.KeyReturn, fyne.KeyEnter:
		p.Tapped(nil)
	default:
		passKey(p, e)
	}
}

// passKey gives Escape and the function keys, which a focused widget would swallow, to the window.
func passKey(from fyne.CanvasObject, e *fyne.KeyEvent) bool {
	c := canvasOf(from)
	if c == nil || c.OnTypedKey() == nil || (e.Name != fyne.KeyEscape && e.Name != fyne.KeyF1 && e.Name != fyne.KeyF11) {
		return false
	}
	c.OnTypedKey()(e)
	return true
}

// Focus gives the keyboard to a widget that is on a canvas.
func Focus(o interface {
	fyne.Focusable
	fyne.CanvasObject
}) {
	if c := canvasOf(o); c != nil {
		c.Focus(o)
	}
}

// Dropdown shows a value, and opens a menu that is built when it is pressed.
type Dropdown struct {
	*Pressable
	Caption, Value *Text
	Items          func() []*fyne.MenuItem
	Asks           float32 // the most width that it asks for its value, which is cut if it gets less
}

// MinSize implements fyne.CanvasObject.
func (d *Dropdown) MinSize() fyne.Size {
	value := min(d.Value.measure(d.Value.Text).Width+2, Scaled(d.Asks))
	return d.Pressable.MinSize().AddWidthHeight(max(0, value-d.Value.MinSize().Width), 0)
}

// NewDropdown returns a dropdown. The label, which may be empty, stands before the value.
func NewDropdown(label string, items func() []*fyne.MenuItem) *Dropdown {
	return newDropdown(label, Label(""), 5, items)
}

// SmallHeight is the height of a small dropdown.
const SmallHeight = 17

// NewSmallDropdown returns a dropdown that fits in a line of captions.
func NewSmallDropdown(label string, items func() []*fyne.MenuItem) *Dropdown {
	return newDropdown(label, Caption("").In(Plain), 0, items)
}

func newDropdown(label string, value *Text, ends float32, items func() []*fyne.MenuItem) *Dropdown {
	d := &Dropdown{Value: value.Shrinking(), Items: items, Asks: 120}
	d.Caption = Caption(label)
	d.Caption.Hidden = label == ""
	row := Row(6, d.Caption, Grow(1, d.Value), newIcon(theme.MenuDropDownIcon()))
	d.Pressable = &Pressable{Boxed: true, content: Inset(7, ends, row), OnPressed: func() { ShowMenu(d, d.Items()) }}
	d.ExtendBaseWidget(d)
	return d
}

// ShowMenu opens a menu under an object.
func ShowMenu(under fyne.CanvasObject, items []*fyne.MenuItem) {
	if c := canvasOf(under); c != nil && len(items) > 0 {
		widget.ShowPopUpMenuAtRelativePosition(fyne.NewMenu("", items...), c, fyne.NewPos(0, under.Size().Height+2), under)
	}
}

// Entry is a text field that also commits when it loses the keyboard, and lets
// Escape close its dialog.
type Entry struct {
	widget.Entry
	OnCommit func(text string) // after Return or leaving, if the text was edited
	OnFocus  func(focused bool)
	OnPaste  func(text string) (taken bool) // may take a paste away from the field

	shown string
}

// NewEntry returns an empty field.
func NewEntry(placeholder string) *Entry {
	e := &Entry{}
	e.PlaceHolder, e.Wrapping = placeholder, fyne.TextWrap(fyne.TextTruncateClip)
	e.ExtendBaseWidget(e)
	return e
}

// Display sets the text without it counting as an edit.
func (e *Entry) Display(text string) {
	if e.shown = text; e.Text != text {
		e.SetText(text)
		e.CursorColumn = len([]rune(text))
		e.Refresh()
	}
}

// Edited reports whether the text has changed since it was displayed or committed.
func (e *Entry) Edited() bool { return e.Text != e.shown }

// Commit calls OnCommit if the text was edited.
func (e *Entry) Commit() {
	if e.Edited() && e.OnCommit != nil {
		e.shown = e.Text
		e.OnCommit(e.Text)
	}
}

// SelectAll selects the text, so that typing replaces it.
func (e *Entry) SelectAll() { e.TypedShortcut(&fyne.ShortcutSelectAll{}) }

// FocusGained implements fyne.Focusable.
func (e *Entry) FocusGained() {
	e.Entry.FocusGained()
	if e.OnFocus != nil {
		e.OnFocus(true)
	}
}

// FocusLost implements fyne.Focusable.
func (e *Entry) FocusLost() {
	e.Entry.FocusLost()
	e.Commit()
	if e.OnFocus != nil {
		e.OnFocus(false)
	}
}

// TypedKey implements fyne.Focusable.
func (e *Entry) TypedKey(key *fyne.KeyEvent) {
	switch {
	case key.Name == fyne.KeyEscape && e.OnCommit != nil && e.Edited():
		e.Display(e.shown)
	case passKey(e, key):
	case (key.Name == fyne.KeyReturn || key.Name == fyne.KeyEnter) && !e.MultiLine:
		e.Commit()
		e.Entry.TypedKey(key)
	default:
		e.Entry.TypedKey(key)
	}
}

// TypedShortcut implements fyne.Shortcutable.
func (e *Entry) TypedShortcut(shortcut fyne.Shortcut) {
	paste, isPaste := shortcut.(*fyne.ShortcutPaste)
	if !isPaste || e.OnPaste == nil || !e.OnPaste(paste.Clipboard.Content()) {
		e.Entry.TypedShortcut(shortcut)
	}
}

// CommitTyping takes what is being typed in a window. A button or a shortcut
// leaves the keyboard where it was, so the field would not commit by itself.
func CommitTyping(w fyne.Window) { commitTyping(w.Canvas()) }

func commitTyping(c fyne.Canvas) {
	if entry, ok := c.Focused().(*Entry); ok {
		entry.Commit()
	}
}
