package kit

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
)

// Walk visits an object and whatever shows inside it, until visit returns false
// for a branch. It enters containers, scrollers, splits and the widgets of this package.
func Walk(o fyne.CanvasObject, visit func(fyne.CanvasObject) bool) {
	if o == nil || !o.Visible() || !visit(o) {
		return
	}
	var children []fyne.CanvasObject
	switch o := o.(type) {
	case *fyne.Container:
		children = o.Objects
	case *container.Scroll:
		children = append(children, o.Content)
	case *container.Split:
		children = append(children, o.Leading, o.Trailing)
	case interface{ inner() fyne.CanvasObject }:
		children = append(children, o.inner())
	}
	for _, child := range children {
		Walk(child, visit)
	}
}

func (s *Surface) inner() fyne.CanvasObject   { return s.content }
func (p *Pressable) inner() fyne.CanvasObject { return p.content }
func (d *Dialog) inner() fyne.CanvasObject    { return d.content }

// scrollerOf finds the innermost vertical scroller around an object.
func scrollerOf(target fyne.CanvasObject) *container.Scroll {
	c := canvasOf(target)
	if c == nil {
		return nil
	}
	var found *container.Scroll
	Walk(c.Content(), func(o fyne.CanvasObject) bool {
		if s, ok := o.(*container.Scroll); ok && slices.Contains([]fyne.ScrollDirection{fyne.ScrollBoth, fyne.ScrollVerticalOnly}, s.Direction) {
			Walk(s.Content, func(inside fyne.CanvasObject) bool {
				if inside == target {
					found = s
				}
				return true
			})
		}
		return true
	})
	return found
}

// scrollBehind passes on a turn of the wheel that a widget has no use for.
func scrollBehind(o fyne.CanvasObject, e *fyne.ScrollEvent) {
	if s := scrollerOf(o); s != nil {
		s.Scrolled(e)
	}
}

// Reveal scrolls an object into sight, which Fyne does not do for the keyboard's focus.
func Reveal(o fyne.CanvasObject) {
	s := scrollerOf(o)
	if s == nil {
		return
	}
	const slack = 8
	driver := fyne.CurrentApp().Driver()
	top := driver.AbsolutePositionForObject(o).Y - driver.AbsolutePositionForObject(s).Y
	by := min(top-slack, max(0, top+o.Size().Height+slack-s.Size().Height))
	if by != 0 {
		s.ScrollToOffset(fyne.NewPos(s.Offset.X, max(0, s.Offset.Y+by)))
	}
}
