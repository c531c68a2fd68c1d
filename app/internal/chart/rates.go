package chart

import (
	"math"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// period holds what requests did during one stretch of a view.
type period struct {
	offered, completed, good float64
	admitted, cached         float64 // prompt tokens
	recomputed               float64
	output                   float64 // tokens after each request's first, spread evenly over its stream
	streaming                float64 // seconds, summed over the streams
}

// coarse cuts a view into few enough periods for rates to mean something.
func (r *Run) coarse(v View) (View, []period) {
	const most, shortest = 120, 250 * time.Millisecond
	v = r.complete(v)
	v.Bins = int(min(most, max(1, (v.To-v.From)/shortest), time.Duration(max(8, len(r.run.Requests)/8))))
	return v, r.periods.get(v, func() []period { return periodsOf(r.run, v) })
}

func periodsOf(run *result.Run, v View) []period {
	periods, targets := make([]period, v.Bins), run.Targets()
	var outside period
	at := func(t time.Duration) *period {
		if t < v.From || t > v.To {
			return &outside
		}
		return &periods[v.binAt(t)]
	}
	for i := range run.Requests {
		q := &run.Requests[i]
		if q.Arrival > v.To || q.End < v.From || (v.Replica > 0 && int(q.Replica) != v.Replica-1) {
			continue
		}
		at(q.Arrival).offered++
		if q.Scheduled != engine.None {
			p := at(q.Scheduled)
			p.admitted, p.cached = p.admitted+float64(q.Input), p.cached+float64(q.Cached)
		}
		p := at(q.End)
		p.recomputed += float64(q.Recomputed)
		if q.Outcome == engine.Completed {
			p.completed++
		}
		if targets[q.Class].Met(q) {
			p.good++
		}
		if q.Generated > 1 && q.LastToken > q.FirstToken {
			spreadStream(periods, v, q)
		}
	}
	return periods
}

func spreadStream(periods []period, v View, q *result.Request) {
	perSecond := float64(q.Generated-1) / (q.LastToken - q.FirstToken).Seconds()
	for bin, last := v.binAt(q.FirstToken), v.binAt(q.LastToken); bin <= last; bin++ {
		if seconds := (min(q.LastToken, v.edge(bin+1)) - max(q.FirstToken, v.edge(bin))).Seconds(); seconds > 0 {
			periods[bin].output += perSecond * seconds
			periods[bin].streaming += seconds
		}
	}
}

// rate is a line that holds one value through each period.
func rate(v View, periods []period, name string, ink Color, value func(p *period, seconds float64) float64) Line {
	line := Line{Name: name, Color: ink, Steps: true, Thin: true}
	for bin := range periods {
		line.Points = append(line.Points, XY{v.edge(bin).Seconds(), value(&periods[bin], (v.edge(bin+1) - v.edge(bin)).Seconds())})
	}
	line.Points = append(line.Points, XY{v.To.Seconds(), line.Points[v.Bins-1].Y})
	return line
}

// Goodput shows requests offered, completed, and completed within their SLOs.
func (r *Run) Goodput(v View) *Chart {
	v, periods := r.coarse(v)
	c := &Chart{Title: "Goodput", X: v.Axis(), Y: Axis{Label: "requests a second"}, Layers: []Layer{
		rate(v, periods, "offered", Muted, func(p *period, s float64) float64 { return p.offered / s }),
		rate(v, periods, "completed", Series(0), func(p *period, s float64) float64 { return p.completed / s }),
	}}
	if r.hasTargets() {
		good := rate(v, periods, "within SLO", Met, func(p *period, s float64) float64 { return p.good / s })
		c.Layers = append(c.Layers, good)
	}
	return c
}

// HitRate shows the share of admitted prompt tokens that were found in the prefix cache.
func (r *Run) HitRate(v View) *Chart {
	const title = "Prefix hit rate"
	switch hits := r.run.Summary.PrefixHitRate; {
	case !r.run.HasCauses():
		return Blank(title, noSteps)
	case r.run.Setup.Used.EnablePrefixCaching == engine.Off:
		return Blank(title, "Prefix caching is off.")
	case hits == nil || *hits == 0:
		return Blank(title, "No prompt began with cached tokens. Only traces with hash ids can share prefixes.")
	}
	v, periods := r.coarse(v)
	return &Chart{Title: title, X: v.Axis(), Y: Axis{Label: "of prompt tokens admitted", Unit: Share, Max: 1.04}, Layers: []Layer{
		rate(v, periods, "cached", KV, func(p *period, _ float64) float64 { return p.cached / p.admitted }),
	}}
}

// Recompute shows the tokens that were computed again after preemptions.
func (r *Run) Recompute(v View) *Chart {
	const title = "Tokens wasted on recompute"
	if !r.run.HasCauses() {
		return Blank(title, noSteps)
	}
	wasted := r.run.Summary.RecomputedTokens
	if wasted == nil || *wasted == 0 {
		return Blank(title, "No token was computed twice.")
	}
	v, periods := r.coarse(v)
	tokens := make([]float64, len(periods))
	for i := range periods {
		tokens[i] = periods[i].recomputed
	}
	return &Chart{
		Title: title, X: v.Axis(), Y: Axis{Label: figure.Compact(float64(*wasted)) + " in all", Unit: Count},
		Layers: []Layer{Area{Name: "at the request's end", Color: Preempted, Blocks: v.blocks(nil, tokens)}},
	}
}

// Speed sets the tokens a second of the whole deployment against those that
// one user saw, for each period of the view.
func (r *Run) Speed(v View) *Chart {
	v, periods := r.coarse(v)
	c := &Chart{
		Title: "Total against per-user speed",
		X:     Axis{Label: "total tokens a second"}, Y: Axis{Label: "tokens a second, per user"},
	}
	dots, bins := Points{Color: Series(0), Radius: 3}, []int{}
	for bin, p := range periods {
		if p.streaming > 0 {
			dots.Points = append(dots.Points, XY{p.output / (v.edge(bin+1) - v.edge(bin)).Seconds(), p.output / p.streaming})
			bins = append(bins, bin)
		}
	}
	if len(bins) == 0 {
		c.Empty = "No request streamed more than one token here."
	}
	dots.About = func(i int) Reading {
		p := dots.Points[i]
		return Reading{Title: figure.Between(v.edge(bins[i]), v.edge(bins[i]+1)), Rows: []Row{
			{Auto, "total", figure.Compact(p.X) + " tokens/s"},
			{Auto, "per user", figure.Compact(p.Y) + " tokens/s"},
			{Auto, "streams", figure.Compact(math.Round(p.X / p.Y))},
		}}
	}
	c.Layers = []Layer{dots}
	return c
}

// HandOffs shows the longest queueing and copying of KV between a split fleet's pools.
func (r *Run) HandOffs(v View) *Chart {
	const title = "KV hand-offs"
	if len(r.run.Transfers) == 0 {
		return Blank(title, "Prefill and decode share their replicas, so no KV was handed off.")
	}
	v = r.complete(v)
	queued, whole := make([]float64, v.Bins), make([]float64, v.Bins)
	for _, t := range r.run.Transfers {
		if own := v.Replica == 0 || int(t.From) == v.Replica-1 || int(t.To) == v.Replica-1; own && t.Queued >= v.From && t.Queued < v.To {
			bin := v.binAt(t.Queued)
			queued[bin], whole[bin] = max(queued[bin], millis(t.Start-t.Queued)), max(whole[bin], millis(t.End-t.Queued))
		}
	}
	return &Chart{Title: title, X: v.Axis(), Y: Axis{Label: "longest of nearby hand-offs", Unit: Millis}, Layers: []Layer{
		Area{Name: "queued and copied", Color: Series(5), Blocks: v.blocks(nil, whole)},
		Area{Name: "queued", Color: Series(0), Blocks: v.blocks(nil, queued)},
	}}
}
