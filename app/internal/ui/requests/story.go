package requests

import (
	"fmt"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

// newStory shows one request, with any words on its class. open is told when one of those that held it up is pressed.
func newStory(s *explain.Story, ofClass string, open func(id int)) fyne.CanvasObject {
	end := result.Latency(0)
	if n := len(s.Timeline); n > 0 {
		end = s.Timeline[n-1].To
	}
	charts := kit.Row(kit.Gap)
	show := func(title string, to result.Latency) {
		view := kit.NewChartView(nil)
		view.Set(spansChart(s, title, to))
		charts.Add(kit.Grow(1, kit.ChartCard(view)))
	}
	if s.TTFT < end {
		show("To the first token", s.TTFT)
	}
	show("The whole request", end)

	left, right := kit.Column(kit.Gap), kit.Column(kit.Gap)
	if s.Parts != nil && s.Parts.Total() > 0 {
		left.Add(partsCard(s.Parts))
	}
	if len(s.Gaps) > 0 {
		left.Add(gapsCard(s.Gaps))
	}
	for i := range s.Holdings {
		right.Add(holdingCard(&s.Holdings[i], open))
	}
	about := fmt.Sprintf("Class %s · %s tokens in, %s out · arrived at %s",
		s.Class, figure.Count(s.Input), figure.Count(s.Output), figure.Instant(time.Duration(s.Arrival)))
	if ofClass != "" {
		about += " · " + ofClass
	}
	page := kit.Column(kit.Gap, kit.Column(2, kit.Note(about), kit.Paragraph(s.Summary)), kit.Height(190, charts),
		kit.Row(kit.Gap, kit.Grow(1, left), kit.Grow(1, right)))
	for _, note := range s.Notes {
		page.Add(kit.Note(note))
	}
	if s.Parts != nil {
		page.Add(kit.Note("The TTFT by cause, the chunks and the preemptions are exact. What is marked ~, and when in the queue each cause applied, is rebuilt from the steps' totals."))
	}
	return container.NewVScroll(page)
}

func partsCard(parts *explain.Parts) fyne.CanvasObject {
	rows := kit.Column(5)
	for _, cause := range parts.Ranked() {
		share := float64(parts[cause]) / float64(parts.Total())
		meter := kit.NewMeter()
		meter.Set(share, kit.Accent)
		spent := kit.Strong(result.Latency(parts[cause]).String())
		spent.Align = fyne.TextAlignTrailing
		meaning := kit.Label(explain.Meaning(cause)).Shrinking()
		rows.Add(kit.Row(8, kit.Grow(1, meaning), kit.Width(50, meter), kit.Width(76, spent)))
	}
	return kit.Card("The wait, by cause", rows)
}

func gapsCard(gaps []explain.Gap) fyne.CanvasObject {
	rows := kit.Column(5)
	for _, gap := range gaps {
		rows.Add(kit.Row(8, kit.Width(84, kit.Strong(gap.Shown())), kit.Grow(1, kit.Label(gap.Why).Shrinking())))
	}
	return kit.Card("Longest gaps between tokens", rows)
}

func holdingCard(h *explain.Holding, open func(id int)) fyne.CanvasObject {
	rows := kit.Column(1, kit.Inset(0, 2, kit.Note(h.Summary)))
	for _, other := range h.Holders {
		about := fmt.Sprintf("%s, %s in, %s out", other.Class, figure.Count(other.Input), figure.Count(other.Output))
		line := kit.Row(8, kit.Width(58, kit.Label(fmt.Sprint(other.ID)).In(kit.Accent)), kit.Grow(1, kit.Label(about).In(kit.Muted).Shrinking()), kit.Label(h.Held(other)))
		rows.Add(kit.NewPressable(kit.Inset(2, 2, line), func() { open(other.ID) }))
	}
	return kit.Card(fmt.Sprintf("Who had what it waited for (%s, %s)", h.Cause, h.Waited), rows)
}

// The lanes of a story's chart, from the bottom.
const (
	decodeLane = iota
	prefillLane
	waitLane
)

// spansChart draws a request's spans up to a time. Chunks are drawn one by one, as high as their tokens.
func spansChart(s *explain.Story, title string, to result.Latency) *chart.Chart {
	if to <= 0 {
		return chart.Blank(title, "It ended as it arrived.")
	}
	var areas []chart.Area
	add := func(name string, color chart.Color, lane, height float64, from, end result.Latency) {
		if from >= to {
			return
		}
		i := slices.IndexFunc(areas, func(a chart.Area) bool { return a.Name == name })
		if i < 0 {
			i, areas = len(areas), append(areas, chart.Area{Name: name, Color: color, Pale: lane == decodeLane})
		}
		areas[i].Blocks = append(areas[i].Blocks, chart.Block{From: from.Ms(), To: end.Ms(), Low: lane - 0.4, High: lane - 0.4 + 0.8*height})
	}
	for _, span := range s.Timeline {
		switch cause, waits := span.Waits(); {
		case waits:
			add(cause.String(), chart.CauseColor(cause), waitLane, 1, span.From, span.To)
		case span.State == explain.Decoding:
			add("", chart.Decode, decodeLane, 1, span.From, span.To)
		case span.State == explain.Stalled || span.State == explain.Unseen:
			add(string(span.State), chart.Muted, waitLane, 1, span.From, span.To)
		}
	}
	most := 1
	for _, c := range s.Chunks {
		most = max(most, c.Tokens)
	}
	for _, c := range s.Chunks {
		name, color := "prefill, up to "+figure.Count(most)+" tokens a step", chart.Prefill
		if c.Recompute {
			name, color = "recompute", chart.CauseColor(engine.CausePreempted)
		}
		add(name, color, prefillLane, float64(c.Tokens)/float64(most), c.At, c.At+c.Duration)
	}
	c := &chart.Chart{
		Title: title, X: chart.Axis{Unit: chart.Millis, Max: to.Ms()}, Y: chart.Axis{Names: []string{"decode", "prefill", "waiting"}},
		Describe: func(x, _ float64) chart.Reading { return inWords(s, x) },
	}
	for _, area := range areas {
		c.Layers = append(c.Layers, area)
	}
	if len(s.Gaps) > 0 && s.Gaps[0].At < to {
		gap := s.Gaps[0]
		c.Layers = append(c.Layers, chart.Points{Name: "worst gap", Color: chart.Ink, Shape: chart.Triangle, Points: []chart.XY{{X: (gap.At + gap.Length/2).Ms(), Y: decodeLane}}})
	}
	return c
}

func inWords(s *explain.Story, ms float64) chart.Reading {
	i := slices.IndexFunc(s.Timeline, func(span explain.Span) bool { return span.To.Ms() >= ms })
	if i < 0 {
		return chart.Reading{}
	}
	span := &s.Timeline[i]
	reading := chart.Reading{Title: fmt.Sprintf("%s for %s", span.State, span.To-span.From), Rows: []chart.Row{{Name: span.Detail()}}}
	if i := slices.IndexFunc(s.Chunks, func(c explain.Chunk) bool { return c.At.Ms() <= ms && ms < (c.At+c.Duration).Ms() }); i >= 0 {
		reading.Rows = append(reading.Rows, chart.Row{Name: "this chunk", Value: figure.Plural(s.Chunks[i].Tokens, "token")})
	}
	return reading
}
