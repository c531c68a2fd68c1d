package home

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/kit"
)

// toolbarLayout keeps the model and the GPUs whole. Where room is short it first leaves out the optional
// menus, whose knobs are under the sliders too, then the captions, and then the end of the trace's name.
type toolbarLayout struct {
	trace           *kit.Dropdown
	named, optional []*kit.Dropdown
	timing, actions fyne.CanvasObject
}

const (
	toolbarGap = 6

	traceWidth, minTraceWidth = 210, 84
	// timingWidth is kept for the badge whatever it says, so that a drag which changes it moves no menu.
	timingWidth = 138
)

func (l *toolbarLayout) menus() []*kit.Dropdown {
	return slices.Concat([]*kit.Dropdown{l.trace}, l.named, l.optional)
}

func (l *toolbarLayout) objects() (objects []fyne.CanvasObject) {
	for _, menu := range l.menus() {
		objects = append(objects, menu)
	}
	return append(objects, l.timing, l.actions)
}

func (l *toolbarLayout) MinSize([]fyne.CanvasObject) fyne.Size {
	actions := l.actions.MinSize()
	least := kit.Scaled(timingWidth + minTraceWidth*float32(1+len(l.named)))
	return fyne.NewSize(actions.Width+least, max(actions.Height, l.trace.MinSize().Height))
}

// wanted is the width at which a menu's value shows whole, with the gap after it.
func wanted(menu *kit.Dropdown, withCaption bool) float32 {
	const frame = 2*7 + 6 + toolbarGap
	value := fyne.MeasureText(menu.Value.Text, theme.TextSize(), fyne.TextStyle{}).Width * 1.03
	if withCaption {
		value += menu.Caption.MinSize().Width + 6
	}
	return value + theme.IconInlineSize() + frame
}

// widths has one for each menu that is kept.
func (l *toolbarLayout) widths(room float32) (widths []float32, withCaptions bool) {
	measure := func(menus []*kit.Dropdown) (sum float32) {
		widths = nil
		for _, menu := range menus {
			width := wanted(menu, withCaptions)
			if menu == l.trace {
				width = min(width, kit.Scaled(traceWidth))
			}
			widths, sum = append(widths, width), sum+width
		}
		return sum
	}
	menus, required := l.menus(), 1+len(l.named)
	withCaptions = true
	sum := measure(menus)
	for ; sum > room && len(menus) > required; sum = measure(menus) {
		menus = menus[:len(menus)-1]
	}
	if sum > room {
		withCaptions = false
		sum = measure(menus)
	}
	others := sum - widths[0]
	widths[0] = min(wanted(l.trace, withCaptions), max(room-others, kit.Scaled(minTraceWidth)))
	for i := 1; i < len(widths); i++ {
		widths[i] *= min(1, (room-widths[0])/others)
	}
	return widths, withCaptions
}

func (l *toolbarLayout) Layout(_ []fyne.CanvasObject, size fyne.Size) {
	if size.IsZero() {
		return
	}
	put := func(o fyne.CanvasObject, x, width, height float32) {
		o.Move(fyne.NewPos(float32(int(x)), float32(int(size.Height-height)/2)))
		o.Resize(fyne.NewSize(float32(int(width+0.99)), height))
	}
	actions, timing := l.actions.MinSize(), l.timing.MinSize()
	right := size.Width - actions.Width
	put(l.actions, right, actions.Width, size.Height)
	put(l.timing, right-toolbarGap-timing.Width, timing.Width, timing.Height)

	widths, withCaptions := l.widths(right - toolbarGap - max(kit.Scaled(timingWidth), timing.Width))
	var x float32
	for i, menu := range l.menus() {
		if menu.Hidden = i >= len(widths); menu.Hidden {
			continue
		}
		if menu.Caption.Hidden == withCaptions {
			menu.Caption.Hidden = !withCaptions
			menu.Refresh()
		}
		put(menu, x, widths[i]-toolbarGap, size.Height)
		x += widths[i]
	}
}
