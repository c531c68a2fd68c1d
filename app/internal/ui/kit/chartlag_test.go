package kit_test

import (
	"testing"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestOnlyAPictureOfAnotherRunIsDimmedWhileTheNewOneIsLate(t *testing.T) {
	w, other, same := uitest.New(t), kit.NewChartView(nil), kit.NewChartView(nil)
	run, next, blank := new(chart.Run), new(chart.Run), chart.Blank("A title", "why")
	other.SetSourceOf(run, chart.Still(blank))
	same.SetSourceOf(run, chart.Still(blank))
	w.Put(kit.Row(0, kit.Grow(1, same), kit.Grow(1, other)))
	ready := make(chan struct{})
	late := func(chart.View) *chart.Chart {
		<-ready
		return blank
	}
	same.SetSourceOf(run, late)
	other.SetSourceOf(next, late)
	if w.Until("the old run's picture to dim", other.Dimmed); same.Dimmed() {
		t.Error("a picture of the same run is dimmed")
	}
	close(ready)
	if w.Settle(); other.Dimmed() {
		t.Error("the new picture is dimmed")
	}
}
