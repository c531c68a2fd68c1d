package chart

import (
	"sort"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// Arrivals shows a trace's requests a second, on a clock that starts at zero.
func Arrivals(tr *trace.Trace, zero time.Duration, v View) *Chart {
	const title = "Arrivals"
	from := func(at time.Duration) int {
		return sort.Search(len(tr.Requests), func(i int) bool { return tr.Requests[i].Arrival-zero >= at })
	}
	if v.To <= v.From && len(tr.Requests) > 0 {
		v.From, v.To = 0, tr.Requests[len(tr.Requests)-1].Arrival-zero
	}
	if v.To == 0 {
		return Blank(title, "Every request arrives at once.")
	}
	c := &Chart{Title: title, X: v.Axis(), Y: Axis{Label: "requests/s"}}
	shown := trace.Trace{Requests: tr.Requests[from(v.From):from(v.To+1)]}
	if len(shown.Requests) == 0 {
		return c
	}
	each, loads := shown.LoadOverTime(150)
	c.Y.Label += ", in bars of " + figure.Span(each)
	start := shown.Requests[0].Arrival - zero
	area := Area{Color: Series(0)}
	for i, l := range loads {
		if at := start + time.Duration(i)*each; l.Requests > 0 {
			area.Blocks = append(area.Blocks, Block{From: at.Seconds(), To: (at + each).Seconds(), High: float64(l.Requests) / each.Seconds()})
		}
	}
	c.Layers = []Layer{area}
	c.Describe = func(x, _ float64) Reading {
		var l trace.Load
		if i := (x - start.Seconds()) / each.Seconds(); i >= 0 && int(i) < len(loads) {
			l = loads[int(i)]
		}
		rate := func(n int64) string { return figure.Number(float64(n) / each.Seconds()) }
		return Reading{Title: c.X.Format(x) + ", over " + figure.Span(each), Rows: []Row{
			{Color: area.Color, Name: "requests/s", Value: rate(int64(l.Requests))},
			{Name: "prompt tokens/s", Value: rate(l.InputTokens)}, {Name: "output tokens/s", Value: rate(l.OutputTokens)},
		}}
	}
	return c
}

// Lengths shows what share of a trace's prompts and outputs are no longer than each length.
func Lengths(s *trace.Stats) *Chart {
	return &Chart{
		Title: "Lengths", X: Axis{Label: "tokens", Unit: Count, Log: true}, Y: shareOfRequests(),
		Layers: []Layer{cumulative("prompt", Prefill, &s.Input), cumulative("output", Decode, &s.Output)},
	}
}

// RecordedLatencies is Lengths for the latencies that a log holds.
func RecordedLatencies(s *trace.Stats) *Chart {
	c := &Chart{Title: "Recorded latencies", X: Axis{Label: "latency", Unit: Millis, Log: true}, Y: shareOfRequests()}
	if s.TTFT.Count > 0 {
		c.Layers = append(c.Layers, cumulative("TTFT", Series(0), &s.TTFT))
	}
	if s.E2E.Count > 0 {
		c.Layers = append(c.Layers, cumulative("E2E", Series(1), &s.E2E))
	}
	if len(c.Layers) == 0 {
		return Blank(c.Title, "This trace has none.")
	}
	return c
}

func shareOfRequests() Axis { return Axis{Label: "cumulative", Unit: Share, Max: 1} }

func cumulative(name string, color Color, d *trace.Distribution) Line {
	line := Line{Name: name, Color: color}
	for step := 0; step <= 1000; step++ {
		if x := d.Percentile(float64(step) / 10); x > 0 { // zero has no place on a log axis
			line.Points = append(line.Points, XY{x, float64(step) / 1000})
		}
	}
	return line
}
