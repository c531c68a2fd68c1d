package kit

import (
	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
)

// FocusGained implements fyne.Focusable.
func (v *ChartView) FocusGained() {
	f := &v.pointer.focus
	f.StrokeColor, f.StrokeWidth, f.CornerRadius = Accent.Color(), 1.5, 5
	f.Show()
	repaint(f)
	Reveal(v)
}

// FocusLost implements fyne.Focusable.
func (v *ChartView) FocusLost() {
	hide(&v.pointer.focus)
	v.MouseOut()
}

// TypedRune maximises with M, hides and shows a series with 1 to 9, zooms with + and -, and shows everything with 0.
func (v *ChartView) TypedRune(r rune) {
	switch {
	case r == 'm' || r == 'M':
		v.SetMaximised(!v.maximised)
	case r >= '1' && r <= '9' && v.picture != nil:
		if keys := v.picture.Spots(chart.OnKey); int(r-'1') < len(keys) {
			v.Toggle(keys[r-'1'].Series)
		}
	case !v.overTime():
	case r == '+' || r == '=':
		v.axis.Zoom(0.5, v.across(v.keyboardPointer().X))
	case r == '-':
		v.axis.Zoom(2, v.across(v.keyboardPointer().X))
	case r == '0':
		v.axis.Reset()
	}
}

// keyboardPointer is where the pointer is, or else the middle of the data.
func (v *ChartView) keyboardPointer() fyne.Position {
	if left, top, right, bottom, _ := v.picture.Area(); !v.pointer.inside {
		return fyne.NewPos(float32(left+right)/2, float32(top+bottom)/2)
	}
	return v.pointer.at
}

// TypedKey moves the pointer with the arrows, pans with Page Up and Down, and clicks with Return.
func (v *ChartView) TypedKey(e *fyne.KeyEvent) {
	if passKey(v, e) || v.picture == nil {
		return
	}
	left, top, right, bottom, _ := v.picture.Area()
	at, stepX, stepY := v.keyboardPointer(), float32(right-left)/40, float32(bottom-top)/12
	switch e.Name {
	case fyne.KeyLeft:
		at.X = max(at.X-stepX, float32(left)+1)
	case fyne.KeyRight:
		at.X = min(at.X+stepX, float32(right)-1)
	case fyne.KeyUp:
		at.Y = max(at.Y-stepY, float32(top)+1)
	case fyne.KeyDown:
		at.Y = min(at.Y+stepY, float32(bottom)-1)
	case fyne.KeyPageUp, fyne.KeyPageDown:
		if share := 0.5; v.overTime() {
			if e.Name == fyne.KeyPageUp {
				share = -share
			}
			v.axis.Pan(share)
		}
	case fyne.KeyReturn, fyne.KeyEnter, fyne.KeySpace:
		v.choose(at)
		return
	default:
		return
	}
	v.pointer.at, v.pointer.inside = at, true
	v.point()
}
