package deployment

import (
	"slices"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

// sumView shows a deployment's memory sum, or why it has none.
type sumView struct {
	content, figures fyne.CanvasObject
	problem          *kit.Text
	model, gpu, pool *kit.Text
	bar              *kit.ChartView
	parts, fits      *fyne.Container
	length           *kit.Entry
	setup            *scenario.Setup
}

func newSumView() *sumView {
	v := &sumView{
		problem: kit.Paragraph(""), model: kit.Note(""), gpu: kit.Note(""), pool: kit.Note(""),
		bar: kit.NewChartView(nil), parts: kit.Column(3), fits: kit.Column(3), length: kit.NewEntry("Your own length"),
	}
	v.length.OnChanged = func(string) { v.showFits() }
	v.figures = kit.Column(kit.Gap,
		kit.Card("Memory of each GPU", kit.Column(4, v.model, v.gpu, kit.Height(92, v.bar), v.parts)),
		kit.Card("Requests that fit", kit.Column(6, v.pool, v.fits), kit.Width(140, v.length)))
	v.content = kit.Column(kit.Gap, v.problem, v.figures)
	return v
}

func (v *sumView) show(setup *scenario.Setup, err error) {
	kit.SetVisible(v.figures, err == nil)
	defer v.content.Refresh()
	if err != nil {
		v.problem.Say(kit.KnobWords(err.Error()), kit.Warn)
		return
	}
	v.setup = setup
	v.problem.Say(kit.KnobWords(strings.Join(describe.MemoryWarnings(setup), "; ")), kit.Warn)
	v.model.SetText(describe.Model(setup.Deployment.Model))
	v.gpu.SetText(describe.GPU(setup.Deployment.GPU))
	pool := []string{"The pool holds " + describe.Pool(setup.Memory) + "."}
	v.pool.SetText(strings.Join(append(pool, describe.Groups(setup.Memory)...), " "))

	parts := describe.MemoryParts(setup)
	v.parts.Objects = nil
	for _, p := range parts {
		name := kit.Width(84, kit.Label(p.Name))
		size := cell(90, figure.Bytes(p.Bytes), kit.Plain)
		why := kit.Grow(1, kit.Label(p.Why).In(kit.Muted).Shrinking())
		v.parts.Add(kit.Row(12, name, size, why))
	}
	v.bar.Set(sumChart(parts))
	v.showFits()
}

func (v *sumView) showFits() {
	fits := describe.Fits(v.setup)
	if own, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(v.length.Text), ",", "")); err == nil && own > 0 {
		fits = describe.Fits(v.setup, own)
	}
	row := func(tone kit.Tone, tokens, inPool, running, limit string) fyne.CanvasObject {
		return kit.Row(12, cell(140, tokens, tone), cell(100, inPool, tone), cell(100, running, tone), kit.Label(limit).In(kit.Muted))
	}
	v.fits.Objects = []fyne.CanvasObject{row(kit.Muted, "Prompt and output", "Fit the pool", "Run at once", "Limit")}
	for _, f := range fits {
		v.fits.Add(row(kit.Plain, figure.Plural(f.Tokens, "token"), figure.Count(f.InPool), figure.Count(f.Running), f.Limiting))
	}
	v.content.Refresh()
}

func cell(width float32, value string, tone kit.Tone) fyne.CanvasObject {
	label := kit.Label(value).In(tone)
	label.Align = fyne.TextAlignTrailing
	return kit.Width(width, label)
}

func sumChart(parts []describe.MemoryPart) *chart.Chart {
	const gib = 1 << 30
	colors := []chart.Color{chart.Series(0), chart.Series(2), chart.Series(1), chart.KV, chart.Muted}
	if len(parts) > len(colors) {
		colors = slices.Insert(colors, 1, chart.Series(5)) // the draft model follows the weights
	}
	bars, total := chart.Bars{Stacked: true, Horizontal: true}, 0.0
	for i, p := range parts {
		size := float64(p.Bytes) / gib
		bars.Series, total = append(bars.Series, chart.BarSeries{Name: p.Name, Color: colors[i], Values: []float64{size}}), total+size
	}
	return &chart.Chart{X: chart.Axis{Suffix: " GiB", Max: total}, Y: chart.Axis{Names: []string{""}}, Layers: []chart.Layer{bars}}
}
