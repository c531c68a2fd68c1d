package home

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
)

func TestNoLabelUnitOrChoiceIsCutInLargeType(t *testing.T) {
	w := uitest.New(t)
	kit.Look{Mode: kit.Light, LargeType: true}.Apply()
	s := New(w.Bench, Slots{})
	w.Put(s.Content)
	for _, section := range s.panel.sections {
		section.SetOpen(true)
	}
	check := func(control fyne.CanvasObject) {
		kit.Walk(control, func(o fyne.CanvasObject) bool {
			if text, ok := o.(*kit.Text); ok {
				drawn := test.WidgetRenderer(text).Objects()[0].(*canvas.Text).Text
				if strings.HasSuffix(drawn, "…") {
					t.Errorf("%q is cut to %q", text.Text, drawn)
				}
			}
			return true
		})
	}
	for _, control := range s.panel.controls {
		if check(control); control.MinSize().Width > kit.Scaled(panelWidth)-28 {
			t.Errorf("%s needs %v, which widens the panel", control.Name(), control.MinSize())
		}
		if knob := Knob(control.Name()); knob.Kind == scenario.KindChoice {
			for _, value := range knob.Choices() {
				var given scenario.Scenario
				if err := knob.Set(&given, value); err != nil {
					t.Fatal(err)
				}
				control.Display(&given, nil, "", kit.Muted)
				check(control)
			}
		}
	}
}
