package ui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// peekKey shows the pinned run on the Replay screen for as long as it is held.
const peekKey = fyne.KeyP

func (s *Shell) followPeekKey() {
	c, hasKeys := s.b.Window.Canvas().(desktop.Canvas)
	driver, hasModifiers := fyne.CurrentApp().Driver().(desktop.Driver)
	if !hasKeys || !hasModifiers {
		return
	}
	c.SetOnKeyDown(func(e *fyne.KeyEvent) {
		isPlain := driver.CurrentKeyModifiers() == 0 && s.b.Window.Canvas().Overlays().Top() == nil
		s.b.Peek(e.Name == peekKey && isPlain && s.screens.Selected() == replayScreen)
	})
	c.SetOnKeyUp(func(*fyne.KeyEvent) { s.b.Peek(false) })
}
