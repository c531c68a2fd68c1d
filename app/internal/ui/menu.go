package ui

import (
	"io"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/tryengine"
	"tailroom/replay/scenario"
)

const (
	control      = fyne.KeyModifierShortcutDefault
	controlShift = control | fyne.KeyModifierShift
)

// item is a menu item with a shortcut, which rests while a dialog is open.
func (s *Shell) item(label string, modifier fyne.KeyModifier, key fyne.KeyName, do func()) *fyne.MenuItem {
	return &fyne.MenuItem{Label: label, Shortcut: &desktop.CustomShortcut{KeyName: key, Modifier: modifier}, Action: func() {
		if s.b.Window.Canvas().Overlays().Top() == nil {
			kit.CommitTyping(s.b.Window)
			do()
		}
	}}
}

func (s *Shell) menu(screens []kit.Tab) *fyne.MainMenu {
	menus := []*fyne.Menu{s.fileMenu(), s.editMenu(), s.runMenu(), s.viewMenu(screens)}
	if tools := replaySlots().Tools; len(tools) > 0 {
		menus = append(menus, fyne.NewMenu("Tools", home.CommandMenu(s.b, tools)...))
	}
	help := fyne.NewMenu("Help", fyne.NewMenuItem("Keyboard and mouse", s.showShortcuts), fyne.NewMenuItem("About Tailroom", s.showAbout))
	return fyne.NewMainMenu(append(menus, help)...)
}

func (s *Shell) fileMenu() *fyne.Menu {
	b := s.b
	quit := &fyne.MenuItem{Label: "Quit", IsQuit: true, Action: s.Quit, Shortcut: &desktop.CustomShortcut{KeyName: fyne.KeyQ, Modifier: control}}
	return fyne.NewMenu("File",
		s.item("Open a trace…", control, fyne.KeyO, b.ChooseTrace),
		&fyne.MenuItem{Label: "Open a sample", ChildMenu: fyne.NewMenu("", home.SampleMenu(b)...)},
		s.item("Open a saved run…", control, fyne.KeyE, s.findRun),
		s.item("Save the run…", control, fyne.KeyS, b.AskToSave),
		s.item("Export a report of the run…", controlShift, fyne.KeyE, b.ExportRun),
		fyne.NewMenuItemSeparator(),
		s.item("Open a scenario…", controlShift, fyne.KeyO, func() { kit.OpenFile(b.Window, "Open a scenario", b.OpenScenario) }),
		s.item("Write the scenario…", controlShift, fyne.KeyS, func() { kit.SaveFile(b.Window, "Write the scenario", "scenario.yaml", s.writeScenario) }),
		fyne.NewMenuItemSeparator(),
		fyne.NewMenuItem("Use another database…", b.ChooseDatabase),
		fyne.NewMenuItemSeparator(),
		quit)
}

func (s *Shell) writeScenario(path string) {
	err := atomicfile.Write(path, func(w io.Writer) error {
		data, err := s.b.Scenario().Encode(path)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
	if s.b.Fail(err); err == nil {
		s.b.Notify("Wrote " + path + ".")
	}
}

// history is Undo or Redo: of the text being typed, if there is any, and else of the knobs.
func (s *Shell) history(label string, shortcut fyne.Shortcut, do func()) *fyne.MenuItem {
	return &fyne.MenuItem{Label: label, Shortcut: shortcut, Action: func() {
		c := s.b.Window.Canvas()
		field, typing := c.Focused().(fyne.Shortcutable)
		if entry, ok := field.(*kit.Entry); ok && entry.OnCommit != nil {
			typing = entry.Edited()
		}
		switch {
		case typing:
			field.TypedShortcut(shortcut)
		case c.Overlays().Top() == nil:
			do()
		}
	}}
}

func (s *Shell) editMenu() *fyne.Menu {
	b := s.b
	items := []*fyne.MenuItem{
		s.history("Undo", &fyne.ShortcutUndo{}, b.Undo),
		s.history("Redo", &fyne.ShortcutRedo{}, b.Redo),
		fyne.NewMenuItem("Reset the knobs", func() { b.SetOwnScenario(scenario.Scenario{}) }),
		fyne.NewMenuItemSeparator(),
	}
	keys := [...]fyne.KeyName{fyne.KeyB, fyne.KeyF, fyne.KeyM, fyne.KeyL}
	for i, name := range home.SliderKnobs() {
		items = append(items, s.item("Go to "+home.Knob(name).Label, control, keys[i], func() { s.goToKnob(name) }))
	}
	return fyne.NewMenu("Edit", append(items, s.item("Find a knob…", control, fyne.KeyK, s.findKnob))...)
}

func (s *Shell) goToKnob(name string) {
	s.b.Show(replayScreen)
	s.replay.FocusKnob(name)
}

func (s *Shell) runMenu() *fyne.Menu {
	b := s.b
	return fyne.NewMenu("Run",
		s.item("Start", control, fyne.KeyR, func() { b.JobOf(s.screens.Selected()).Start() }),
		s.item("Stop", control, fyne.KeyPeriod, func() { b.JobOf(s.screens.Selected()).Stop() }),
		s.item(tryengine.Label, controlShift, fyne.KeyR, func() { tryengine.Show(b) }),
		fyne.NewMenuItemSeparator(),
		s.item("Pin or unpin this run", control, fyne.KeyP, func() { home.TogglePin(b) }),
		fyne.NewMenuItem("Go back to the pinned run's knobs", func() { restorePinned(b) }))
}

func restorePinned(b *bench.Bench) {
	if pinned := b.Pinned(); pinned != nil {
		b.SetScenario(pinned.Setup.Given)
	} else {
		b.Notify("No run is pinned.")
	}
}

func (s *Shell) viewMenu(screens []kit.Tab) *fyne.Menu {
	var items []*fyne.MenuItem
	for i, tab := range screens {
		items = append(items, s.item(tab.Name, control, fyne.KeyName(strconv.Itoa(i+1)), func() { s.b.Show(tab.Name) }))
	}
	step := func(by int) func() {
		return func() {
			s.b.Show(replayScreen)
			s.replay.Tabs.Step(by)
		}
	}
	look := func(change func(*kit.Look)) func() {
		return func() {
			l := kit.CurrentLook()
			change(&l)
			l.Apply()
		}
	}
	mode := func(m kit.Mode) func() { return look(func(l *kit.Look) { l.Mode = m }) }
	time := s.b.Time
	return fyne.NewMenu("View",
		&fyne.MenuItem{Label: "Go to", ChildMenu: fyne.NewMenu("", items...)},
		fyne.NewMenuItemSeparator(),
		s.item("Next tab", control, fyne.KeyRightBracket, step(1)),
		s.item("Previous tab", control, fyne.KeyLeftBracket, step(-1)),
		s.item("Zoom in", control, fyne.KeyEqual, func() { time.Zoom(0.5, 0.5) }),
		s.item("Zoom out", control, fyne.KeyMinus, func() { time.Zoom(2, 0.5) }),
		s.item("Show all the time", control, fyne.Key0, time.Reset),
		fyne.NewMenuItemSeparator(),
		s.item("Light", controlShift, fyne.KeyL, mode(kit.Light)),
		s.item("Dark", controlShift, fyne.KeyD, mode(kit.Dark)),
		fyne.NewMenuItem("Follow the system", mode(kit.FollowSystem)),
		s.item("Large type on or off", controlShift, fyne.KeyT, look(func(l *kit.Look) { l.LargeType = !l.LargeType })))
}
