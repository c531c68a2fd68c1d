package workbench

import (
	"slices"

	"tailroom/app/internal/chart"
	"tailroom/replay/scenario"
)

// Selected is the id of the request being looked at, in the run that shows.
func (w *Workbench) Selected() (id int, ok bool) {
	return w.selected, w.Run() != nil && w.selected >= 0 && w.selected < len(w.Run().Requests)
}

// SelectedOrNone is the id that Selected gives, or -1.
func (w *Workbench) SelectedOrNone() int {
	if id, ok := w.Selected(); ok {
		return id
	}
	return -1
}

// Select chooses a request, or none with -1. It stays chosen while the trace does.
func (w *Workbench) Select(id int) {
	w.selected = id
	w.Announce(SelectionChanged)
}

type overlay struct {
	owner  string
	metric scenario.Metric
	curves []chart.Curve
}

// SetOverlay replaces an owner's extra curves on one tail chart. All go when the trace changes.
func (w *Workbench) SetOverlay(owner string, metric scenario.Metric, curves ...chart.Curve) {
	w.overlays = slices.DeleteFunc(w.overlays, func(o overlay) bool { return o.owner == owner && o.metric == metric })
	w.overlays = append(w.overlays, overlay{owner, metric, curves})
	w.Announce(OverlayChanged)
}

// Overlays lists the extra curves of a tail chart.
func (w *Workbench) Overlays(metric scenario.Metric) []chart.Curve {
	var curves []chart.Curve
	for _, o := range w.overlays {
		if o.metric == metric {
			curves = append(curves, o.curves...)
		}
	}
	return curves
}
