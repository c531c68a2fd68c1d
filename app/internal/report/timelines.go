package report

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/replay/result"
)

// mostBins keeps overlaid lines calm enough to be told apart. Each bin holds its worst moment.
const mostBins = 200

// Span is the time that the timelines cover.
func (c *Comparison) Span() (from, to time.Duration) {
	from, to = c.Runs[0].Result.Span()
	for _, r := range c.Runs {
		start, end := r.Result.Span()
		from, to = min(from, start), max(to, end)
	}
	return max(from, 0), max(to, from+time.Millisecond)
}

// Timelines overlays the runs on one time axis.
func (c *Comparison) Timelines() []Figure {
	figures := []Figure{c.timeline("worst-ttft", "Worst TTFT", chart.Axis{Label: "by time of arrival", Unit: chart.Millis, Log: true}, worstTTFT)}
	if !slices.ContainsFunc(c.Runs, func(r Run) bool { return r.Result.HasCauses() }) {
		return figures
	}
	return append(figures,
		c.timeline("step-time", "Longest step", chart.Axis{Unit: chart.Millis},
			overSteps(math.Max, func(b *result.Bin, _ *result.Replica) float64 { return result.Latency(b.Longest).Ms() })),
		c.timeline("prefill", "Prefill tokens per iteration", chart.Axis{Label: "most in a step", Unit: chart.Count},
			overSteps(math.Max, func(b *result.Bin, _ *result.Replica) float64 { return float64(b.MaxPrefill) })),
		c.timeline("queue", "Queue", chart.Axis{Label: "most requests waiting on a replica", Unit: chart.Count},
			overSteps(math.Max, func(b *result.Bin, _ *result.Replica) float64 { return float64(b.MaxWaiting) })),
		c.timeline("headroom", "KV headroom", chart.Axis{Label: "lowest share of the pool", Unit: chart.Share, Max: 1.04},
			overSteps(math.Min, func(b *result.Bin, r *result.Replica) float64 { return float64(b.MinFree) / float64(r.Blocks) })))
}

// series gives a run's value in each bin of a view, NaN where it has none.
type series func(*result.Run, chart.View) []float64

func (c *Comparison) timeline(name, title string, y chart.Axis, values series) Figure {
	return Figure{name, func(v chart.View) *chart.Chart {
		if v.To <= v.From {
			v.From, v.To = c.Span()
		}
		v.Bins = min(cmp.Or(v.Bins, mostBins), mostBins)
		out := &chart.Chart{Title: title, X: v.Axis(), Y: y}
		width := (v.To - v.From).Seconds() / float64(v.Bins)
		for i, r := range c.Runs {
			line := chart.Line{Name: r.Title, Color: chart.Series(i)}
			for bin, value := range values(r.Result, v) {
				if !math.IsNaN(value) {
					line.Points = append(line.Points, chart.XY{X: v.From.Seconds() + (float64(bin)+0.5)*width, Y: value})
				}
			}
			if line.Dots = len(line.Points) < mostBins/8; len(line.Points) > 0 {
				out.Layers = append(out.Layers, line)
			}
		}
		if len(out.Layers) == 0 {
			out.Empty = "Nothing happened in this stretch of time."
		}
		return out
	}}
}

func worstTTFT(run *result.Run, v chart.View) []float64 {
	values := gaps(v.Bins)
	first := sort.Search(len(run.Requests), func(i int) bool { return run.Requests[i].Arrival >= v.From })
	for i := first; i < len(run.Requests) && run.Requests[i].Arrival < v.To; i++ {
		q := &run.Requests[i]
		bin := int(float64(q.Arrival-v.From) / float64(v.To-v.From) * float64(v.Bins))
		if bin = max(0, min(bin, v.Bins-1)); !(values[bin] >= q.TTFT().Ms()) {
			values[bin] = q.TTFT().Ms()
		}
	}
	return values
}

// overSteps is the series of a figure of the steps, taken from the replica that is worst by some measure.
func overSteps(worse func(a, b float64) float64, get func(*result.Bin, *result.Replica) float64) series {
	return func(run *result.Run, v chart.View) []float64 {
		values := gaps(v.Bins)
		for _, replica := range run.Replicas {
			for i, bin := range replica.Steps.Bins(v.From, v.To, v.Bins) {
				switch {
				case bin.Steps == 0:
				case math.IsNaN(values[i]):
					values[i] = get(&bin, &replica)
				default:
					values[i] = worse(values[i], get(&bin, &replica))
				}
			}
		}
		return values
	}
}
