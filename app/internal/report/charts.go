package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Figure is a chart with the name by which a command line asks for it.
type Figure struct {
	Name   string
	Source chart.Source
}

// still is a Figure that is built once, when it is first drawn.
func still(name string, build func() *chart.Chart) Figure {
	once := sync.OnceValue(build)
	return Figure{name, func(chart.View) *chart.Chart { return once() }}
}

// FindFigure picks a figure by name. The error lists them all.
func FindFigure(figures []Figure, name string) (Figure, error) {
	var names []string
	for _, f := range figures {
		if f.Name == name {
			return f, nil
		}
		names = append(names, f.Name)
	}
	return Figure{}, fmt.Errorf("there is no chart %q; the charts are %s", name, strings.Join(names, ", "))
}

// Figures lists every chart of the comparison.
func (c *Comparison) Figures() []Figure {
	figures := c.tails(c.groups(), c.latencyMetrics()...)
	return slices.Concat(figures, c.Timelines(), c.Scatters())
}

// Tails overlays the runs' TTFT and ITL: for everyone, and for the first few classes.
func (c *Comparison) Tails() []Figure {
	return c.tails(c.firstGroups(), scenario.TTFT, scenario.ITL)
}

// TailsOf overlays the runs' latencies for a class, or for everyone if it is empty.
func (c *Comparison) TailsOf(class string) []Figure {
	return c.tails([]string{class}, c.latencyMetrics()...)
}

func (c *Comparison) tails(classes []string, metrics ...scenario.Metric) (figures []Figure) {
	named := make([]chart.Named, len(c.Runs))
	for i, r := range c.Runs {
		named[i] = chart.Named{Name: r.Title, Run: r.Result}
	}
	for _, class := range classes {
		for _, metric := range metrics {
			name, who := string(metric), "all requests"
			if class != everyone {
				name, who = class+":"+name, "class "+text.Shorten(text.Line(class), 32)
			}
			figures = append(figures, still(name, func() *chart.Chart {
				tails := chart.Tails(metric, class, named...)
				tails.Y.Label = who
				return tails
			}))
		}
	}
	return figures
}

// Scatters lists ScattersOf for each Shift.
func (c *Comparison) Scatters() (figures []Figure) {
	for _, s := range c.Shifts {
		figures = append(figures, c.ScattersOf(s)...)
	}
	return figures
}

// ScattersOf shows every request's change in TTFT, and in E2E, against its prompt length.
func (c *Comparison) ScattersOf(s Shift) (figures []Figure) {
	for _, metric := range []scenario.Metric{scenario.TTFT, scenario.E2E} {
		name := string(metric) + "-change"
		if len(c.Runs) > FewestRuns {
			name += fmt.Sprintf("-%d", s.Run+1)
		}
		figures = append(figures, still(name, func() *chart.Chart { return c.scatter(s.Run, metric) }))
	}
	return figures
}

func (c *Comparison) scatter(run int, metric scenario.Metric) *chart.Chart {
	base, twin := c.Runs[0].Result, c.twins(run)
	out := &chart.Chart{
		Title: describe.Latency(metric) + " of each request in " + quoted(c.Runs[run].Title),
		X:     chart.Axis{Label: "prompt tokens", Unit: chart.Count, Log: true},
		Y:     chart.Axis{Label: "over the baseline's", Suffix: "×", Log: true},
	}
	// By direction, plus one.
	layers := [3]chart.Points{
		{Name: "won", Color: chart.Series(0)}, {Name: "same", Color: chart.Muted},
		{Name: "lost", Color: chart.Series(2), Shape: chart.Cross},
	}
	var ids [3][]int32
	for id := range base.Requests {
		was, is := base.Requests[id].Latency(metric), twin(id).Latency(metric)
		// A request that the baseline never served has no ratio; the tables count it.
		if !was.Known() || was == 0 || is <= 0 {
			continue
		}
		way := direction(was, is) + 1
		layers[way].Points = append(layers[way].Points, chart.XY{X: float64(base.Requests[id].Input), Y: is.Ms() / was.Ms()})
		ids[way] = append(ids[way], int32(id))
	}
	for _, way := range []int{1, 0, 2} {
		layers[way].Radius = 2
		layers[way].About = func(i int) chart.Reading {
			id := ids[way][i]
			return chart.Reading{Title: fmt.Sprintf("Request %d", id), Rows: []chart.Row{
				{Name: "prompt tokens", Value: figure.Count(base.Requests[id].Input)},
				{Color: chart.Series(0), Name: c.Runs[0].Title, Value: base.Requests[id].Latency(metric).String()},
				{Color: chart.Series(run), Name: c.Runs[run].Title, Value: twin(int(id)).Latency(metric).String()},
			}}
		}
		if len(ids[way]) > 0 {
			out.Layers = append(out.Layers, layers[way])
		}
	}
	if len(out.Layers) == 0 {
		out.Empty = "The baseline served no request."
	}
	out.Layers = append(out.Layers, chart.Rule{At: 1, Color: chart.Ink})
	return out
}

// FiguresOf lists every chart of one run.
func FiguresOf(run *result.Run) []Figure {
	r := chart.Of(run)
	var figures []Figure
	for _, metric := range describe.Latencies(run) {
		figures = append(figures, still(string(metric), func() *chart.Chart { return r.Tail(metric, nil) }))
	}
	return append(figures,
		Figure{"allocation", r.Allocation}, Figure{"headroom", r.Headroom}, Figure{"waiting", r.Waiting}, Figure{"queue", r.Queue},
		Figure{"step-time", r.StepTime}, Figure{"decoding", r.Decoding}, Figure{"goodput", r.Goodput}, Figure{"speed", r.Speed},
		Figure{"hit-rate", r.HitsByTier}, Figure{"recompute", r.Recompute}, Figure{"hand-offs", r.HandOffs}, Figure{"causes", r.Causes},
		Figure{"chunks", r.Chunks}, Figure{"outcomes", r.Outcomes}, Figure{"ttft-by-length", r.TTFTByLength},
		Figure{"windows", r.Windows}, Figure{"replicas", r.Replicas})
}

// gaps returns so many values that a line leaves out.
func gaps(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }
