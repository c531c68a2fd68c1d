package kit

import (
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
)

// Gap is the space between cards, and around a page.
const Gap = 8

// line lays objects along one axis. Those wrapped by Grow share what is left over.
type line struct {
	vertical bool
	gap      float32
}

// Row puts objects side by side. Each takes its least width and is centred in
// height, but those wrapped by Grow, Width or Fill take the full height.
func Row(gap float32, objects ...fyne.CanvasObject) *fyne.Container {
	return container.New(line{gap: gap}, objects...)
}

// Column stacks objects at full width. Each takes its least height unless wrapped by Grow.
func Column(gap float32, objects ...fyne.CanvasObject) *fyne.Container {
	return container.New(line{vertical: true, gap: gap}, objects...)
}

// Grow makes an object of a Row or Column take a share of the spare room. Nil is an empty stretch.
func Grow(weight float32, object fyne.CanvasObject) *fyne.Container {
	if object == nil {
		return container.New(sized{weight: weight})
	}
	return container.New(sized{weight: weight}, object)
}

// Width gives an object a width, whatever it asks for.
func Width(width float32, object fyne.CanvasObject) *fyne.Container {
	return container.New(sized{width: width}, object)
}

// Height gives an object at least a height.
func Height(height float32, object fyne.CanvasObject) *fyne.Container {
	return container.New(sized{height: height}, object)
}

// Fill makes an object of a Row take its full height.
func Fill(object fyne.CanvasObject) *fyne.Container { return container.New(sized{}, object) }

// Inset pads an object at its sides, and above and below.
func Inset(sides, ends float32, object fyne.CanvasObject) *fyne.Container {
	return container.New(layout.NewCustomPaddedLayout(ends, ends, sides, sides), object)
}

type sized struct{ weight, width, height float32 }

func (s sized) MinSize(objects []fyne.CanvasObject) fyne.Size {
	var size fyne.Size
	for _, o := range objects {
		size = size.Max(o.MinSize())
	}
	if s.width > 0 {
		size.Width = Scaled(s.width)
	}
	return fyne.NewSize(size.Width, max(size.Height, Scaled(s.height)))
}

func (s sized) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	for _, o := range objects {
		place(o, 0, 0, size.Width, size.Height)
	}
}

// sizing reports whether an object is one of the wrappers above, and what it asks for.
func sizing(o fyne.CanvasObject) (_ sized, isWrapper bool) {
	if c, ok := o.(*fyne.Container); ok {
		switch l := c.Layout.(type) {
		case sized:
			return l, true
		case layout.CustomPaddedLayout:
			return sized{}, true
		}
	}
	return sized{}, false
}

// takesRoom is false for a hidden object, and for the wrappers of one.
func takesRoom(o fyne.CanvasObject) bool {
	for o.Visible() {
		c, _ := o.(*fyne.Container)
		if _, wraps := sizing(o); !wraps || len(c.Objects) == 0 {
			return true
		}
		o = c.Objects[0]
	}
	return false
}

func shown(objects []fyne.CanvasObject) []fyne.CanvasObject {
	hidden := func(o fyne.CanvasObject) bool { return !takesRoom(o) }
	if !slices.ContainsFunc(objects, hidden) {
		return objects
	}
	return slices.DeleteFunc(slices.Clone(objects), hidden)
}

// turn swaps a size's sides for a vertical line, so that Width is always along it.
func (l line) turn(s fyne.Size) fyne.Size {
	if l.vertical {
		return fyne.NewSize(s.Height, s.Width)
	}
	return s
}

func (l line) MinSize(objects []fyne.CanvasObject) fyne.Size {
	var total fyne.Size
	for i, o := range shown(objects) {
		size := l.turn(o.MinSize())
		total = fyne.NewSize(total.Width+size.Width+l.gap*float32(min(i, 1)), max(total.Height, size.Height))
	}
	return l.turn(total)
}

// lengths shares the room by weight, except that nobody gets less than their least.
func (l line) lengths(objects []fyne.CanvasObject, room float32) []float32 {
	lengths, weights := make([]float32, len(objects)), make([]float32, len(objects))
	var sum float32
	for i, o := range objects {
		s, _ := sizing(o)
		lengths[i], weights[i] = l.turn(o.MinSize()).Width, s.weight
		if sum += s.weight; s.weight == 0 {
			room -= lengths[i]
		}
	}
	for again := true; again; {
		again = false
		for i, w := range weights {
			if w > 0 && room*w/sum < lengths[i] {
				room, sum, weights[i], again = room-lengths[i], sum-w, 0, true
			}
		}
	}
	for i, w := range weights {
		if w > 0 {
			lengths[i] = room * w / sum
		}
	}
	return lengths
}

func whole(v float32) float32 { return float32(math.Round(float64(v))) }

func (l line) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	objects, size = shown(objects), l.turn(size)
	var at float32
	for i, length := range l.lengths(objects, size.Width-l.gap*float32(len(objects)-1)) {
		o, across := objects[i], size.Height
		if _, fills := sizing(o); !l.vertical && !fills {
			across = min(across, o.MinSize().Height)
		}
		corner := l.turn(fyne.NewSize(whole(at), whole((size.Height-across)/2)))
		o.Move(fyne.NewPos(corner.Width, corner.Height))
		o.Resize(l.turn(fyne.NewSize(max(whole(at+length)-whole(at), min(length, l.turn(o.MinSize()).Width)), across)))
		at += length + l.gap
	}
}

// drawn is the renderer of a widget that places and colours a few objects itself.
type drawn struct {
	objects []fyne.CanvasObject
	least   func() fyne.Size
	layout  func(fyne.Size)
	refresh func()
}

func (d *drawn) Destroy()                     {}
func (d *drawn) Layout(size fyne.Size)        { d.layout(size) }
func (d *drawn) MinSize() fyne.Size           { return d.least() }
func (d *drawn) Objects() []fyne.CanvasObject { return d.objects }
func (d *drawn) Refresh()                     { d.refresh() }

func place(o fyne.CanvasObject, x, y, width, height float32) {
	o.Move(fyne.NewPos(x, y))
	o.Resize(fyne.NewSize(width, height))
}

// SetVisible shows or hides an object, and moves its neighbours to suit. Fyne
// alone does neither for an object that has never been painted.
func SetVisible(o fyne.CanvasObject, visible bool) {
	if visible == o.Visible() {
		return
	}
	if visible {
		o.Show()
		o.Refresh()
	} else {
		o.Hide()
	}
	Relayout(o)
	repaint(o)
}

// SetEnabled enables or disables a control.
func SetEnabled(control fyne.Disableable, enabled bool) {
	switch {
	case enabled != control.Disabled():
	case enabled:
		control.Enable()
	default:
		control.Disable()
	}
}

// flow puts one object on the left and another on the right, or under it when they do not fit side by side.
type flow struct{ width float32 }

func (f *flow) wraps(left, right fyne.Size) bool {
	return f.width > 0 && left.Width+right.Width > f.width
}

func (f *flow) MinSize(objects []fyne.CanvasObject) fyne.Size {
	left, right := objects[0].MinSize(), objects[1].MinSize()
	size := left.Max(right)
	if f.wraps(left, right) {
		size.Height = left.Height + right.Height
	}
	return size
}

func (f *flow) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	left, right := objects[0].MinSize(), objects[1].MinSize()
	if f.width = size.Width; !f.wraps(left, right) {
		left.Height, right.Height = size.Height, size.Height
	}
	place(objects[0], 0, 0, left.Width, left.Height)
	place(objects[1], whole(size.Width-right.Width), size.Height-right.Height, right.Width, right.Height)
}
