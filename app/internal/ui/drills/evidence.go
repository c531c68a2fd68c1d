package drills

import (
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/diagnosis"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/drill"
	"tailroom/replay/scenario"
)

// sloLines has both days' figures for each SLO. Yesterday's met them all.
func sloLines(d *drill.Drill) fyne.CanvasObject {
	lines := kit.Column(2, diagnosis.Judged("", kit.Muted, "yesterday", "today", ""))
	for i, today := range d.Today.Summary.SLOs {
		word, tone := "missed", kit.Missed
		if today.Met {
			word, tone = "met", kit.Met
		}
		name := fmt.Sprintf("%s p%g", describe.Latency(today.SLO.Metric), today.SLO.Percentile)
		lines.Add(diagnosis.Judged(name, tone, d.Yesterday.Summary.SLOs[i].Observed(), today.Observed(), word))
	}
	return lines
}

// evidence is what a dashboard would show of both days.
func evidence(d *drill.Drill) fyne.CanvasObject {
	signs, readings := kit.Column(2, diagnosis.Figures("", kit.Muted, "yesterday", "today")), kit.Column(2, diagnosis.Figures("", kit.Muted, "yesterday", "today"))
	for _, s := range d.Signs() {
		signs.Add(diagnosis.Figures(s.Name, kit.Plain, s.Yesterday.String(), s.Today.String()))
	}
	for _, r := range d.Readings() {
		readings.Add(diagnosis.Figures(r.Name, kit.Plain, r.Yesterday, r.Today))
	}
	figures := container.NewVScroll(kit.Column(kit.Gap,
		kit.Card("SLOs", sloLines(d)), kit.Card("Percentiles", signs),
		kit.Card("Phases, traffic and engine", readings)))

	yesterday, today := chart.Of(d.Yesterday), chart.Of(d.Today)
	days := []chart.Named{{Name: "yesterday", Run: d.Yesterday}, {Name: "today", Run: d.Today}}
	stack := func(sources ...chart.Source) fyne.CanvasObject {
		column := kit.Column(kit.Gap)
		for _, source := range sources {
			view := kit.NewChartView(nil)
			view.SetSource(source)
			column.Add(kit.Grow(1, kit.ChartCard(view)))
		}
		return column
	}
	both := func(name string, build func(*chart.Run, chart.View) *chart.Chart) kit.Tab {
		of := func(day string, run, other *chart.Run) chart.Source {
			return func(v chart.View) *chart.Chart {
				c := build(run, v)
				c.ShareScales(build(other, v))
				c.Title = day + ": " + c.Title
				return c
			}
		}
		return kit.Tab{Name: name, Build: func() fyne.CanvasObject {
			return stack(of("Yesterday", yesterday, today), of("Today", today, yesterday))
		}}
	}
	tabs := kit.NewTabs(
		kit.Tab{Name: "Tails", Build: func() fyne.CanvasObject {
			return stack(chart.Still(chart.Tails(scenario.TTFT, "", days...)), chart.Still(chart.Tails(scenario.ITL, "", days...)))
		}},
		both("Causes", (*chart.Run).Causes), both("Steps", (*chart.Run).StepTime), both("KV", (*chart.Run).Headroom), both("Waiting", (*chart.Run).Waiting))
	return kit.Row(kit.Gap, kit.Width(330, figures), kit.Grow(1, tabs.Content()))
}
