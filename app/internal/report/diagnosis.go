package report

import (
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// Diagnosis is a diagnosis with what it was asked.
type Diagnosis struct {
	Report *diagnose.Report
	Case   diagnose.Case // whose runs may be nil

	// Entry and BaselineEntry are those of the case's runs in Database, or nil for a run that is not stored.
	Entry, BaselineEntry *store.Entry
	Database             string
	Unverified           bool // no changes were replayed

	Logs *Logs // nil unless a log was read, or flags described the deployment
}

// OfDiagnosis is the report of a diagnosis.
func OfDiagnosis(x Diagnosis) *Document {
	r := x.Report
	d := &Document{Kind: "diagnosis", Conclusion: r.Headline, Data: r}
	d.Basis = "Times are " + string(r.Timing) + "."
	runs := x.runs()
	if len(r.Findings) > 0 {
		d.add("What to do", Block{Text: r.Findings[0].Advice})
	}
	var assumptions Block
	if len(runs) > 0 {
		d.Subject, d.Basis = runs[0].Name, basis(&runs[0])
		d.warn(runs[0].Result.Summary.Warnings...)
		d.add("The run", x.charts(runs)...)
		assumptions.Table = uncompared(runs...).assumptions()
	}
	if len(runs) > 1 {
		assumptions.Table.Columns[1].Title, assumptions.Table.Columns[2].Title = "The run", "The baseline"
	}
	d.Basis += " The run was held to " + r.Standard + "."

	for i := range r.Findings {
		f := &r.Findings[i]
		d.add(fmt.Sprintf("%d. %s", i+1, f.Cause.Title()), slices.Concat(findingBlocks(f), fixBlocks(f))...)
	}
	promises := table.New("Class", ">Admitted", "First token")
	for _, p := range r.Promises {
		promises.Add(diagnose.Group{Class: p.Class}.String(), figure.Count(p.Admitted), p.Summary)
	}
	d.add("What can be promised at this load", Block{Table: promises})

	notes := slices.DeleteFunc(append([]string{r.Floor}, r.Notes...), func(note string) bool { return note == "" })
	if x.Unverified && len(r.Findings) > 0 {
		d.warn("No changes were replayed, so the advice has not been checked.")
	}
	d.add("Assumptions", assumptions, Block{List: notes})
	d.addEnding(x.command(runs), definitionsWithout("Won and lost", "Goodput"))
	return d
}

// runs lists the run, and then the baseline if that is another run.
func (x *Diagnosis) runs() (runs []Run) {
	c := &x.Case
	if c.Run != nil {
		runs = append(runs, NewRun(c.Run, x.Entry, x.Database))
		if c.Baseline != nil && c.Baseline != c.Run {
			runs = append(runs, NewRun(c.Baseline, x.BaselineEntry, x.Database))
		}
	}
	return runs
}

// charts show the run's tails, beside any baseline's, and its course with the windows that were examined.
func (x *Diagnosis) charts(runs []Run) []Block {
	of := chart.Of(runs[0].Result)
	var baseline *chart.Run
	if len(runs) > 1 {
		baseline = chart.Of(runs[1].Result)
	}
	var tails []*chart.Chart
	for _, metric := range x.tailMetrics() {
		tails = append(tails, of.TailAgainst(metric, baseline, "baseline"))
	}
	_, end := of.Span()
	var shades []chart.Layer
	shade := func(name string, color chart.Color, w diagnose.Window) {
		if w.To == 0 || w.To > end {
			w.To = end
		}
		shades = append(shades, chart.Shade{Name: name, Color: color, From: w.From.Seconds(), To: w.To.Seconds()})
	}
	if x.Case.Window != (diagnose.Window{}) {
		shade("examined", chart.Series(1), x.Case.Window)
	}
	if x.Case.Baseline == x.Case.Run {
		shade("baseline", chart.Muted, x.Case.BaselineWindow)
	}
	var course []*chart.Chart
	if x.hasFirstTokens() {
		course = []*chart.Chart{of.Waiting(chart.View{}), of.StepTime(chart.View{}), of.Headroom(chart.View{})}
	}
	for _, c := range course {
		c.Layers = slices.Concat(shades, c.Layers)
	}
	blocks := append(charts(half, tails...), charts(whole, course...)...)
	if len(shades) > 0 || x.Case.BaselineWindow != (diagnose.Window{}) {
		blocks = append(blocks, Block{Text: "The tails are of all requests, and not only of those in the windows."})
	}
	return blocks
}

// streamingMetric is ITL, or TPOT for a log that has no gaps between tokens.
func (x *Diagnosis) streamingMetric() scenario.Metric {
	return streamingMetric(&x.Case.Run.Summary)
}

// findingBlocks confirm, locate and explain.
func findingBlocks(f *diagnose.Finding) []Block {
	var symptoms []string
	for _, s := range f.Symptoms {
		symptoms = append(symptoms, s.Sentence())
	}
	blocks := []Block{{Label: "Cause", Text: f.Summary}}
	if f.Inferred {
		blocks = append(blocks, Block{Text: "This cause was seen in a model's replay of the measured run, and not in the run."})
	}
	blocks = append(blocks, Block{List: f.Evidence})
	if len(symptoms) > 0 {
		blocks = append(blocks, Block{Label: "Symptoms", List: symptoms, Width: half})
	}
	if len(f.Phases) > 0 {
		blocks = append(blocks,
			Block{Label: "Where the time went", Text: f.Location(), Width: half, Below: true},
			Block{Chart: phaseChart(f), Width: half})
	}
	return blocks
}

func phaseChart(f *diagnose.Finding) *chart.Chart {
	c := &chart.Chart{Title: "Mean time in each phase", Y: chart.Axis{Unit: chart.Millis}}
	usual := chart.BarSeries{Name: "usual", Color: chart.Muted}
	slow := chart.BarSeries{Name: "slow requests", Color: chart.Series(0)}
	height := func(l result.Latency) float64 {
		if !l.Known() {
			return 0
		}
		return l.Ms()
	}
	for _, p := range f.Phases {
		c.X.Names = append(c.X.Names, string(p.Phase))
		usual.Values, slow.Values = append(usual.Values, height(p.Usual)), append(slow.Values, height(p.Slow))
	}
	c.Layers = []chart.Layer{chart.Bars{Series: []chart.BarSeries{usual, slow}}}
	return c
}

func fixBlocks(f *diagnose.Finding) []Block {
	blocks := []Block{{Label: "Fix", Text: f.Advice}}
	if fix := f.Fix; fix != nil {
		blocks = append(blocks,
			Block{Text: fmt.Sprintf("Replayed (%s): %s %s", fix.Timing, fix.Summary, describe.FixMeans(fix))},
			Block{Table: describe.FixSLOs(fix).Titled("SLOs with the fix"), Width: half},
			Block{Table: describe.FixEffects(fix).Titled("What the fix gains and costs"), Width: half})
	}
	var others []string
	for i := range f.Alternatives {
		other := &f.Alternatives[i]
		words := []string{other.Title() + ":", other.Summary, describe.FixVerdicts(other), describe.FixMeans(other)}
		others = append(others, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	return append(blocks, Block{Label: "Other fixes", List: others})
}
