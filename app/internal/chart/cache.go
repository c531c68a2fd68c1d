package chart

import (
	"tailroom/app/internal/cachecurve"
	"tailroom/engine"
)

// CacheCurve shows the hit rate that each amount of host memory is estimated to give.
func CacheCurve(curve *cachecurve.Curve) *Chart {
	const title = "Hit rate by cache size (estimate)"
	if curve.Best() == 0 {
		return Blank(title, "No prompt shares its start with an earlier one on its replica.")
	}
	line, bound := Line{Name: "estimate", Color: Series(0)}, Line{Name: "at most", Color: Series(0), Dashed: true}
	for _, p := range curve.Points {
		if curve.Overstates(p.GiB) {
			bound.Points = append(bound.Points, XY{p.GiB, p.HitRate})
		} else {
			line.Points = append(line.Points, XY{p.GiB, p.HitRate})
		}
	}
	c := &Chart{
		Title: title,
		X:     Axis{Label: "host memory (--kv-offloading-size), GiB", Log: true},
		Y:     Axis{Label: "of prompt tokens admitted", Unit: Share, Max: 1.04},
		Layers: []Layer{
			Rule{Name: "GPU pool", At: curve.PoolGiB, Vertical: true},
			line,
		},
	}
	if len(bound.Points) > 0 {
		bound.Points = append(bound.Points, line.Points[:min(1, len(line.Points))]...)
		c.Layers = append(c.Layers, bound)
	}
	if curve.HostGiB > 0 {
		c.Layers = append(c.Layers,
			Rule{Name: "host KV now", Color: Ink, At: curve.HostGiB, Vertical: true},
			Points{Name: "this run", Color: Ink, Points: []XY{{curve.HostGiB, curve.HitRate}}})
	}
	return c
}

// HitsByTier is HitRate split into what was on the GPU and what was loaded. Without host memory it is HitRate.
func (r *Run) HitsByTier(v View) *Chart {
	hits := r.run.Summary.HostHitRate
	if hits == nil || *hits == 0 {
		return r.HitRate(v)
	}
	v, periods := r.coarse(v)
	onGPU, fromHost, stack := make([]float64, v.Bins), make([]float64, v.Bins), make([]float64, v.Bins)
	for i := range r.run.Requests {
		q := &r.run.Requests[i]
		isShown := v.Replica == 0 || int(q.Replica) == v.Replica-1
		if !isShown || q.Scheduled == engine.None || q.Scheduled < v.From || q.Scheduled > v.To {
			continue
		}
		if bin := v.binAt(q.Scheduled); periods[bin].admitted > 0 {
			onGPU[bin] += float64(q.Cached-q.HostCached) / periods[bin].admitted
			fromHost[bin] += float64(q.HostCached) / periods[bin].admitted
		}
	}
	return &Chart{
		Title: "Prefix hit rate", X: v.Axis(), Y: Axis{Label: "of prompt tokens admitted", Unit: Share, Max: 1.04},
		Layers: []Layer{
			Area{Name: "on the GPU", Color: Series(0), Blocks: v.blocks(stack, onGPU), Joined: true, Stacked: true},
			Area{
				Name: "from the host", Color: Series(5), Blocks: v.blocks(stack, fromHost), Joined: true, Stacked: true,
			},
		},
	}
}
