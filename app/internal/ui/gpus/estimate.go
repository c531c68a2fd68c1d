package gpus

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// estimateView sets the model's estimate beside a run that the GPU engine measured. It hides for any other run.
type estimateView struct {
	content *fyne.Container
	points  []point
	note    *kit.Text
}

// point is one percentile of one latency.
type point struct {
	metric scenario.Metric
	pick   func(*result.Tail) result.Latency
	stat   *kit.Stat
}

func newEstimateView() *estimateView {
	v := &estimateView{note: kit.Note("")}
	var tiles []*kit.Stat
	add := func(metric scenario.Metric, name string, pick func(*result.Tail) result.Latency) {
		stat := kit.NewStat(strings.ToUpper(string(metric)) + " " + name + ", measured")
		v.points = append(v.points, point{metric, pick, stat})
		tiles = append(tiles, stat)
	}
	for _, metric := range []scenario.Metric{scenario.TTFT, scenario.TPOT} {
		add(metric, "p50", func(t *result.Tail) result.Latency { return t.P50 })
		add(metric, "p99", func(t *result.Tail) result.Latency { return t.P99 })
	}
	v.content = kit.Column(kit.Gap, kit.Tiles(tiles...), v.note)
	v.content.Hide()
	return v
}

func (v *estimateView) show(run *result.Run) {
	if run == nil || run.Summary.GPUEngine == nil {
		kit.SetVisible(v.content, false)
		return
	}
	g := run.Summary.GPUEngine
	for _, p := range v.points {
		beside := "cut short, so no estimate"
		if g.Estimate != nil {
			beside = fmt.Sprintf("%s %s", g.EstimateTiming, p.pick(g.Estimate.Tail(p.metric)))
		}
		p.stat.Set(p.pick(run.Summary.Tail(p.metric)).String(), beside, kit.Muted)
	}
	v.note.SetText("The GPU's time was measured with Tailroom's kernels. A real engine's host work is modelled, and is " +
		figure.Percent(g.HostShare) + " of the steps' time.")
	kit.SetVisible(v.content, true)
}
