package kit_test

import (
	"testing"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestADimmedChartIsNotExported(t *testing.T) {
	w, view := uitest.New(t), kit.NewChartView(nil)
	view.Set(chart.Blank("A title", "why"))
	veil := kit.NewVeil(view)
	w.Put(veil)
	for _, label := range []string{"Out of date", ""} {
		veil.Set(label)
		view.Export(w.Window, chart.SVG)
		if asked := w.Canvas().Overlays().Top() != nil; asked != (label == "") {
			t.Errorf("under the label %q, a file was asked for: %v", label, asked)
		}
	}
}

func TestTheNeighboursOfAMaximisedChartComeBackWhileItIsHidden(t *testing.T) {
	w, view, neighbour := uitest.New(t), kit.NewChartView(nil), kit.Label("beside")
	view.Set(chart.Blank("A title", "why"))
	w.Put(kit.Stage(kit.Column(0, neighbour, kit.Grow(1, view))))
	view.SetMaximised(true)
	for _, shows := range []bool{true, false, true} {
		if kit.SetVisible(view, shows); (neighbour.Position().X == 0) == shows {
			t.Errorf("the chart shows: %v, and its neighbour is at %v", shows, neighbour.Position())
		}
	}
}
