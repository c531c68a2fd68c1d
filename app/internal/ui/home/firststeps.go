package home

import (
	"cmp"

	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// firstSteps is a line that tells a newcomer what to try, with the next step in colour. It keeps
// its size while it shows, and goes when it is dismissed or the sample has given way to other traffic.
type firstSteps struct {
	*kit.Surface
	b         *bench.Bench
	pin, drag *kit.Text
	sample    string // the trace that the steps are about, once it has been read
}

func newFirstSteps(b *bench.Bench) *firstSteps {
	f := &firstSteps{b: b, pin: kit.Label("1. Press Pin."), drag: kit.Label("2. Drag Floor, and watch the TTFT tail.")}
	own := kit.NewPressable(kit.Inset(4, 2, kit.Label("3. Open your own log…")), b.ChooseTrace)
	own.Boxed = true
	f.Surface = kit.NewSurface(kit.Inset(12, 0, kit.Row(14,
		kit.Strong("This is a sample. Try:"), f.pin, f.drag, own,
		kit.Grow(1, nil), kit.Quiet("", theme.CancelIcon(), f.dismiss))))
	f.Tone, f.Square, f.Hidden = kit.Accent, true, true
	b.On(workbench.TraceChanged|workbench.ScenarioChanged|workbench.PinChanged, f.update)
	return f
}

func (f *firstSteps) dismiss() { kit.SetVisible(f.Surface, false) }

func (f *firstSteps) update() {
	tr := f.b.Trace()
	if f.Hidden || tr == nil {
		return
	}
	if f.sample = cmp.Or(f.sample, tr.Name); f.sample != tr.Name {
		f.dismiss()
		return
	}
	pin, drag := kit.Accent, kit.Plain
	switch pinned := f.b.Pinned(); {
	case pinned == nil:
	case pinned.Setup.Given.PrefillFloor == f.b.Scenario().PrefillFloor:
		pin, drag = kit.Muted, kit.Accent
	default:
		pin, drag = kit.Muted, kit.Muted
	}
	f.pin.Set(f.pin.Text, pin)
	f.drag.Set(f.drag.Text, drag)
}

// ShowFirstSteps says what to try on the sample that is being opened.
func (s *Screen) ShowFirstSteps() { kit.SetVisible(s.firstSteps.Surface, true) }
