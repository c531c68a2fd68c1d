// Package ui is the window's shell: the rail of screens, the menus, the status
// bar, and coming back as it was left. features.go lists everything that plugs in.
//
// Beneath it, kit has the theme and widgets, bench has the state that screens
// share, home is the Replay screen, and each other screen has a package of its own.
package ui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

const replayScreen = "Replay"

// Shell is one window.
type Shell struct {
	b       *bench.Bench
	screens *kit.Tabs
	replay  *home.Screen
}

// New fills the workbench's window.
func New(b *bench.Bench) *Shell {
	s := &Shell{b: b, replay: home.New(b, replaySlots())}
	tabs := []kit.Tab{{Name: replayScreen, Icon: kit.Icons().Replay, Build: func() fyne.CanvasObject { return s.replay.Content }}}
	for _, sc := range screens() {
		tabs = append(tabs, kit.Tab{Name: sc.name, Icon: sc.icon, Build: func() fyne.CanvasObject { return sc.build(b) }})
	}
	s.screens = kit.NewTabs(tabs...)
	s.screens.Select(replayScreen)
	b.Show = func(name string) { s.screens.Select(name) }
	b.ShowTab = func(name string) {
		b.Show(replayScreen)
		s.replay.Tabs.Select(name)
	}

	w := b.Window
	w.SetPadded(false)
	w.SetMainMenu(s.menu(tabs))
	w.SetContent(s.content())
	w.Canvas().SetOnTypedKey(s.typedKey)
	s.followPeekKey()
	w.SetCloseIntercept(s.Quit)
	w.SetOnDropped(func(_ fyne.Position, uris []fyne.URI) {
		var paths []string
		for _, uri := range uris {
			paths = append(paths, uri.Path())
		}
		b.OpenFiles(paths...)
	})
	b.On(workbench.StandingChanged|workbench.StoreChanged, s.retitle)
	for _, attach := range attachments() {
		attach(b)
	}
	return s
}

func edge(content fyne.CanvasObject) fyne.CanvasObject {
	surface := kit.NewSurface(content)
	surface.Square = true
	return surface
}

func (s *Shell) content() fyne.CanvasObject {
	b := s.b
	rail := kit.Width(70, edge(kit.Inset(5, 6, kit.Column(3, s.screens.Buttons...))))
	status := edge(kit.Inset(10, 0, kit.Height(24, container.New(overflowing{}, s.statusRow()))))
	// A screen that needs more room than there is scrolls, rather than pushing the window off the display.
	screen := container.NewScroll(s.screens.Body)
	main := kit.Column(0, kit.Inset(kit.Gap, 4, b.Banner), kit.Grow(1, screen), widget.NewSeparator(), status)
	return kit.Row(0, rail, kit.Fill(widget.NewSeparator()), kit.Grow(1, main))
}

// statusRow has the last message and the work in flight, with that of the screens that do not show.
func (s *Shell) statusRow() fyne.CanvasObject {
	b := s.b
	row := kit.Row(12, kit.Grow(1, b.Status))
	for _, slot := range []*job.Slot{b.Loading, b.Replaying, b.Saving} {
		row.Add(kit.TaskOf(slot, ""))
	}
	var views []fyne.CanvasObject
	update := func() {
		for i, work := range b.Tracked() {
			if i == len(views) {
				views = append(views, kit.Fill(kit.TaskOf(work.Slot, work.Owner+": ")))
				row.Add(views[i])
			}
			kit.SetVisible(views[i], work.Owner != s.screens.Selected())
		}
	}
	b.On(workbench.StatusChanged, update)
	s.screens.OnChanged = func(string) { b.Announce(workbench.StatusChanged) } // work for a screen may start or stop
	return row
}

// overflowing asks for no room, so that the status bar keeps its height when a task appears in it.
type overflowing struct{}

func (overflowing) MinSize([]fyne.CanvasObject) fyne.Size { return fyne.Size{} }

func (overflowing) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	for _, o := range objects {
		o.Resize(size)
	}
}

// retitle names the run that shows.
func (s *Shell) retitle() {
	title := "Tailroom"
	switch c, standing := s.b.Current(), s.b.Standing(); {
	case standing == workbench.Peeking:
		title = c.Run.Trace.Name + " (pinned) – " + title
	case standing == workbench.Refused && s.b.Trace() != nil:
		title = s.b.Trace().Name + " (not replayed) – " + title
	case c.Entry != nil && (standing == workbench.Current || standing == workbench.Pending):
		title = c.Entry.Name + " – " + title
	case c.Run != nil:
		title = c.Run.Trace.Name + " (not saved) – " + title
	}
	if title != s.b.Window.Title() {
		s.b.Window.SetTitle(title)
	}
}

func (s *Shell) typedKey(e *fyne.KeyEvent) {
	w := s.b.Window
	switch e.Name {
	case fyne.KeyEscape:
		if !kit.RestoreChart(w) && !kit.CloseDialog(w) {
			s.b.Banner.Clear()
			w.Canvas().Unfocus()
		}
	case fyne.KeyF1:
		s.showShortcuts()
	case fyne.KeyF11:
		w.SetFullScreen(!w.FullScreen())
	default:
	}
}
