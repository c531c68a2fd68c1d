package kit

import (
	"image"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
)

// Tab is one of several pages that share a place. It is built when first shown.
type Tab struct {
	Name  string
	Icon  fyne.Resource // puts the name under it, for a rail
	Build func() fyne.CanvasObject
}

// Tabs switches between pages. Its owner places the Buttons and the Body.
type Tabs struct {
	Buttons   []fyne.CanvasObject
	Body      *fyne.Container
	OnChanged func(name string)

	tabs    []Tab
	pages   []fyne.CanvasObject
	marks   []func(selected bool)
	current int
}

// NewTabs returns tabs of which none is selected yet.
func NewTabs(tabs ...Tab) *Tabs {
	t := &Tabs{Body: Stage(), tabs: tabs, pages: make([]fyne.CanvasObject, len(tabs)), current: -1}
	for _, tab := range tabs {
		button, mark := tabButton(tab, func() { t.Select(tab.Name) })
		t.Buttons, t.marks = append(t.Buttons, button), append(t.marks, mark)
	}
	return t
}

func tabButton(tab Tab, pressed func()) (*Pressable, func(selected bool)) {
	label, icon := Label(tab.Name), &canvas.Image{FillMode: canvas.ImageFillContain}
	content := Inset(9, 4, label)
	if tab.Icon != nil {
		label.SizeName, label.Align = theme.SizeNameCaptionText, fyne.TextAlignCenter
		content = Inset(0, 7, Column(2, Height(22, icon), label))
	}
	button := NewPressable(content, pressed)
	mark := func(selected bool) {
		button.Selected, label.Tone = selected, Muted
		if selected {
			label.Tone = Accent
		}
		if tab.Icon != nil {
			icon.Resource = theme.NewColoredResource(tab.Icon, label.Tone.ColorName())
		}
		button.Refresh()
	}
	mark(false)
	return button, mark
}

// Content selects the first tab, and returns the buttons in a row over the body.
func (t *Tabs) Content(controls ...fyne.CanvasObject) fyne.CanvasObject {
	if t.current < 0 {
		t.Select(t.tabs[0].Name)
	}
	strip := container.New(&flow{}, Row(2, t.Buttons...), Row(4, controls...))
	return Column(6, strip, Grow(1, t.Body))
}

// Selected is the name of the page that shows.
func (t *Tabs) Selected() string {
	if t.current < 0 {
		return ""
	}
	return t.tabs[t.current].Name
}

// Select shows a page, and reports whether there is one of that name.
func (t *Tabs) Select(name string) bool {
	i := slices.IndexFunc(t.tabs, func(tab Tab) bool { return tab.Name == name })
	if i < 0 || i == t.current {
		return i >= 0
	}
	if t.current >= 0 {
		t.marks[t.current](false)
	}
	t.current = i
	t.marks[i](true)
	if t.pages[i] == nil {
		t.pages[i] = t.tabs[i].Build()
	}
	if c := canvasOf(t.Body); c != nil {
		if _, onButton := c.Focused().(*Pressable); !onButton {
			c.Unfocus() // keys must not reach a page that is gone
		}
	}
	// Only the page that shows is in the tree, so the others cost no layout.
	t.Body.Objects = []fyne.CanvasObject{t.pages[t.current]}
	t.Body.Refresh()
	if t.OnChanged != nil {
		t.OnChanged(t.Selected())
	}
	return true
}

// Step selects the next page for 1 and the previous for -1, going round and past hidden buttons.
func (t *Tabs) Step(by int) {
	for n, i := 0, t.current; n < len(t.tabs); n++ {
		if i = (i + by + len(t.tabs)) % len(t.tabs); t.Buttons[i].Visible() {
			t.Select(t.tabs[i].Name)
			return
		}
	}
}

// Section is a heading that folds its content away. The content is built when first opened.
type Section struct {
	*fyne.Container
	Summary *Text // on the heading's right

	build func() fyne.CanvasObject
	arrow *themedIcon
	body  fyne.CanvasObject
}

// NewSection returns a closed section; its Container is what goes on the screen.
func NewSection(title string, build func() fyne.CanvasObject) *Section {
	s := &Section{build: build, Summary: Caption("").Shrinking(), arrow: newIcon(theme.MenuExpandIcon())}
	s.Summary.Align = fyne.TextAlignTrailing
	head := NewPressable(Inset(2, 5, Row(4, s.arrow, Strong(title), Grow(1, s.Summary))), func() { s.SetOpen(!s.IsOpen()) })
	s.Container = Column(2, head)
	return s
}

// IsOpen reports whether the content shows.
func (s *Section) IsOpen() bool { return s.body != nil && s.body.Visible() }

// SetOpen shows or hides the content.
func (s *Section) SetOpen(open bool) {
	if open == s.IsOpen() {
		return
	}
	if s.body == nil {
		s.body = s.build()
		s.Add(s.body)
	}
	SetVisible(s.body, open)
	s.arrow.set(theme.MenuExpandIcon())
	if open {
		s.arrow.set(theme.MenuDropDownIcon())
	}
	s.Refresh()
	Relayout(s.body)
}

// WhenSeen wraps content whose update is too dear to do while nobody looks.
// After stale is called, update runs once, as soon as the content is on screen.
// It starts out stale.
func WhenSeen(content fyne.CanvasObject, update func()) (wrapped fyne.CanvasObject, stale func()) {
	due, nothing := true, image.NewRGBA(image.Rect(0, 0, 1, 1))
	// A raster is asked for its pixels only when it is painted.
	sensor := canvas.NewRaster(func(int, int) image.Image {
		if due {
			due = false
			fyne.Do(update) // after this frame
		}
		return nothing
	})
	sensor.Resize(fyne.NewSquareSize(1))
	return container.NewStack(content, container.NewWithoutLayout(sensor)), func() {
		due = true
		sensor.Refresh()
	}
}
