package traffic

import (
	"cmp"
	"context"
	"math"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// overview is the figures and charts of the trace.
type overview struct {
	s    *screen
	task *kit.Task
	axis *kit.TimeAxis
	veil *kit.Veil // holds the content

	requests, rate, peak, burstiness, prompts, outputs, reuse *kit.Stat
	arrivals, lengths, latencies                              *kit.ChartView
	latenciesCard                                             fyne.CanvasObject
	name                                                      *kit.Text
	facts                                                     *fyne.Container
}

func newOverview(s *screen) *overview {
	o := &overview{
		s: s, task: kit.NewTask(), axis: &kit.TimeAxis{},
		requests: kit.NewStat("Requests"), rate: kit.NewStat("Rate"), peak: kit.NewStat("Busiest"), burstiness: kit.NewStat("Burstiness"),
		prompts: kit.NewStat("Prompt p50"), outputs: kit.NewStat("Output p50"), reuse: kit.NewStat("Prefix reuse"),
		lengths: kit.NewChartView(nil), latencies: kit.NewChartView(nil),
		name: kit.Strong("").Wrapped(), facts: kit.Column(5),
	}
	o.name.MaxLines = 3
	o.arrivals = kit.NewChartView(o.axis)
	o.latenciesCard = kit.Grow(1, kit.ChartCard(o.latencies))
	o.veil = kit.NewVeil(o.content())
	o.task.Follow(o.dim)
	return o
}

// dim veils the figures while they are not of the part that the fields describe.
func (o *overview) dim() {
	switch c := o.s.choice; {
	case c.task.Progress().Noticeable || o.task.Progress().Noticeable:
		o.veil.Set("Working out the figures… The dimmed ones are of the traffic before.")
	case c.isEdited():
		o.veil.Set("These times are not in use yet: Return takes them, and Escape drops them.")
	default:
		o.veil.Set("")
	}
}

func (o *overview) stats() []*kit.Stat {
	return []*kit.Stat{o.requests, o.rate, o.peak, o.burstiness, o.prompts, o.outputs, o.reuse}
}

func (o *overview) content() fyne.CanvasObject {
	about := kit.NewSurface(kit.Inset(0, 8, kit.Column(6, kit.Inset(12, 0, o.name), kit.Grow(1, container.NewVScroll(kit.Inset(12, 2, o.facts))))))
	return kit.Column(kit.Gap,
		kit.Tiles(o.stats()...),
		kit.Grow(1, kit.ChartCard(o.arrivals)),
		kit.Grow(1.25, kit.Row(kit.Gap, kit.Grow(1, kit.ChartCard(o.lengths)), o.latenciesCard, kit.Grow(1.25, about))))
}

// showArrivals draws traffic on the clock of the whole trace, with the replayed range marked.
func (o *overview) showArrivals(tr *trace.Trace, chosen trace.Selection, fresh bool) {
	if tr == nil || len(tr.Requests) == 0 {
		o.arrivals.Set(chart.Blank("Arrivals", "Open a trace, or generate one."))
		return
	}
	zero, span := o.s.whole.Requests[0].Arrival, o.s.whole.Duration()
	if fresh {
		o.axis.SetSpan(0, span)
		o.axis.Reset()
	}
	o.arrivals.SetSource(func(v chart.View) *chart.Chart {
		c := chart.Arrivals(tr, zero, v)
		if c.Empty == "" && chosen.From+chosen.To > 0 {
			window := chart.Shade{
				Name: "replayed range", Color: chart.Series(1),
				From: chosen.From.Seconds(), To: min(cmp.Or(chosen.To, span), span).Seconds(),
			}
			c.Layers = append(c.Layers, window)
		}
		return c
	})
}

// describe works out the figures of the trace on the workbench.
func (o *overview) describe(tr *trace.Trace) {
	if tr == nil {
		o.task.Drop()
		for _, stat := range o.stats() {
			stat.Set(figure.Number(math.NaN()), "", kit.Muted)
		}
		o.lengths.Set(chart.Blank("Lengths", "There is no trace."))
		kit.SetVisible(o.latenciesCard, false)
		o.name.SetText("No trace")
		o.facts.RemoveAll()
		return
	}
	job.Start(o.task, "", func(context.Context, job.Report) (*trace.Stats, error) { return tr.Stats(), nil },
		func(s *trace.Stats, _ error) {
			o.showFigures(s)
			o.lengths.Set(chart.Lengths(s))
			o.latencies.Set(chart.RecordedLatencies(s))
			kit.SetVisible(o.latenciesCard, s.TTFT.Count+s.E2E.Count > 0)
			o.showFacts(tr, s)
		})
}

func (o *overview) showFigures(s *trace.Stats) {
	perSecond := func(rate float64) string {
		if math.IsNaN(rate) {
			return figure.Number(rate)
		}
		return figure.Number(rate) + "/s"
	}
	span, tokens, peak := "all at once", "", "too short to tell"
	if s.Duration > 0 {
		span = "in " + figure.Span(s.Duration)
		tokens = figure.Number(float64(s.OutputTokens)/s.Duration.Seconds()) + " tok/s out"
	}
	if s.PeakWindow > 0 {
		peak = "mean of " + figure.Span(s.PeakWindow)
	}
	o.requests.Set(figure.Count(s.Requests), span, kit.Muted)
	o.rate.Set(perSecond(s.Rate()), tokens, kit.Muted)
	o.peak.Set(perSecond(s.PeakRate), peak, kit.Muted)
	if o.burstiness.Set(figure.Number(s.Burstiness), "Poisson is 1", kit.Muted); s.Bucket > 0 {
		o.burstiness.Set(figure.Number(s.Burstiness), "from buckets", kit.Warn)
	}
	for stat, d := range map[*kit.Stat]*trace.Distribution{o.prompts: &s.Input, o.outputs: &s.Output} {
		stat.Set(figure.Count(int(d.Percentile(50))), "p99 "+figure.Count(int(d.Percentile(99))), kit.Muted)
	}
	if o.reuse.Set(figure.Percent(s.ReusableShare), "by tokens", kit.Muted); math.IsNaN(s.ReusableShare) {
		o.reuse.Set(figure.Percent(s.ReusableShare), "no prefix ids", kit.Muted)
	}
}

func (o *overview) showFacts(tr *trace.Trace, s *trace.Stats) {
	o.name.SetText(text.Line(tr.Name))
	var facts []describe.TrafficFact
	if report := o.s.report; report != nil {
		facts = describe.Reading(report)
	} else if chosen, err := sampleNamed(o.s.whole.Source); err == nil {
		facts = []describe.TrafficFact{{Name: "Sample", Value: chosen.Description}}
	}
	facts = append(facts, describe.TrafficLabels(s)...)
	headings := describe.TrafficSpreadHeadings()
	for _, spread := range describe.TrafficSpreads(s) {
		for i, figure := range spread.Figures {
			spread.Figures[i] = headings[i] + "\u00a0" + figure
		}
		facts = append(facts, describe.TrafficFact{Name: spread.Name, Value: strings.Join(spread.Figures, ",  ")})
	}
	o.facts.Objects = nil
	for _, warning := range tr.Warnings {
		if !o.s.choice.bucketed { // as in a mix, which has no box to spread them
			warning = strings.Replace(warning, "--spread spreads them out", "spread them out before you mix", 1)
		}
		o.facts.Add(kit.Note(text.Sentence(kit.WarningWords(warning))).In(kit.Warn))
	}
	for _, fact := range facts {
		lines := kit.Column(1)
		for part := range strings.SplitSeq(fact.Value, "; ") {
			lines.Add(kit.Note(text.Line(part)).In(kit.Plain))
		}
		o.facts.Add(kit.Row(8, kit.Width(84, kit.Note(fact.Name)), kit.Grow(1, lines)))
	}
	o.facts.Refresh()
}
