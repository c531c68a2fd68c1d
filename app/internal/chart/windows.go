package chart

import (
	"fmt"
	"math"
	"sort"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Windows shows each SLO window as met or missed, by how much of its limit the tightest SLO used.
func (r *Run) Windows(v View) *Chart {
	const title = "SLO windows"
	f := r.run.Summary.Windows
	switch {
	case len(r.run.Summary.SLOs) == 0:
		return Blank(title, "Set an SLO to see in which hours it is met.")
	case f == nil:
		return Blank(title, "The SLOs were judged over the whole run. Set slo_window to hold each window to them.")
	}
	v = r.complete(v)
	c := &Chart{
		Title: fmt.Sprintf("%s of %s: %s of %s missed", title, figure.Span(time.Duration(f.Length)),
			figure.Count(f.Missed), figure.Count(f.Count)),
		X: v.Axis(),
		Y: Axis{Label: "tightest SLO, over its limit", Suffix: "×"},
	}
	// A miss can be hundreds of times its limit, and would flatten the rest.
	const ceiling = 3
	met, missed := Area{Name: "met", Color: Met}, Area{Color: Missed}
	crosses := Points{Name: "missed", Color: Missed, Shape: Cross}
	tallest := 1.0
	for i := range f.List {
		w := &f.List[i]
		usage := min(w.Tightest.Usage(), ceiling)
		tallest = max(tallest, usage)
		block := Block{time.Duration(w.Start).Seconds(), time.Duration(w.End).Seconds(), 0, usage}
		if w.Met {
			met.Blocks = append(met.Blocks, block)
			continue
		}
		missed.Blocks = append(missed.Blocks, block)
		middle := (max(block.From, c.X.Min) + min(block.To, c.X.Max)) / 2
		if middle >= block.From && middle <= block.To {
			crosses.Points = append(crosses.Points, XY{middle, usage * 1.06})
		}
	}
	if c.Y.Max = tallest * 1.14; tallest == ceiling {
		c.Y.Label += fmt.Sprintf(", cut at %d×", ceiling)
	}
	c.Layers = []Layer{met, missed, crosses, Rule{Name: "limit", Color: Ink, At: 1}}
	c.Describe = func(x, _ float64) Reading { return describeWindow(f, x) }
	return c
}

func describeWindow(f *result.WindowFigures, seconds float64) Reading {
	t := result.Latency(moment(seconds))
	i := sort.Search(len(f.List), func(i int) bool { return f.List[i].End > t })
	if i == len(f.List) || f.List[i].Start > t {
		return Reading{Title: "No request arrived around " + figure.Moment(moment(seconds))}
	}
	w := &f.List[i]
	color, verdict := Met, "met"
	if !w.Met {
		color, verdict = Missed, "missed"
	}
	observed := w.Tightest.Observed()
	if usage := w.Tightest.Usage(); !math.IsInf(usage, 0) {
		observed += ", " + figure.Percent(usage) + " of the limit"
	}
	reading := Reading{
		Title: figure.Between(time.Duration(w.Start), time.Duration(w.End)) + ": " + verdict,
		Rows:  []Row{{color, w.Tightest.SLO.String(), observed}, {Auto, "requests", figure.Count(w.Requests)}},
	}
	for _, slo := range f.WholeRunOnly {
		reading.Rows = append(reading.Rows, Row{Auto, slo.String(), "not judged by window"})
	}
	return reading
}
