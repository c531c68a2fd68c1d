//go:build unix

package ui

import (
	"fmt"
	"testing"

	"tailroom/app/internal/ui/requests"
	"tailroom/app/internal/ui/uitest"
)

// benchmarkTimeline times the first look at a run's timeline, which builds its index, and then pans at several zooms.
// Last it times the figures of half the run, from the zoom until they show.
func benchmarkTimeline(b *testing.B, w *uitest.Window) {
	axis := w.Bench.Time
	axis.Reset()
	w.Settle()
	b.Run("open", func(b *testing.B) { timeEach(b, w, 1, func(int) { w.Bench.ShowTab(requests.Tab) }) })
	for _, zoom := range []int{2, 40, 4000, 400_000} {
		axis.Reset()
		axis.Zoom(1/float64(zoom), 0.1)
		w.Until("the range's figures", func() bool { return !w.Bench.Figures.Busy() })
		w.Settle()
		b.Run(fmt.Sprintf("pan-at-%dx", zoom), func(b *testing.B) { timeEach(b, w, 20, func(int) { axis.Pan(0.04) }) })
	}
	b.Run("figures-of-half", func(b *testing.B) {
		timeEach(b, w, 3, func(i int) {
			axis.Reset()
			axis.Zoom(0.5, float64(i)/2)
			w.Until("the range's figures", func() bool { return !w.Bench.Figures.Busy() })
		})
	})
}
