package describe

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/replay/read"
	"tailroom/replay/trace"
)

// TrafficFact is a named line about a trace.
type TrafficFact struct{ Name, Value string }

// Reading says how a trace's files were read. Of many files it gives the first few, or one if they are of one kind.
func Reading(r *read.Report) []TrafficFact {
	most := 3
	differs := func(f read.File) bool { return f.Format != r.Files[0].Format || f.Container != r.Files[0].Container }
	if len(r.Files) > most && !slices.ContainsFunc(r.Files, differs) {
		most = 1
	}
	var facts []TrafficFact
	for _, f := range r.Files[:min(len(r.Files), most)] {
		if len(r.Files) > 1 {
			facts = append(facts, TrafficFact{"File", f.Name})
		}
		facts = append(facts, TrafficFact{"Read as", fmt.Sprintf("%s (%s)", f.Title, f.Container)})
		var columns []string
		for _, c := range f.Columns {
			columns = append(columns, c.Meaning+": "+strings.TrimPrefix(c.Column, "attributes."))
		}
		if len(columns) > 0 {
			facts = append(facts, TrafficFact{"Columns", strings.Join(columns, "; ")}, TrafficFact{"Times", f.Clock})
		}
	}
	if more := len(r.Files) - most; more > 0 {
		facts = append(facts, TrafficFact{"And", figure.Plural(more, "more file")})
	}
	if !r.Start.IsZero() {
		facts = append(facts, TrafficFact{"Log starts", r.Start.Format(time.DateTime) + " UTC"})
	}
	for _, s := range r.Skipped {
		facts = append(facts, TrafficFact{"Skipped", figure.Plural(s.Rows, "row") + ": " + s.Reason})
	}
	return facts
}

// Traffic sums up a trace.
func Traffic(s *trace.Stats) []TrafficFact {
	facts := []TrafficFact{{"Requests", figure.Count(s.Requests) + ", all at once"}}
	if s.Duration > 0 {
		seconds := s.Duration.Seconds()
		facts = []TrafficFact{
			{"Requests", figure.Count(s.Requests) + " in " + figure.Span(s.Duration)},
			{"Rate", fmt.Sprintf("%s requests, %s prompt tokens and %s output tokens a second",
				figure.Number(s.Rate()), figure.Number(float64(s.InputTokens)/seconds), figure.Number(float64(s.OutputTokens)/seconds))},
		}
	}
	if s.PeakWindow > 0 {
		facts = append(facts, TrafficFact{"Busiest", fmt.Sprintf("%s requests a second for %s, from %s",
			figure.Number(s.PeakRate), figure.Span(s.PeakWindow), figure.Moment(s.PeakStart))})
	}
	if !math.IsNaN(s.Burstiness) {
		facts = append(facts, TrafficFact{"Burstiness", figure.Number(s.Burstiness) + ", " + Burstiness(s)})
	}
	reuse := "unknown: the trace has no prefix ids"
	if !math.IsNaN(s.ReusableShare) {
		reuse = figure.Percent(s.ReusableShare) + " of prompt tokens repeat an earlier prefix"
	}
	if s.Think.Count > 0 {
		reuse += "; a turn may also hit the prompt and answer before it, which only a replay counts"
	}
	facts = append(facts, TrafficFact{"Prefix reuse", reuse})
	if s.Sessions > 0 {
		facts = append(facts, TrafficFact{"Sessions", trafficSessions(s)})
	}
	return append(facts, TrafficLabels(s)...)
}

func trafficSessions(s *trace.Stats) string {
	words := figure.Count(s.Sessions)
	if s.WithSubAgents > 0 {
		words += ", " + figure.Count(s.WithSubAgents) + " with turns side by side"
	}
	if s.Think.Count == 0 {
		return words + "; no think times, so every turn is sent when it was recorded"
	}
	return words + "; " + figure.Count(s.Think.Count) + " of the turns wait for an answer"
}

// TrafficLabels gives the outcomes, classes and models that a trace records.
func TrafficLabels(s *trace.Stats) (facts []TrafficFact) {
	if s.Failed+s.Cancelled > 0 {
		facts = append(facts, TrafficFact{"As recorded", figure.Count(s.Failed) + " failed, " + figure.Count(s.Cancelled) + " cancelled"})
	}
	for _, kind := range []struct {
		name   string
		counts []trace.LabelCount
	}{{"Classes", s.Classes}, {"Models", s.Models}} {
		const most = 6
		var parts []string
		for _, c := range kind.counts[:min(len(kind.counts), most)] {
			parts = append(parts, fmt.Sprintf("%s (%s)", text.Shorten(c.Label, 60), figure.Count(c.Requests)))
		}
		if more := len(kind.counts) - most; more > 0 {
			parts = append(parts, "and "+figure.Count(more)+" more")
		}
		if len(parts) > 0 {
			facts = append(facts, TrafficFact{kind.name, strings.Join(parts, ", ")})
		}
	}
	return facts
}

// Burstiness sets the variation of the gaps between arrivals beside that of independent ones, which is 1.
func Burstiness(s *trace.Stats) string {
	switch cv := s.Burstiness; {
	case math.IsNaN(cv):
		return "too few gaps to tell"
	case s.Bucket > 0:
		return "distorted by buckets"
	case cv < 0.8:
		return "smoother than Poisson"
	case cv <= 1.25:
		return "close to Poisson"
	}
	return "burstier than Poisson"
}

// TrafficSpread is one distribution of a trace, with its figures written out under TrafficSpreadHeadings.
type TrafficSpread struct {
	Name    string
	Figures []string
}

// TrafficSpreadHeadings names the figures of a TrafficSpread.
func TrafficSpreadHeadings() []string { return []string{"min", "mean", "p50", "p90", "p99", "max"} }

// TrafficSpreads gives the lengths, and the latencies where the log has them.
func TrafficSpreads(s *trace.Stats) (spreads []TrafficSpread) {
	add := func(name string, d *trace.Distribution, write func(float64) string) {
		if d.Count == 0 {
			return
		}
		row := TrafficSpread{Name: name}
		for _, v := range []float64{d.Percentile(0), d.Mean, d.Percentile(50), d.Percentile(90), d.Percentile(99), d.Percentile(100)} {
			row.Figures = append(row.Figures, write(v))
		}
		if d.Count < s.Requests && d != &s.Turns {
			row.Name += " (of " + figure.Count(d.Count) + ")"
		}
		spreads = append(spreads, row)
	}
	tokens := func(v float64) string { return figure.Count(int64(math.Round(v))) }
	add("Prompt tokens", &s.Input, tokens)
	add("Output tokens", &s.Output, tokens)
	add("Turns a session", &s.Turns, tokens)
	add("Think time, ms", &s.Think, figure.Number)
	add("Recorded TTFT, ms", &s.TTFT, figure.Number)
	add("Recorded E2E, ms", &s.E2E, figure.Number)
	return spreads
}
