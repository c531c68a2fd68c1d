package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// passesHeldKeys makes a widget a desktop.Keyable that tells the window of keys going down
// and up. Fyne tells the window only while no widget has the keyboard.
type passesHeldKeys struct{}

// KeyDown implements desktop.Keyable.
func (passesHeldKeys) KeyDown(e *fyne.KeyEvent) { tellWindows(desktop.Canvas.OnKeyDown, e) }

// KeyUp implements desktop.Keyable.
func (passesHeldKeys) KeyUp(e *fyne.KeyEvent) { tellWindows(desktop.Canvas.OnKeyUp, e) }

func tellWindows(handlerOf func(desktop.Canvas) func(*fyne.KeyEvent), e *fyne.KeyEvent) {
	for _, w := range fyne.CurrentApp().Driver().AllWindows() {
		if c, ok := w.Canvas().(desktop.Canvas); ok && handlerOf(c) != nil {
			handlerOf(c)(e)
		}
	}
}
