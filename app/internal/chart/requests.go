package chart

import (
	"fmt"
	"math/bits"
	"slices"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// groups names the classes as charts show them, and gives each request's.
func (r *Run) groups() (names []string, of func(*result.Request) int) {
	if r.pooled() {
		return []string{"all classes"}, func(*result.Request) int { return 0 }
	}
	return r.run.Classes, func(q *result.Request) int { return int(q.Class) }
}

// TTFTByLength scatters every request's TTFT against its prompt length, with
// the never served marked.
func (r *Run) TTFTByLength(View) *Chart { return r.scatter() }

func (r *Run) ttftByLength() *Chart {
	c := &Chart{Title: "TTFT against prompt length", X: Axis{Label: "prompt tokens", Unit: Count, Log: true}, Y: Axis{Unit: Millis, Log: true}}
	if len(r.run.Requests) == 0 {
		c.Empty = noRequests
	}
	names, groupOf := r.groups()
	layers, ids := make([]Points, len(names)+1), make([][]int32, len(names)+1)
	for id := range r.run.Requests {
		q := &r.run.Requests[id]
		layer := groupOf(q)
		if q.TTFT() == result.Never {
			layer = len(names)
		}
		layers[layer].Points = append(layers[layer].Points, XY{float64(q.Input), q.TTFT().Ms()})
		ids[layer] = append(ids[layer], int32(id))
	}
	for i, layer := range layers {
		switch {
		case len(layer.Points) == 0:
		case i == len(names):
			layer.Name, layer.Color, layer.Shape, layer.Radius = "never served", Missed, Cross, 3
		case len(r.run.Requests) > 400:
			layer.Name, layer.Radius = names[i], 1.3
		default:
			layer.Name = names[i]
		}
		layer.About = func(index int) Reading { return r.aboutRequest(int(ids[i][index])) }
		c.Layers = append(c.Layers, layer)
	}
	c.Request = func(h Hit) (int, bool) {
		if h.Layer < 0 {
			return 0, false
		}
		return int(ids[h.Layer][h.Index]), true
	}
	return c
}

func (r *Run) aboutRequest(id int) Reading {
	q := &r.run.Requests[id]
	return Reading{Title: fmt.Sprintf("Request %d", id), Rows: []Row{
		{Series(int(q.Class)), r.run.Classes[q.Class], q.Outcome.String()},
		{Auto, "prompt tokens", figure.Compact(float64(q.Input))},
		{Auto, "TTFT", q.TTFT().String()},
	}}
}

// shares turns each series' values into shares of its own sum, and drops the series without any.
func shares(series []BarSeries) []BarSeries {
	return slices.DeleteFunc(series, func(s BarSeries) bool {
		sum := 0.0
		for _, v := range s.Values {
			sum += v
		}
		for i := range s.Values {
			s.Values[i] /= sum
		}
		return sum == 0
	})
}

// Chunks shows how many steps the prompts of each class needed.
func (r *Run) Chunks(View) *Chart {
	c := &Chart{Title: "Chunks per prompt", X: Axis{Label: "steps that worked on the prompt, up to"}, Y: Axis{Label: "share of each class", Unit: Share}}
	if !r.run.HasCauses() {
		return Blank(c.Title, noSteps)
	}
	names, groupOf := r.groups()
	series := make([]BarSeries, len(names))
	for i := range series {
		series[i] = BarSeries{Name: names[i], Color: Series(i), Values: make([]float64, 33)}
	}
	buckets := 4
	for i := range r.run.Requests {
		if q := &r.run.Requests[i]; q.Chunks > 0 {
			bucket := bits.Len32(uint32(q.Chunks - 1))
			series[groupOf(q)].Values[bucket]++
			buckets = max(buckets, bucket+1)
		}
	}
	for i := range series {
		series[i].Values = series[i].Values[:buckets]
	}
	for bucket := range buckets {
		c.X.Names = append(c.X.Names, figure.Compact(float64(int(1)<<bucket)))
	}
	c.Layers = []Layer{Bars{Series: shares(series)}}
	return c
}

// byClass stacks, for each class that has any, the shares of some kinds of thing.
func (r *Run) byClass(c *Chart, kinds []BarSeries, count func(q *result.Request, amounts []float64)) *Chart {
	names, groupOf := r.groups()
	classes := make([]BarSeries, len(names))
	for i := range classes {
		classes[i] = BarSeries{Name: names[i], Values: make([]float64, len(kinds))}
	}
	for i := range r.run.Requests {
		q := &r.run.Requests[i]
		count(q, classes[groupOf(q)].Values)
	}
	for _, class := range slices.Backward(shares(classes)) {
		c.Y.Names = append(c.Y.Names, class.Name)
		for k := range kinds {
			kinds[k].Values = append(kinds[k].Values, class.Values[k])
		}
	}
	if len(c.Y.Names) == 0 {
		c.Empty = noRequests
	}
	kinds = slices.DeleteFunc(kinds, func(s BarSeries) bool { return !slices.ContainsFunc(s.Values, func(v float64) bool { return v > 0 }) })
	c.X.Unit, c.X.Max, c.Layers = Share, 1, []Layer{Bars{Series: kinds, Stacked: true, Horizontal: true}}
	return c
}

// hasTargets reports whether any SLO sets a latency that a single request can meet or miss.
func (r *Run) hasTargets() bool {
	return slices.ContainsFunc(r.run.Targets(), func(t result.Target) bool {
		return min(t.TTFT, t.TPOT) != result.Never
	})
}

// Outcomes shows how the requests of each class ended.
func (r *Run) Outcomes(View) *Chart {
	const late = 1
	kinds := []BarSeries{
		{Name: "completed", Color: Series(0)}, {Name: "completed late", Color: Missed},
		{Name: "rejected", Color: Series(2)}, {Name: "timed out", Color: Series(4)},
		{Name: "cancelled", Color: Series(5)}, {Name: "failed", Color: Series(6)}, {Name: "unfinished", Color: Muted},
	}
	if r.hasTargets() {
		kinds[0] = BarSeries{Name: "within SLO", Color: Met}
	}
	kindOf := [...]int{engine.Completed: 0, engine.Rejected: 2, engine.TimedOut: 3, engine.Cancelled: 4, engine.Failed: 5, engine.Unfinished: 6}
	targets := r.run.Targets()
	return r.byClass(&Chart{Title: "Outcomes by class", X: Axis{Label: "share of requests offered"}}, kinds, func(q *result.Request, counts []float64) {
		if q.Outcome == engine.Completed && !targets[q.Class].Met(q) {
			counts[late]++
		} else {
			counts[kindOf[int(q.Outcome)%len(kindOf)]]++
		}
	})
}

// CauseColor is the colour that a cause of waiting has on every chart.
func CauseColor(c engine.Cause) Color {
	colors := [...]Color{
		engine.CausePrefill: Prefill, engine.CauseBudget: Series(0), engine.CauseSlot: Series(1), engine.CauseKV: KV,
		engine.CausePolicy: Series(4), engine.CausePreempted: Preempted, engine.CauseStep: Series(5),
		engine.CauseTransfer: Series(7), engine.CauseOverhead: Series(8),
	}
	return colors[int(c)%len(colors)]
}

// Causes shows what each class's time before a first token was spent on.
func (r *Run) Causes(View) *Chart {
	c := &Chart{Title: "TTFT by cause", X: Axis{Label: "share of all time before a first token"}}
	if !r.run.HasCauses() {
		return Blank(c.Title, noSteps)
	}
	var kinds []BarSeries
	for cause := range engine.NumCauses {
		kinds = append(kinds, BarSeries{Name: cause.String(), Color: CauseColor(cause)})
	}
	return r.byClass(c, kinds, func(q *result.Request, amounts []float64) {
		for cause, part := range q.Parts {
			amounts[cause] += float64(part)
		}
	})
}
