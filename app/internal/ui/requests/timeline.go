package requests

import (
	"slices"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// newTimeline is a view of the lanes of the requests that a filter keeps. update redraws it for a changed filter.
func newTimeline(b *bench.Bench, f *filter) (view *kit.ChartView, update func()) {
	view = kit.NewChartView(b.Time)
	view.OnRequest = b.Select
	update = func() {
		shown := b.Current()
		if shown.Run == nil {
			view.Set(chart.Blank("Timeline", "No run yet."))
			return
		}
		view.SetSourceOf(shown.Charts, shown.Charts.Timeline(f.keep(shown.Run), b.SelectedOrNone()))
	}
	b.On(workbench.RunChanged|workbench.SelectionChanged, update)
	b.On(workbench.SelectionChanged, func() { view.SetMaximised(false) }) // the story goes under it
	update()
	return view, update
}

// reveal moves the time axis as little as it takes to have a request on the timeline. It keeps the zoom.
func reveal(b *bench.Bench, id int) {
	shown := b.Current()
	if id >= len(shown.Run.Requests) { // the pinned run shows, and has fewer
		return
	}
	q, v := &shown.Run.Requests[id], b.Time.View()
	views := []int{v.Replica, int(q.Replica) + 1, 0}
	b.Time.SetReplica(views[slices.IndexFunc(views, func(replica int) bool { return shown.Charts.IsOn(replica, id) })])
	if width := v.To - v.From; q.Arrival > v.To || q.End < v.From {
		b.Time.Show(q.Arrival-width/4, q.Arrival-width/4+width)
	}
}

// zoomTo fills the time axis with a request's wait, and half as long again on each side.
func zoomTo(b *bench.Bench, id int) {
	const leastMargin = 100 * time.Millisecond
	if run := b.Run(); run != nil && id < len(run.Requests) {
		q := &run.Requests[id]
		margin := max((q.WaitEnd()-q.Arrival)/2, leastMargin)
		b.Time.Show(q.Arrival-margin, q.WaitEnd()+margin)
	}
}
