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

// cacheSizes is a view of the hit rate by cache size. That is worked out in the background, and only while it shows,
// since it cannot be cancelled and would take a core from every replay.
type cacheSizes struct {
	b       *bench.Bench
	content fyne.CanvasObject
	view    *kit.ChartView
	slot    *job.Slot
}

const cacheSizesTitle = "Hit rate by cache size"

func newCacheSizes(b *bench.Bench) fyne.CanvasObject { return followCacheSizes(b).content }

func followCacheSizes(b *bench.Bench) *cacheSizes {
	c := &cacheSizes{b: b, view: kit.NewChartView(b.Time), slot: job.NewSlot(fyne.Do)}
	c.content = b.Watch(workbench.RunChanged, c.view, c.workOut)
	b.On(workbench.RunChanged, c.clear)
	b.OnClose(c.slot.Drop)
	c.clear()
	return c
}

func (c *cacheSizes) clear() {
	c.slot.Drop()
	c.view.Set(chart.Blank(cacheSizesTitle, "Working it out…"))
}

func (c *cacheSizes) workOut() {
	shown := c.b.Current()
	if !reusesPrefixes(shown) {
		return
	}
	job.Start(c.slot, "", func(context.Context, job.Report) (*cachecurve.Curve, error) {
		return cachecurve.Of(shown.Trace, shown.Run)
	}, func(curve *cachecurve.Curve, err error) {
		if err != nil {
			c.view.Set(chart.Blank(cacheSizesTitle, "There is no estimate: "+err.Error()+"."))
			return
		}
		sizes := chart.CacheCurve(curve)
		c.view.SetSource(func(v chart.View) *chart.Chart { return shown.Charts.OfWhole(sizes, v) })
	})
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
