package bench

import (
	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/workbench"
)

// followZoom keeps Figures up with the runs and the time axis.
func (b *Bench) followZoom() {
	b.Figures = excerpt.NewFollower(fyne.Do)
	update := func() {
		var zoom chart.View
		if b.Time.Zoomed() {
			zoom = b.Time.View()
		}
		b.Figures.Set(b.Current().Charts, b.Baseline().Charts, zoom.From, zoom.To)
	}
	b.On(workbench.RunChanged|workbench.PinChanged, update)
	b.Time.Follow(update)
	b.OnClose(b.Figures.Close)
}
