package home

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// RunChart builds one chart of a run. The methods of chart.Run are such functions.
type RunChart func(*chart.Run, chart.View) *chart.Chart

// page is a tab of charts: a row of those that sum the run up, over a stack of those on the time axis.
type page struct {
	name       string
	row, stack []slot
}

// slot is a chart's place on a page. One that has a condition is there only for the runs that meet it.
type slot struct {
	view func(*bench.Bench) fyne.CanvasObject
	when func(workbench.Shown) bool

	build RunChart // in place of view
}

func (s slot) only(when func(workbench.Shown) bool) slot {
	s.when = when
	return s
}

func of(build RunChart) slot { return slot{build: build} }

// ofWhole is the place of a chart that does not follow the zoom.
func ofWhole(build RunChart) slot {
	return of(func(r *chart.Run, v chart.View) *chart.Chart { return r.OfWhole(build(r, v), v) })
}

func tail(metric scenario.Metric) slot {
	return slot{view: func(b *bench.Bench) fyne.CanvasObject { return NewTail(b, metric) }}
}

// pages lists the tabs of charts. A new chart is one more entry here. The last of a stack has no condition.
func pages() []page {
	type r = chart.Run
	hasSessions := func(s workbench.Shown) bool { return s.Run.Summary.Sessions != nil }
	hasWindows := func(s workbench.Shown) bool { return s.Run.Summary.Windows != nil }
	resizes := func(s workbench.Shown) bool { return s.Run.Summary.Fleet != nil }
	isSplit := func(s workbench.Shown) bool { return s.Run.Setup.Prefill != nil }
	mayHit := func(s workbench.Shown) bool { return !lacksPrefixes(s) }
	onlyRecomputes := func(s workbench.Shown) bool {
		wasted := s.Run.Summary.RecomputedTokens
		return lacksPrefixes(s) && wasted != nil && *wasted > 0
	}
	return []page{
		{"Overview",
			[]slot{tail(scenario.TTFT), tail(scenario.ITL)},
			[]slot{of((*r).Allocation), of((*r).Headroom), of((*r).Waiting)}},
		{"Waiting",
			[]slot{ofWhole((*r).TTFTByLength), ofWhole((*r).Causes)},
			[]slot{of((*r).Waiting), of((*r).Queue)}},
		{"Batches",
			[]slot{tail(scenario.TPOT), ofWhole((*r).Chunks)},
			[]slot{of((*r).Allocation), of((*r).Decoding), of((*r).StepTime)}},
		{"Cache",
			[]slot{
				{view: newCacheSizes, when: reusesPrefixes}, {view: newNoPrefixes, when: lacksPrefixes},
				tail(scenario.SessionTime).only(hasSessions), of((*r).Recompute).only(onlyRecomputes)},
			[]slot{
				of((*r).HitsByTier).only(mayHit), of((*r).Recompute).only(mayHit),
				of((*r).HandOffs).only(isSplit), of((*r).Headroom)}},
		{"Service",
			[]slot{tail(scenario.E2E), ofWhole((*r).Outcomes), of((*r).Speed)},
			[]slot{of((*r).Windows).only(hasWindows), of((*r).Replicas).only(resizes), of((*r).Goodput)}},
	}
}

func newTabs(b *bench.Bench, more []Part) *kit.Tabs {
	var tabs []kit.Tab
	for _, p := range pages() {
		tabs = append(tabs, kit.Tab{Name: p.name, Build: func() fyne.CanvasObject { return p.build(b) }})
	}
	for _, p := range more {
		tabs = append(tabs, kit.Tab{Name: p.Name, Build: func() fyne.CanvasObject { return p.Build(b) }})
	}
	all := kit.NewTabs(tabs...)
	offer := func() {
		measured := b.Measures() || (b.Run() != nil && b.Run().Timing == result.Measured)
		for i, p := range more {
			kit.SetVisible(all.Buttons[len(pages())+i], measured || !p.MeasuredOnly || all.Selected() == p.Name)
		}
	}
	all.OnChanged = func(string) { offer() }
	b.On(workbench.RunChanged|workbench.ScenarioChanged, offer)
	return all
}

// leastRowHeight has room for a legend on a line of its own, and for the name of an axis.
const leastRowHeight = 150

func (p page) build(b *bench.Bench) fyne.CanvasObject {
	row := kit.Row(kit.Gap)
	for _, s := range p.row {
		if s.build != nil {
			row.Add(kit.Grow(1, kit.ChartCard(NewChart(b, s.build))))
		} else {
			row.Add(kit.Grow(1, kit.ChartCard(s.view(b))))
		}
	}
	var builds []RunChart
	for _, s := range p.stack {
		builds = append(builds, s.build)
	}
	stack := newStack(b, builds)
	top, card := kit.Grow(1.95, kit.Height(leastRowHeight, row)), kit.ChartCard(stack)
	whole := kit.Column(kit.Gap)
	inStack := 0
	update := func() {
		inRow, now := place(b.Current(), p.row, row), place(b.Current(), p.stack, stack)
		kit.SetVisible(top, inRow > 0)
		if now != inStack {
			inStack = now
			whole.Objects = []fyne.CanvasObject{top, kit.Grow(float32(max(inStack, 2))+0.2, card)}
			whole.Refresh()
		}
	}
	b.On(workbench.RunChanged, update)
	update()
	return container.NewVScroll(whole) // in a low window, so that the knobs and the figures stay
}

// place shows those of a container's charts that apply to a run, and counts them.
func place(shown workbench.Shown, slots []slot, charts *fyne.Container) (count int) {
	for i, s := range slots {
		applies := s.when == nil || shown.Run != nil && s.when(shown)
		kit.SetVisible(charts.Objects[i], applies)
		if applies {
			count++
		}
	}
	return count
}

// NewStack is a card of charts of the current run over one time axis, which the last of them labels.
func NewStack(b *bench.Bench, charts ...RunChart) fyne.CanvasObject {
	return kit.ChartCard(newStack(b, charts))
}

func newStack(b *bench.Bench, charts []RunChart) *fyne.Container {
	stack := kit.Column(0)
	for i, build := range charts {
		weight, last := float32(1), i == len(charts)-1
		if last {
			weight = 1.15
		}
		stack.Add(kit.Grow(weight, NewChart(b, func(r *chart.Run, v chart.View) *chart.Chart {
			c := build(r, v)
			c.X.Hidden = !last
			return c
		})))
	}
	return stack
}

const noRun = "No run yet."

// pinnedCharts is nil while the pinned run is the one that shows.
func pinnedCharts(b *bench.Bench) *chart.Run {
	if b.Pinned() == b.Run() {
		return nil
	}
	return b.Baseline().Charts
}

// NewChart is a view of one chart that follows the current run, the pin and the workbench's time axis.
func NewChart(b *bench.Bench, build RunChart) *kit.ChartView {
	view := kit.NewChartView(b.Time)
	view.OnRequest = b.Select
	update := func() {
		if charts, pinned := b.Current().Charts, pinnedCharts(b); charts != nil {
			selected := b.SelectedOrNone()
			view.SetSourceOf(charts, func(v chart.View) *chart.Chart {
				return charts.Linked(charts.Against(pinned, "pinned", build, v), v, selected)
			})
		} else {
			view.Set(chart.Blank("", noRun))
		}
	}
	b.On(workbench.RunChanged|workbench.PinChanged|workbench.SelectionChanged, update)
	update()
	return view
}

// NewTail is a view of one tail of the current run or its zoomed range, with the pinned run and any overlays.
func NewTail(b *bench.Bench, metric scenario.Metric) *kit.ChartView {
	view := kit.NewChartView(nil)
	view.OnRequest = b.Select
	var drawn *excerpt.Scope
	update := func() {
		scope, extra := b.Figures.Scope(), b.Overlays(metric)
		drawn = scope
		switch {
		case scope.Whole == nil:
			view.Set(chart.Blank("", noRun))
		case scope.Whole != b.Current().Charts && b.Figures.Lagging():
			view.Set(chart.Blank("", "Summing up the zoomed range…"))
		default:
			view.SetSourceOf(scope.Whole, func(chart.View) *chart.Chart { return scope.Tail(metric, extra...) })
		}
	}
	b.On(workbench.OverlayChanged, update)
	b.Figures.On(func() {
		if scope := b.Figures.Scope(); scope != drawn || scope.Whole != b.Current().Charts {
			update()
		}
	})
	update()
	return view
}
