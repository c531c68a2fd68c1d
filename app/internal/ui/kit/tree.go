package kit

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// children are what lies directly in a container, a scroller, a split, a pop-up or a widget of this package.
func children(o fyne.CanvasObject) []fyne.CanvasObject {
	switch o := o.(type) {
	case *fyne.Container:
		return o.Objects
	case *container.Scroll:
		return []fyne.CanvasObject{o.Content}
	case *container.Split:
		return []fyne.CanvasObject{o.Leading, o.Trailing}
	case *widget.PopUp:
		return []fyne.CanvasObject{o.Content}
	case interface{ inner() fyne.CanvasObject }:
		return []fyne.CanvasObject{o.inner()}
	}
	return nil
}

func (s *Surface) inner() fyne.CanvasObject   { return s.content }
func (p *Pressable) inner() fyne.CanvasObject { return p.content }
func (d *Dialog) inner() fyne.CanvasObject    { return d.content }
func (k *Knob) inner() fyne.CanvasObject      { return k.body }

// Walk visits an object and whatever shows inside it, until visit returns false for a branch.
func Walk(o fyne.CanvasObject, visit func(fyne.CanvasObject) bool) {
	if o != nil && o.Visible() && visit(o) {
		for _, child := range children(o) {
			Walk(child, visit)
		}
	}
}

// ancestors lists what an object lies in, from the outermost, and its canvas.
// Unlike Fyne's driver it finds an object that has not been painted yet.
func ancestors(target fyne.CanvasObject) (path []fyne.CanvasObject, on fyne.Canvas) {
	var holds func(fyne.CanvasObject) bool
	holds = func(o fyne.CanvasObject) bool {
		if o == target || o == nil || !o.Visible() {
			return o == target
		}
		path = append(path, o)
		if slices.ContainsFunc(children(o), holds) {
			return true
		}
		path = path[:len(path)-1]
		return false
	}
	for _, w := range fyne.CurrentApp().Driver().AllWindows() {
		if c := w.Canvas(); holds(c.Content()) || slices.ContainsFunc(c.Overlays().List(), holds) {
			return path, c
		}
	}
	return nil, nil
}

// OnScreen reports whether an object is part of what a window shows, though it may be scrolled away.
func OnScreen(o fyne.CanvasObject) bool {
	_, on := ancestors(o)
	return on != nil
}

func canvasOf(o fyne.CanvasObject) fyne.Canvas {
	if c := fyne.CurrentApp().Driver().CanvasForObject(o); c != nil {
		return c
	}
	_, c := ancestors(o)
	return c
}

// repaint has an object painted again, even one that has been hidden until now.
func repaint(o fyne.CanvasObject) {
	for _, w := range fyne.CurrentApp().Driver().AllWindows() {
		w.Canvas().Refresh(o)
	}
}

// Relayout moves an object's neighbours after its size has changed, without
// waiting for the next frame.
func Relayout(o fyne.CanvasObject) {
	path, _ := ancestors(o)
	for _, ancestor := range path {
		if box, ok := ancestor.(*fyne.Container); ok && box.Layout != nil && !box.Size().IsZero() {
			box.Layout.Layout(box.Objects, box.Size())
		}
		if s, ok := ancestor.(*container.Scroll); ok {
			s.Content.Resize(s.Content.MinSize().Max(s.Size()))
		}
	}
}

// scrollerOf finds the innermost vertical scroller around an object.
func scrollerOf(o fyne.CanvasObject) *container.Scroll {
	path, _ := ancestors(o)
	for _, ancestor := range slices.Backward(path) {
		if s, ok := ancestor.(*container.Scroll); ok && (s.Direction == fyne.ScrollBoth || s.Direction == fyne.ScrollVerticalOnly) {
			return s
		}
	}
	return nil
}

// scrollBehind passes on a turn of the wheel that a widget has no use for.
func scrollBehind(o fyne.CanvasObject, e *fyne.ScrollEvent) {
	if s := scrollerOf(o); s != nil {
		s.Scrolled(e)
	}
}

// Reveal scrolls an object into sight, which Fyne does not do for the keyboard's focus.
func Reveal(o fyne.CanvasObject) {
	bringOnStage(o)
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
