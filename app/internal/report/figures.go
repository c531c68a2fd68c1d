package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func (c *Comparison) settings() Table {
	used := make([]*scenario.Scenario, len(c.Runs))
	for i, r := range c.Runs {
		used[i] = &r.Result.Setup.Used
	}
	t := Table{Key: keySettings, Title: "Settings that differ", Rows: []Row{}}
	if differ(c.Runs, func(r *Run) string { return r.Trace.Digest }) {
		t.add(c.words("trace", func(r *Run) string { return fmt.Sprintf("%s (%.8s)", r.Trace.Name, r.Trace.Digest) }))
	}
	for _, d := range scenario.Diff(used...) {
		row := Row{Name: d.Name}
		for _, value := range d.Values {
			row.Cells = append(row.Cells, Cell{Text: cmp.Or(value, unsetWord(d.Name))})
		}
		t.add(row)
	}
	return t
}

// unsetWord is how a knob that played no part reads.
func unsetWord(knob string) string {
	if k, err := scenario.Lookup(knob); err == nil && strings.HasPrefix(k.Default, "0") {
		return "0"
	}
	return "none"
}

// words builds a row of text.
func (c *Comparison) words(name string, get func(*Run) string) Row {
	return c.row(name, "", neither, func(r *Run) Cell { return Cell{Text: cmp.Or(get(r), absent)} })
}

// classRow is row for a figure of one class, or of everyone.
func (c *Comparison) classRow(class, name, unit string, better sense, cell func(*result.Figures) Cell) Row {
	return c.row(name, unit, better, func(r *Run) Cell {
		if f := r.figures(class); f != nil {
			return cell(f)
		}
		return Cell{Text: absent}
	})
}

func (c *Comparison) outcomes() Table {
	t := Table{Key: "outcomes", Title: "Outcomes and throughput"}
	count := func(name string, better sense, get func(*result.Outcomes) int64) Row {
		return c.classRow(everyone, name, "requests", better, func(f *result.Figures) Cell { return countCell(get(&f.Requests)) })
	}
	t.add(count("Offered", neither, func(o *result.Outcomes) int64 { return o.Offered }))
	t.add(count("Completed", higher, func(o *result.Outcomes) int64 { return o.Completed }))
	t.add(count("Rejected", lower, func(o *result.Outcomes) int64 { return o.Rejected }))
	t.add(count("Timed out", lower, func(o *result.Outcomes) int64 { return o.TimedOut }))
	t.add(count("Cancelled", lower, func(o *result.Outcomes) int64 { return o.Cancelled }))
	t.add(count("Failed", lower, func(o *result.Outcomes) int64 { return o.Failed }))

	figure := func(name, unit string, better sense, cell func(*result.Summary) Cell) Row {
		return c.row(name, unit, better, func(r *Run) Cell { return cell(&r.Result.Summary) })
	}
	t.addIfAny(figure("Unfinished", "requests", lower, func(s *result.Summary) Cell {
		return countCell(s.Requests.Unfinished - describe.NeverSent(s))
	}))
	t.addIfAny(figure("Never sent", "requests", lower, func(s *result.Summary) Cell {
		return countCell(describe.NeverSent(s))
	}))
	t.add(leading(c.goodput(everyone)))
	t.add(figure("Output tokens/s", "tokens/s", higher, func(s *result.Summary) Cell { return numberCell(s.OutputTokensPerS) }))
	t.add(figure("Prompt tokens/s", "tokens/s", higher, func(s *result.Summary) Cell { return numberCell(s.PromptTokensPerS) }))
	t.addIfKnown(figure("Joules a token", "J", lower, func(s *result.Summary) Cell { return optional(s.JoulesPerToken, numberCell) }))

	t.addIfKnown(leading(figure("Preemptions", "count", lower, func(s *result.Summary) Cell { return optional(s.Preemptions, countCell) })))
	t.addIfAny(figure("Recomputed tokens", "tokens", lower, func(s *result.Summary) Cell { return optional(s.RecomputedTokens, countCell) }))
	t.addIfKnown(figure("Lowest KV headroom", unitShare, higher, func(s *result.Summary) Cell { return optional(s.LowestHeadroom, shareCell) }))
	t.addIfKnown(figure("Prefix hit rate", unitShare, higher, func(s *result.Summary) Cell { return optional(s.PrefixHitRate, shareCell) }))
	t.addIfKnown(figure("Hit rate in host memory", unitShare, neither, func(s *result.Summary) Cell {
		return optional(s.HostHitRate, shareCell)
	}))
	if slices.ContainsFunc(c.Runs, func(r Run) bool { return r.Result.Summary.Fleet != nil }) {
		t.add(figure("GPU-hours", "hours", lower, func(s *result.Summary) Cell { return optional(s.GPUHours, numberCell) }))
	}
	t.addIfKnown(figure("Steps", "count", neither, func(s *result.Summary) Cell { return optional(s.Steps, countCell) }))
	return t
}

func (c *Comparison) goodput(class string) Row {
	return c.classRow(class, "Goodput/s", "requests/s", higher, func(f *result.Figures) Cell { return numberCell(f.GoodputPerS) })
}

// slos has a row for each SLO of any run, judged only in the runs that had it.
func (c *Comparison) slos() Table {
	var all []scenario.SLO
	for _, r := range c.Runs {
		for _, v := range r.Result.Summary.SLOs {
			if !slices.Contains(all, v.SLO) {
				all = append(all, v.SLO)
			}
		}
	}
	t := Table{Key: keySLOs, Title: "SLOs"}
	for _, slo := range all {
		row := Row{Name: slo.String(), Unit: sloUnit(slo)}
		for _, r := range c.Runs {
			row.Cells = append(row.Cells, verdictCell(r.Result.Summary.SLOs, slo))
		}
		t.add(row)
	}
	return t
}

func sloUnit(slo scenario.SLO) string {
	switch {
	case slo.Metric.IsLatency():
		return "ms"
	case slo.Metric == scenario.Throughput:
		return "tokens/s"
	}
	return "percent"
}

func verdictCell(verdicts []result.Verdict, slo scenario.SLO) Cell {
	for _, v := range verdicts {
		if v.SLO == slo {
			cell := Cell{Text: v.Observed(), Value: v.Value, Never: v.Value == nil && !v.Met, Thin: v.Thin, Change: "missed", Verdict: Worse}
			if v.Met {
				cell.Change, cell.Verdict = "met", Better
			}
			return cell
		}
	}
	return Cell{Text: absent}
}

func (c *Comparison) latencyMetrics() []scenario.Metric {
	runs := make([]*result.Run, len(c.Runs))
	for i, r := range c.Runs {
		runs[i] = r.Result
	}
	return describe.Latencies(runs...)
}

func percentileNames() []string { return []string{"p50", "p90", "p95", "p99", "max"} }

func percentile(p *result.Percentiles, name string) result.Latency {
	switch name {
	case "p50":
		return p.P50
	case "p90":
		return p.P90
	case "p95":
		return p.P95
	case "p99":
		return p.P99
	}
	return p.Max
}

func (c *Comparison) percentileRow(class string, metric scenario.Metric, name string) Row {
	return c.classRow(class, describe.Latency(metric)+" "+name, "ms", lower, func(f *result.Figures) Cell {
		tail := f.Tail(metric)
		cell := latencyCell(percentile(&tail.Percentiles, name))
		cell.Thin = tail.IsThin(name)
		return cell
	})
}

func (c *Comparison) latencies(class string) Table {
	t := Table{Key: "latency", Title: "Latency, all requests", Class: class}
	if class != everyone {
		t.Title = "Latency, class " + class
	}
	for _, metric := range c.latencyMetrics() {
		t.add(leading(c.percentileRow(class, metric, "p50")))
		for _, name := range percentileNames()[1:] {
			t.add(c.percentileRow(class, metric, name))
		}
		if !slices.ContainsFunc(c.Runs, func(r Run) bool { f := r.figures(class); return f != nil && f.Tail(metric).Never > 0 }) {
			continue
		}
		t.add(c.classRow(class, describe.Latency(metric)+" never", "requests", lower, func(f *result.Figures) Cell { return countCell(f.Tail(metric).Never) }))
		// Dropping requests improves this figure, so it gets no verdict.
		t.add(c.classRow(class, describe.Latency(metric)+" p99, served only", "ms", neither, func(f *result.Figures) Cell { return latencyCell(f.Tail(metric).Served.P99) }))
	}
	if class != everyone {
		t.add(leading(c.classRow(class, "Offered", "requests", neither, func(f *result.Figures) Cell { return countCell(f.Requests.Offered) })))
		t.add(c.classRow(class, "Completed", "requests", higher, func(f *result.Figures) Cell { return countCell(f.Requests.Completed) }))
		t.add(c.goodput(class))
	}
	return t
}

// Headlines picks the few latencies to read first: each class's TTFT and ITL p99.
func (c *Comparison) Headlines() Table {
	t := Table{Key: "latency", Title: "Tails at a glance"}
	for _, metric := range []scenario.Metric{scenario.TTFT, scenario.ITL} {
		for _, class := range c.firstGroups() {
			row := c.percentileRow(class, metric, "p99")
			if row.Leads = class == everyone; !row.Leads {
				row.Name += ", " + text.Shorten(class, 32)
			}
			t.add(row)
		}
	}
	return t
}
