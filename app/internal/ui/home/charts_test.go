package home

import (
	"slices"
	"testing"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func spotOf(view *kit.ChartView, kind chart.SpotKind, series string) *fyne.PointEvent {
	spots := view.Picture().Spots(kind)
	x, y := view.Picture().Middle(spots[slices.IndexFunc(spots, func(s chart.Spot) bool { return s.Series == series })])
	return &fyne.PointEvent{Position: fyne.NewPos(float32(x), float32(y))}
}

func replayWith(t *testing.T, w *uitest.Window, knob, value string) {
	t.Helper()
	if err := w.Bench.SetKnob(knob, value); err != nil {
		t.Fatal(err)
	}
	w.Settle()
}

func TestAHiddenSeriesStaysHiddenThroughAReplay(t *testing.T) {
	w, _ := open(t)
	view := viewTitled(t, w, "Tokens per iteration")
	budget := func() float64 {
		layers := view.Picture().Chart.Layers
		return layers[len(layers)-1].(chart.Rule).At
	}
	view.Tapped(spotOf(view, chart.OnKey, "budget"))
	if replayWith(t, w, "max_num_batched_tokens", "777"); budget() > 0 {
		t.Errorf("the budget is back, at %v", budget())
	}
	view.Tapped(spotOf(view, chart.OnKey, "budget"))
	if w.Settle(); budget() != 777 {
		t.Errorf("shown again, the budget is at %v", budget())
	}
}

func TestAMaximisedChartFillsTheTabAndFollowsTheRun(t *testing.T) {
	w, s := open(t)
	view, tail := viewTitled(t, w, "Tokens per iteration"), viewTitled(t, w, "TTFT tail")
	place := fyne.CurrentApp().Driver().AbsolutePositionForObject
	size, tailAt, room := view.Size(), place(tail), s.Tabs.Body.Size()
	view.Tapped(spotOf(view, chart.OnButton, ""))
	replayWith(t, w, "max_num_batched_tokens", "777")
	c := view.Picture().Chart
	if view.Size().Height < room.Height-10 || s.Tabs.Body.Size() != room || place(tail).X < w.Canvas().Size().Width {
		t.Errorf("the chart has %v of %v, and a tail is at %v", view.Size(), room, place(tail))
	}
	if c.X.Hidden || !slices.Contains(rulesOf(c), "budget 777") {
		t.Errorf("it has the rules %q, and its time axis is hidden: %v", rulesOf(c), c.X.Hidden)
	}
	if !kit.RestoreChart(w.Window) || kit.RestoreChart(w.Window) {
		t.Error("there was not exactly one chart to restore")
	}
	if w.Settle(); view.Size() != size || place(tail) != tailAt {
		t.Errorf("restored, it has %v and a tail is at %v; want %v and %v", view.Size(), place(tail), size, tailAt)
	}
	view.TypedRune('m')
	if w.Canvas().Focus(tail); view.Maximised() {
		t.Error("the keyboard went to a chart that is out of sight")
	}
}

func TestZoomingMovesNoChartAndItsOverviewPans(t *testing.T) {
	w, _ := open(t)
	view := viewTitled(t, w, "Oldest wait")
	size := view.Size()
	w.Bench.Time.Zoom(0.1, 0)
	w.Settle()
	view.Tapped(spotOf(view, chart.OnOverview, ""))
	shown, whole := w.Bench.Time.View(), w.Bench.Time.Whole()
	if middle := (whole.From + whole.To) / 2; view.Size() != size || shown.From > middle || shown.To < middle {
		t.Errorf("a chart of %v became %v, and shows %+v of %+v", size, view.Size(), shown, whole)
	}
}

func TestLargeTypeInALowWindowLeavesPlotsThatCanBeRead(t *testing.T) {
	w, s := open(t)
	kit.Look{Mode: kit.Light, LargeType: true}.Apply()
	w.Bench.PinCurrent()
	replayWith(t, w, "prefill_floor", "64")
	w.Resize(fyne.NewSize(1190, 640)) // what the rail, the menu and the status bar leave of 1280 × 720
	s.Content.Refresh()
	for _, p := range pages() {
		w.Press(p.name)
		w.Settle()
		for _, view := range uitest.All[*kit.ChartView](w) {
			c := view.Picture().Chart
			if _, top, _, bottom, _ := view.Picture().Area(); c.Empty == "" && bottom-top < 45 {
				t.Errorf("%s on %s has a plot %v pixels high", c.Title, p.name, bottom-top)
			}
		}
	}
}

func TestCacheSaysThatATraceHasNoPrefixes(t *testing.T) {
	w, _ := open(t)
	w.Press("Cache")
	shows(t, w, "This trace has no shared prefixes")
	for _, view := range uitest.All[*kit.ChartView](w) {
		if c := view.Picture().Chart; c.Empty != "" {
			t.Errorf("%s is empty: %s", c.Title, c.Empty)
		}
	}
}

func TestShortMenusReachEveryReplicaOfALargeFleet(t *testing.T) {
	w, _ := open(t)
	replayWith(t, w, "replicas", "131")
	var reached int
	var visit func(items []*fyne.MenuItem)
	visit = func(items []*fyne.MenuItem) {
		if len(items) > 12 {
			t.Errorf("a menu has %d items", len(items))
		}
		for _, item := range items {
			if item.ChildMenu != nil {
				visit(item.ChildMenu.Items)
				continue
			}
			item.Action()
			if reached++; w.Bench.Time.View().Replica != reached {
				t.Fatalf("%q chooses replica %d", item.Label, w.Bench.Time.View().Replica)
			}
		}
	}
	if visit(replicaItems(w.Bench, 1, 131)); reached != 131 {
		t.Errorf("%d replicas can be reached", reached)
	}
}
