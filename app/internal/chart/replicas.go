package chart

import (
	"slices"
	"sort"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Replicas shows the replicas that served over time, under those that were paid for while they started or drained.
func (r *Run) Replicas(v View) *Chart {
	const title = "Replicas"
	f := r.run.Summary.Fleet
	if f == nil || len(f.Sizes) == 0 {
		return Blank(title, "The fleet kept its size. Set autoscale or replica_schedule to have it follow the traffic.")
	}
	c := &Chart{Title: title, X: r.complete(v).Axis(), Y: Axis{Unit: Count}}
	if hours := r.run.Summary.GPUHours; hours != nil {
		c.Y.Label = figure.Number(*hours) + " GPU hours in all"
	}
	if f.Thinned {
		c.Y.Label += "; brief changes are left out"
	}
	if r.run.Setup.Prefill != nil {
		c.Title = "Decode replicas"
	}
	serving := Area{Name: "serving", Color: Series(0), Joined: true, Stacked: true}
	starting := Area{Name: "starting", Color: Series(1), Joined: true, Stacked: true}
	draining := Area{Name: "draining", Color: Muted, Joined: true, Stacked: true}
	for i, size := range f.Sizes {
		until := r.run.Summary.End
		if i+1 < len(f.Sizes) {
			until = f.Sizes[i+1].At
		}
		block := Block{From: time.Duration(size.At).Seconds(), To: time.Duration(until).Seconds()}
		pile := func(area *Area, replicas int) {
			if replicas > 0 {
				block.Low, block.High = block.High, block.High+float64(replicas)
				area.Blocks = append(area.Blocks, block)
			}
		}
		pile(&serving, size.Serving)
		pile(&starting, size.Starting)
		pile(&draining, size.Draining)
	}
	c.Layers = []Layer{draining, starting, serving}
	if most := float64(r.run.Setup.Used.MaxReplicas); most > 0 {
		c.Layers = append(c.Layers, Rule{
			Name: "max replicas " + figure.Compact(most), Color: Ink, At: most, Optional: true,
		})
	}
	c.Layers = slices.Concat(c.Layers, r.fleetEvents(View{}))
	c.Describe = func(x, _ float64) Reading {
		after := sort.Search(len(f.Sizes), func(i int) bool { return f.Sizes[i].At > result.Latency(moment(x)) })
		size := f.Sizes[max(after-1, 0)]
		return Reading{Title: "From " + figure.Moment(time.Duration(size.At)), Rows: []Row{
			{serving.Color, serving.Name, figure.Count(size.Serving)},
			{starting.Color, starting.Name, figure.Count(size.Starting)},
			{draining.Color, draining.Name, figure.Count(size.Draining)},
		}}
	}
	return c
}
