package searches

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/planner/launch"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Changes writes the knobs in which a trial differs from the start, or all of them if there is none.
func Changes(r *tune.Report, t *tune.Trial) string {
	var parts []string
	for axis, knob := range r.Ranges {
		if r.Start == nil || r.Start.Values[axis] != t.Values[axis] {
			parts = append(parts, knob.Label()+" "+t.Values[axis])
		}
	}
	if len(parts) == 0 {
		return "the knobs as they are"
	}
	return strings.Join(parts, ", ")
}

// Support says what deploys a trial. A search that was stored without that has it worked out.
func Support(t *tune.Trial) trial.Support {
	if t.Support == "" {
		return launch.SupportOf(&t.Scenario)
	}
	return t.Support
}

func deployedBy(t *tune.Trial) string {
	switch Support(t) {
	case trial.StockFlags:
		return "stock flags"
	case trial.Plugin:
		return "the plug-in"
	}
	return "no real engine"
}

// TuneHeadline says in a sentence what a search found.
func TuneHeadline(r *tune.Report) string {
	if len(r.Trials) == 0 {
		return "The search was stopped before it had tried a setting."
	}
	leader, of := &r.Trials[r.Leader()], figure.Plural(len(r.Trials), "setting")
	if r.Stopped {
		of += " tried before the search was stopped"
	}
	if r.Best != nil {
		const words = "Best of %s: %s. The SLOs are %s%s. %s"
		return fmt.Sprintf(words, of, Changes(r, leader), r.Best.Score, thinRoom(r), describe.Support(Support(leader)))
	}
	line := fmt.Sprintf("None of %s meets the SLOs. Closest: %s.", of, Changes(r, leader))
	if nearest := Nearest(&r.Outcome); nearest != "" {
		line += " It would meet " + nearest + "."
	}
	if support := Support(leader); support != trial.StockFlags {
		line += " " + describe.Support(support)
	}
	return line
}

// thinRoom follows a winner's room, where the estimate's error could use it up.
func thinRoom(r *tune.Report) string {
	switch e := r.ExpectedError; {
	case e == nil || 100*(1-float64(r.Best.Score.Usage)) >= max(e.TPOTPercent, e.TTFTPercent):
		return ""
	case e.Checked:
		return ", which is within the expected error of " + describe.ErrorBand(e)
	}
	return ", which is little for an unchecked estimate"
}

// FailedChecks puts beside the conclusion what a reader must not have to find in a table.
func FailedChecks(checks []trial.Check) (warnings []string) {
	for _, c := range checks {
		if !c.Score.Met {
			warnings = append(warnings, fmt.Sprintf("Checked on %s, the winner %s.", c.About, c.Score))
		}
	}
	return warnings
}

// Gains sets the leading trial beside the start: its knobs, its SLOs and its KV pool.
func Gains(r *tune.Report) *table.Table {
	t := table.New("", ">Start", ">Best")
	if len(r.Trials) == 0 {
		return t
	}
	best := &r.Trials[r.Leader()]
	add := func(name string, missed bool, cell func(*tune.Trial) string) {
		start := figure.Absent
		if r.Start != nil {
			start = cell(r.Start)
		}
		t.Rows = append(t.Rows, table.Row{Cells: []string{name, start, cell(best)}, Missed: missed})
	}
	for i, slo := range r.SLOs {
		add(slo.String(), !best.SLOs[i].Met, func(t *tune.Trial) string { return t.SLOs[i].Observed() })
	}
	add("Tightest SLO", !best.Met, func(t *tune.Trial) string { return Room(&t.Score) })
	// A large budget can meet an SLO on a percentile by making stalls rare and long.
	add("Longest gap", false, func(t *tune.Trial) string { return t.ITL.Max.String() })
	for axis, knob := range r.Ranges {
		add(knob.Label(), false, func(t *tune.Trial) string { return t.Values[axis] })
	}
	add("Deployed by", false, deployedBy)
	add("KV pool, tokens", false, func(t *tune.Trial) string { return figure.Count(t.KVTokens) })
	add("Preemptions", false, func(t *tune.Trial) string { return figure.Count(t.Preemptions) })
	return t
}

// Trials lists some of a report's trials, with a column for each knob on which they differ.
func Trials(r *tune.Report, indices []int) *table.Table {
	var headings []string
	var axes []int
	for axis, knob := range r.Ranges {
		if axis == 0 || slices.ContainsFunc(indices, func(i int) bool { return r.Trials[i].Values[axis] != r.Trials[indices[0]].Values[axis] }) {
			axes, headings = append(axes, axis), append(headings, ">"+knob.Label())
		}
	}
	notStock := slices.ContainsFunc(indices, func(i int) bool { return Support(&r.Trials[i]) != trial.StockFlags })
	if notStock {
		headings = append(headings, "Deployed by")
	}
	ttft, itl := r.Measures()
	t := table.New(append(headings, ">"+ttft.SLO.Subject(), ">"+itl.SLO.Subject(), ">KV tokens", ">SLOs")...)
	for _, i := range indices {
		trial := &r.Trials[i]
		row := table.Row{Missed: !trial.Met, Scenario: &trial.Scenario}
		for _, axis := range axes {
			row.Cells = append(row.Cells, trial.Values[axis])
		}
		if notStock {
			row.Cells = append(row.Cells, deployedBy(trial))
		}
		row.Cells = append(row.Cells, figure.Millis(ttft.Of(trial)), figure.Millis(itl.Of(trial)),
			figure.Count(trial.KVTokens), Room(&trial.Score))
		t.Rows = append(t.Rows, row)
	}
	return t
}

// ResultsFirst is Trials for a place that may be too narrow for every knob: the verdict and latencies lead.
func ResultsFirst(r *tune.Report, indices []int) *table.Table {
	t := Trials(r, indices)
	last := len(t.Columns) - 1 // the verdict, after two latencies and the KV pool
	return leadWith(t, last, last-3, last-2)
}

// First lists the indices of a report's first trials, at most so many.
func First(r *tune.Report, most int) []int {
	indices := make([]int, min(most, len(r.Trials)))
	for i := range indices {
		indices[i] = i
	}
	return indices
}

// WriteCSV writes a line for each trial. Times are in milliseconds; never is "never", and what is absent is empty.
func WriteCSV(w io.Writer, r *tune.Report) error {
	out, frontier := csv.NewWriter(w), r.Frontier()
	for i := range r.Trials {
		t := &r.Trials[i]
		var names, cells []string
		add := func(name, cell string) { names, cells = append(names, text.CSV(name)), append(cells, cell) }
		for axis, knob := range r.Ranges {
			add(knob.Knob, text.CSV(t.Values[axis]))
		}
		add("met", strconv.FormatBool(t.Met))
		add("slo_usage", figure.CSV(float64(t.Usage)))
		add("on_frontier", strconv.FormatBool(slices.Contains(frontier, i)))
		for _, v := range t.SLOs {
			add(v.SLO.String(), figure.CSV(observed(&v)))
		}
		for _, metric := range []scenario.Metric{scenario.TTFT, scenario.ITL} {
			tail, fill := t.ITL, func(l result.Latency) result.Latency { return l }
			if metric == scenario.TTFT {
				tail, fill = t.TTFT, result.Latency.OrNever
			}
			add(string(metric)+"_p50_ms", figure.CSV(fill(tail.P50).Ms()))
			add(string(metric)+"_p95_ms", figure.CSV(fill(tail.P95).Ms()))
			add(string(metric)+"_p99_ms", figure.CSV(fill(tail.P99).Ms()))
		}
		add("output_tokens_per_s", figure.CSV(t.OutputTokensPerS))
		add("goodput_per_s", figure.CSV(t.GoodputPerS))
		add("completed", strconv.FormatInt(t.Requests.Completed, 10))
		add("rejected", strconv.FormatInt(t.Requests.Rejected, 10))
		add("timed_out", strconv.FormatInt(t.Requests.TimedOut, 10))
		add("preemptions", strconv.FormatInt(t.Preemptions, 10))
		add("kv_tokens", strconv.FormatInt(t.KVTokens, 10))
		add("timing", string(r.Timing))
		add("support", string(Support(t)))
		if i == 0 {
			_ = out.Write(names) // Error reports it
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

func observed(v *result.Verdict) float64 {
	switch {
	case v.Value != nil:
		return *v.Value
	case v.Met:
		return math.NaN()
	}
	return math.Inf(1)
}
