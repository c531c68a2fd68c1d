package workbench

import (
	"cmp"
	"slices"

	"tailroom/app/internal/chart"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Selected is the id of the request being looked at, in the run that shows. There is none in a run that gives
// that id to another request.
func (w *Workbench) Selected() (id int, ok bool) {
	as, ok := identify(w.Run(), w.selected)
	return w.selected, ok && as == w.selectedAs
}

// identity tells whether an id stands for the same request in two runs of a trace.
type identity struct {
	users         float64
	input, output int32
}

func identify(run *result.Run, id int) (_ identity, exists bool) {
	if run == nil || id < 0 || id >= len(run.Requests) {
		return identity{}, false
	}
	return identity{cmp.Or(run.Setup.Used.Users, 1), run.Requests[id].Input, run.Requests[id].Output}, true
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
	as, shows := identify(w.Run(), id)
	if !shows { // the pinned run may show, and have fewer
		as, _ = identify(w.current.Run, id)
	}
	w.selected, w.selectedAs = id, as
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
