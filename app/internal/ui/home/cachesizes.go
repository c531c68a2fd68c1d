package home

import (
	"context"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/cachecurve"
	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// newCacheSizes is a view of the hit rate by cache size, which is worked out in the background for each run.
func newCacheSizes(b *bench.Bench) fyne.CanvasObject {
	const title = "Hit rate by cache size"
	view, task := kit.NewChartView(nil), kit.NewTask()
	update := func() {
		shown := b.Current()
		task.Drop()
		if !reusesPrefixes(shown) {
			return
		}
		view.Set(chart.Blank(title, "Working it out…"))
		job.Start(task, "", func(context.Context, job.Report) (*cachecurve.Curve, error) {
			return cachecurve.Of(shown.Trace, shown.Run)
		}, func(curve *cachecurve.Curve, err error) {
			if err != nil {
				view.Set(chart.Blank(title, "There is no estimate: "+err.Error()+"."))
				return
			}
			view.Set(chart.CacheCurve(curve))
		})
	}
	b.On(workbench.RunChanged, update)
	b.OnClose(task.Drop)
	update()
	return view
}

// newNoPrefixes stands in for the charts of hit rates, which would all be empty.
func newNoPrefixes(*bench.Bench) fyne.CanvasObject {
	return kit.Placeholder("This trace has no shared prefixes",
		"Nothing in it says that two prompts begin alike, so there are no prefix cache hits to chart. "+
			"A trace with hash ids has them, and so has the agents sample.")
}

func lacksPrefixes(s workbench.Shown) bool { return s.Trace != nil && !s.Trace.SharesPrefixes() }

func reusesPrefixes(s workbench.Shown) bool {
	return s.Run != nil && s.Run.HasCauses() && s.Trace != nil && s.Trace.SharesPrefixes()
}
