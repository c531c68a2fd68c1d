package kit

import (
	"slices"
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Dialog is a modal panel that fits the window and closes on Escape.
type Dialog struct {
	widget.BaseWidget
	OnClosed func()
	Owner    any // what DialogOwner finds

	window  fyne.Window
	content fyne.CanvasObject
	size    fyne.Size
	popUp   *widget.PopUp
}

// ShowDialog opens content under a title, with a button that closes it and then
// any others. A height of 0 is as much as the content needs.
func ShowDialog(w fyne.Window, title string, size fyne.Size, content fyne.CanvasObject, dismiss string, buttons ...fyne.CanvasObject) *Dialog {
	d := &Dialog{window: w, size: size}
	foot := Row(Gap, Grow(1, nil), Width(84, widget.NewButton(dismiss, d.Close)))
	for _, b := range buttons {
		foot.Add(container.NewStack(Width(84, Label("")), b))
	}
	d.content = Inset(14, 12, Column(12, Heading(title).Shrinking(), Grow(1, Stage(content)), foot))
	d.ExtendBaseWidget(d)
	d.popUp = widget.NewModalPopUp(d, w.Canvas())
	d.popUp.Show()
	d.popUp.Resize(d.popUp.MinSize()) // wrapped text knows its height only once it has a width
	tellOfDialogs(w)
	return d
}

// dialogFollowers holds, for each window, the func() that FollowDialogs was given.
var dialogFollowers sync.Map

// FollowDialogs calls do whenever a Dialog opens or closes in a window, until stop. A window has one follower.
func FollowDialogs(w fyne.Window, do func()) (stop func()) {
	dialogFollowers.Store(w.Canvas(), do)
	return func() { dialogFollowers.Delete(w.Canvas()) }
}

func tellOfDialogs(w fyne.Window) {
	if do, ok := dialogFollowers.Load(w.Canvas()); ok {
		do.(func())()
	}
}

// HasDialog reports whether a Dialog is open in a window.
func HasDialog(w fyne.Window) bool {
	return slices.ContainsFunc(w.Canvas().Overlays().List(), func(o fyne.CanvasObject) bool { return dialogIn(o) != nil })
}

func dialogIn(overlay fyne.CanvasObject) (d *Dialog) {
	if popUp, ok := overlay.(*widget.PopUp); ok {
		d, _ = popUp.Content.(*Dialog)
	}
	return d
}

// CreateRenderer implements fyne.Widget.
func (d *Dialog) CreateRenderer() fyne.WidgetRenderer {
	edge := &canvas.Rectangle{StrokeWidth: 1, StrokeColor: theme.Color(theme.ColorNameInputBorder)}
	return &drawn{
		objects: []fyne.CanvasObject{edge, d.content},
		least: func() fyne.Size {
			room := d.window.Canvas().Size().SubtractWidthHeight(48, 48)
			return fyne.NewSize(Scaled(d.size.Width), Scaled(d.size.Height)).Min(room).Max(d.content.MinSize())
		},
		layout: func(size fyne.Size) {
			rim := theme.InnerPadding() // which the pop-up adds
			place(edge, -rim/2, -rim/2, size.Width+rim, size.Height+rim)
			d.content.Resize(size)
		},
		refresh: func() {
			edge.StrokeColor = theme.Color(theme.ColorNameInputBorder)
			edge.Refresh()
			d.content.Refresh()
		},
	}
}

// Close takes the dialog away.
func (d *Dialog) Close() {
	if d.popUp.Visible() {
		focused := d.window.Canvas().Focused()
		d.popUp.Hide()
		// Fyne does not tell a field that its dialog has gone, and its blinking cursor keeps the window repainting.
		if entry, ok := focused.(*Entry); ok && focused != d.window.Canvas().Focused() {
			entry.Entry.FocusLost()
		}
		if d.OnClosed != nil {
			d.OnClosed()
		}
		tellOfDialogs(d.window)
	}
}

// CloseDialog closes a window's topmost Dialog, and reports whether it had one.
func CloseDialog(w fyne.Window) bool {
	d := dialogIn(w.Canvas().Overlays().Top())
	if d != nil {
		d.Close()
	}
	return d != nil
}

// DialogOwner finds the Owner of a type among a window's open dialogs.
func DialogOwner[T any](w fyne.Window) (owner T, found bool) {
	for _, overlay := range w.Canvas().Overlays().List() {
		Walk(overlay, func(o fyne.CanvasObject) bool {
			d, isDialog := o.(*Dialog)
			if isDialog && !found {
				owner, found = d.Owner.(T)
			}
			return !isDialog
		})
	}
	return owner, found
}

// Confirm asks before doing something that is hard to take back.
func Confirm(w fyne.Window, title, message string, action Action) {
	var d *Dialog
	d = ShowDialog(w, title, fyne.NewSize(440, 0), Paragraph(message), "Cancel", Primary(action.Label, nil, func() {
		d.Close()
		action.Do()
	}))
}

// Ask opens a dialog with one text field. It stays open, showing the error, until accept returns nil.
func Ask(w fyne.Window, title, about, initial, verb string, accept func(text string) error) {
	var d *Dialog
	entry, problem := NewEntry(""), Note("")
	problem.Hidden = true
	submit := func() {
		if err := accept(entry.Text); err != nil {
			problem.Say(KnobWords(err.Error()), Warn)
			return
		}
		d.Close()
	}
	entry.Display(initial)
	entry.OnSubmitted = func(string) { submit() }
	d = ShowDialog(w, title, fyne.NewSize(460, 0), Column(6, Paragraph(about).In(Muted), entry, problem), "Cancel", Primary(verb, nil, submit))
	w.Canvas().Focus(entry)
	entry.SelectAll()
}
