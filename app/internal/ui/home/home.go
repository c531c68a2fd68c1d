// Package home is the Replay screen: the knobs beside the figures and charts of
// the run that they give. Other features join it through Slots.
package home

import (
	"slices"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
)

// Part is a named piece of the window that is built when it first shows.
type Part struct {
	Name  string
	Build func(*bench.Bench) fyne.CanvasObject

	MeasuredOnly bool // offered only beside a measured run
}

// Command is something that a menu item or a button does.
type Command struct {
	Label string
	Do    func(*bench.Bench)
}

// Slots are what other features add to the screen.
type Slots struct {
	Tabs    []Part                                 // follow the tabs of charts
	Finding []func(*bench.Bench) fyne.CanvasObject // stand under the knobs, about 250 wide
	Tools   []Command                              // the toolbar's menu
}

// Layout is how the screen was left. It is stored as JSON.
type Layout struct {
	Tab      string   `json:"tab"`
	Sections []string `json:"sections"` // that are open
}

// Screen is the Replay screen.
type Screen struct {
	Content fyne.CanvasObject
	Tabs    *kit.Tabs

	panel      *panel
	firstSteps *firstSteps
}

const panelWidth = 284

// New builds the screen.
func New(b *bench.Bench, slots Slots) *Screen {
	s := &Screen{panel: newPanel(b), Tabs: newTabs(b, slots.Tabs), firstSteps: newFirstSteps(b)}
	side := kit.Column(kit.Gap, kit.Grow(1, s.panel.content))
	for _, build := range slots.Finding {
		side.Add(build(b))
	}
	results := kit.Column(6, newRecorded(b), newSpeculation(b), newFigures(b),
		kit.Grow(1, s.Tabs.Content(viewControls(b)...)))
	body := kit.Row(kit.Gap, kit.Width(panelWidth, side), kit.Grow(1, b.Veiled(results)))
	s.Content = kit.Column(0, newToolbar(b, slots.Tools), s.firstSteps.Surface, kit.Grow(1, kit.Inset(kit.Gap, kit.Gap, body)))
	return s
}

// Layout says how the screen stands.
func (s *Screen) Layout() Layout {
	l := Layout{Tab: s.Tabs.Selected()}
	for _, section := range s.panel.sections {
		if section.IsOpen() {
			l.Sections = append(l.Sections, section.title)
		}
	}
	return l
}

// SetLayout brings back how the screen stood.
func (s *Screen) SetLayout(l Layout) {
	s.Tabs.Select(l.Tab)
	for _, section := range s.panel.sections {
		section.SetOpen(slices.Contains(l.Sections, section.title))
	}
}

// FocusKnob gives the keyboard to a knob's control, opening its section if need be.
func (s *Screen) FocusKnob(name string) { s.panel.focus(name) }
