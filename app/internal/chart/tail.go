package chart

import (
	"math"
	"slices"
	"strings"
	"sync"

	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Curve is one distribution on a tail chart.
type Curve struct {
	Name         string
	Color        Color
	Dashed       bool
	Distribution *result.Distribution

	hiddenWith []string // the keys that stand for it, when it has none of its own
}

// Tail draws latency against percentile, in nines, with a band for those who
// were never served. Its first layers are the curves, in order.
func Tail(metric scenario.Metric, curves ...Curve) *Chart {
	c := &Chart{Title: strings.ToUpper(string(metric)) + " tail", Y: Axis{Unit: Millis, Log: true}}
	curves = slices.Clone(curves)
	var most int64
	for _, curve := range curves {
		most = max(most, curve.Distribution.Count())
	}
	if metric == scenario.SessionTime {
		c.Title = "Session time tail"
	}
	if most == 0 {
		c.Empty = noRequests
		if metric == scenario.SessionTime {
			c.Empty = "This traffic has no sessions."
		}
		if metric == scenario.ITL || metric == scenario.TPOT {
			c.Empty = "No gap between two tokens was recorded."
		}
		return c
	}
	c.X = Axis{Unit: Nines, Max: max(ninesReach(most), 2) + 0.1}
	for i, curve := range curves {
		if curve.Color == Auto {
			curves[i].Color = Series(i)
		}
		c.Layers = append(c.Layers, Line{
			Name: curve.Name, Color: curves[i].Color, Dashed: curve.Dashed, Points: tailPoints(curve.Distribution),
			Unkeyed: curve.hiddenWith != nil, HiddenWith: curve.hiddenWith,
		})
	}
	c.Describe = func(x, _ float64) Reading { return describeTail(curves, x) }
	return c
}

// ninesReach is where the curve of so many samples ends: a little past the
// percentile from which the largest of them is the answer.
func ninesReach(samples int64) float64 { return math.Log10(float64(samples)) + 0.15 }

func tailPoints(d *result.Distribution) []XY {
	const samples = 96
	if d.Count() == 0 {
		return nil
	}
	points := make([]XY, 0, samples+1)
	for i := range samples + 1 {
		x := ninesReach(d.Count()) * float64(i) / samples
		// The fastest few would stretch the axis downward and say nothing of the tail.
		points = append(points, XY{x, d.At(max(percentileOf(x), 5)).Ms()})
	}
	return points
}

// snapPercentile rounds a place on the axis to the percentile that is written for it.
func snapPercentile(nines float64) float64 {
	scale := math.Pow10(max(0, int(math.Ceil(nines-1e-9))-1))
	return math.Round(percentileOf(nines)*scale) / scale
}

func describeTail(curves []Curve, nines float64) Reading {
	p := snapPercentile(nines)
	reading := Reading{Title: "p" + figure.Trimmed(p, 8)}
	for _, curve := range curves {
		if d := curve.Distribution; d.Count() > 0 {
			value := d.At(p).String()
			if d.Thin(p) {
				value += " (few samples)"
			}
			reading.Rows = append(reading.Rows, Row{curve.Color, curve.Name, value})
		}
	}
	return reading
}

// Named is a run with the name it has in a comparison.
type Named struct {
	Name string
	Run  *result.Run
}

// Tails overlays the tails of runs for one class, or for everyone when class is
// empty. The SLOs are those of the first run.
func Tails(metric scenario.Metric, class string, runs ...Named) *Chart {
	var curves []Curve
	for i, r := range runs {
		if index := r.Run.ClassIndex(class); class == "" || index != result.Everyone {
			curves = append(curves, Curve{Name: r.Name, Color: Series(i), Distribution: r.Run.Distribution(metric, index)})
		}
	}
	c := Tail(metric, curves...)
	c.Y.Label = class
	c.markSLOs(metric, func(of string) bool { return of == class }, runs...)
	return c
}

// mostCurves bounds the classes on one chart; beyond it they are drawn as one.
const mostCurves = 12

func (r *Run) pooled() bool { return len(r.run.Classes) > mostCurves }

func (r *Run) rankLazily() {
	rank := func(metric scenario.Metric) func() []*result.Distribution {
		return sync.OnceValue(func() []*result.Distribution {
			if r.pooled() {
				return []*result.Distribution{r.run.Distribution(metric, result.Everyone)}
			}
			return rankByClass(r.run, metric)
		})
	}
	r.ttft, r.itl, r.tpot, r.e2e = rank(scenario.TTFT), rank(scenario.ITL), rank(scenario.TPOT), rank(scenario.E2E)
	r.sessions = rank(scenario.SessionTime)
}

// rankByClass ranks every class in one pass over the requests.
func rankByClass(run *result.Run, metric scenario.Metric) []*result.Distribution {
	ranked, latencies := make([]*result.Distribution, len(run.Classes)), make([][]result.Latency, len(run.Classes))
	if metric == scenario.ITL || metric == scenario.SessionTime {
		for class := range ranked {
			ranked[class] = run.Distribution(metric, class)
		}
		return ranked
	}
	for class, name := range run.Classes {
		latencies[class] = make([]result.Latency, 0, min(max(run.Summary.Classes[name].Requests.Offered, 0), int64(len(run.Requests))))
	}
	for i := range run.Requests {
		q := &run.Requests[i]
		latencies[q.Class] = append(latencies[q.Class], run.LatencyOf(q, metric))
	}
	for class := range ranked {
		ranked[class] = result.NewDistribution(latencies[class])
	}
	return ranked
}

// curves has one curve for each class that has samples.
func (r *Run) curves(metric scenario.Metric) []Curve {
	ranked := r.e2e
	switch metric {
	case scenario.TTFT:
		ranked = r.ttft
	case scenario.ITL:
		ranked = r.itl
	case scenario.TPOT:
		ranked = r.tpot
	case scenario.SessionTime:
		ranked = r.sessions
	default:
	}
	var curves []Curve
	for class, d := range ranked() {
		name := "all classes"
		if !r.pooled() {
			name = r.run.Classes[class]
		}
		if d.Count() > 0 {
			curves = append(curves, Curve{Name: name, Color: Series(class), Distribution: d})
		}
	}
	return curves
}

func (r *Run) classColor(name string) Color {
	if class := r.run.ClassIndex(name); class >= 0 {
		return Series(class)
	}
	return Muted
}

// Tail draws a curve for each class, the same dashed for a pinned run if there
// is one, any extra curves, and the SLOs.
func (r *Run) Tail(metric scenario.Metric, pinned *Run, extra ...Curve) *Chart {
	return r.TailAgainst(metric, pinned, "pinned", extra...)
}

// TailAgainst is Tail for a baseline that has another name.
func (r *Run) TailAgainst(metric scenario.Metric, pinned *Run, name string, extra ...Curve) *Chart {
	own := r.curves(metric)
	curves := slices.Clone(own)
	if pinned != nil {
		for _, curve := range pinned.curves(metric) {
			curve.Dashed, curve.hiddenWith = true, []string{curve.Name, name}
			curve.Color, curve.Name = r.classColor(curve.Name), curve.Name+", "+name
			curves = append(curves, curve)
		}
	}
	c := Tail(metric, append(curves, extra...)...)
	if pinned != nil {
		c.Layers = append(c.Layers, Line{Name: name, Color: Muted, Dashed: true})
	} else {
		c.absent = name
	}
	c.markSLOs(metric, func(string) bool { return true }, Named{Run: r.run})
	c.Request = func(h Hit) (int, bool) {
		if len(own) == 0 || metric == scenario.SessionTime {
			return 0, false
		}
		if marks, isMark := c.Layers[max(h.Layer, 0)].(sloMarks); isMark {
			class := r.run.ClassIndex(marks[h.Index].class)
			return r.requestWith(metric, class, r.run.Distribution(metric, class).At(snapPercentile(h.X)))
		}
		curve := own[max(h.Layer, 0)%len(own)]
		return r.requestWith(metric, r.run.ClassIndex(curve.Name), curve.Distribution.At(snapPercentile(h.X)))
	}
	return c
}

// requestWith finds the request of a class whose latency is nearest to a value.
func (r *Run) requestWith(metric scenario.Metric, class int, value result.Latency) (int, bool) {
	best, least := -1, result.Never
	for id := range r.run.Requests {
		q := &r.run.Requests[id]
		if l := q.Latency(metric); l != result.Absent && (class == result.Everyone || int(q.Class) == class) {
			if distance := max(l-value, value-l); best < 0 || distance < least {
				best, least = id, distance
			}
		}
	}
	return best, best >= 0
}
