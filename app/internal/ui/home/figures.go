package home

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// figures are the headline numbers of the run or of the zoomed range, each with its change from the pinned run.
type figures struct {
	b                     *bench.Bench
	caption               *kit.Text // says what they are of
	latencies             []latencyTile
	never, headroom, slos *tile
	gaps, pace            fyne.CanvasObject // only one of these cards shows
}

// tile is a figure that is defined on hover, and opens the details.
type tile struct {
	*kit.Stat
	button *kit.Pressable
	weight float32 // its share of a card's width
}

// latencyTile shows one percentile of a latency.
type latencyTile struct {
	*tile
	metric     scenario.Metric
	percentile percentile
}

func newFigures(b *bench.Bench) fyne.CanvasObject {
	f := &figures{b: b, caption: kit.Caption("").Shrinking()}
	f.never = f.tile("Never served", "Never served: requests that got no first token, because they were rejected, "+
		"gave up or were still waiting. Percentiles count them as the slowest.")
	f.headroom = f.tile("KV headroom", "KV headroom: the share of the KV cache that was free for new tokens, "+
		"at its lowest. Near 0, requests wait or are preempted.")
	f.headroom.weight = 1.2
	f.slos = f.tile("SLOs", "SLOs (service-level objectives): the limits that you set, such as TTFT p99 within 2 s. "+
		"This verdict is always the whole run's.")
	ttft := card(3, f.latency(scenario.TTFT, p50), f.latency(scenario.TTFT, p95), f.latency(scenario.TTFT, p99))
	f.gaps = card(3, f.latency(scenario.ITL, p50), f.latency(scenario.ITL, p95), f.latency(scenario.ITL, p99))
	// Drafts lengthen the gaps while they speed a stream up, and only TPOT shows the second.
	f.pace = card(3, f.latency(scenario.TPOT, p50), f.latency(scenario.TPOT, p99), f.latency(scenario.ITL, p99))
	cards := kit.Row(kit.Gap, ttft, f.gaps, f.pace, card(4.1, f.never, f.headroom, f.slos))
	b.Figures.On(f.update)
	f.update()
	above := kit.Height(kit.SmallHeight,
		kit.Row(kit.Gap, newPeekTag(b), kit.Grow(1, kit.Inset(2, 0, f.caption)), newWarnings(b), newReplicaMenu(b)))
	return kit.Column(1, above, container.New(onWidth(f.fit), cards))
}

func (f *figures) tile(label, definition string) *tile {
	t := &tile{Stat: kit.NewStat(label), weight: 1}
	t.button = kit.NewPressable(kit.Inset(5, 2, t.Stat), func() { showDetails(f.b) })
	t.button.OnHover = f.b.Explain(definition)
	return t
}

func (f *figures) latency(metric scenario.Metric, p percentile) *tile {
	meanings := map[scenario.Metric]string{
		scenario.TTFT: "TTFT (time to first token): from a request's arrival to its first token. " +
			"%s: %d%% of all requests offered had theirs within this.",
		scenario.ITL: "ITL (inter-token latency): the gap between two tokens of an answer. " +
			"%s: %d%% of all gaps were no longer than this.",
		scenario.TPOT: "TPOT (time per output token): a request's mean gap between tokens. " +
			"%s: %d%% of all requests offered were at least this fast.",
	}
	t := f.tile(describe.Latency(metric)+" "+p.String(), fmt.Sprintf(meanings[metric], p, int(p)))
	f.latencies = append(f.latencies, latencyTile{t, metric, p})
	return t
}

func card(weight float32, tiles ...*tile) fyne.CanvasObject {
	row := kit.Row(0)
	for _, t := range tiles {
		row.Add(kit.Grow(t.weight, t.button))
	}
	return kit.Grow(weight, kit.NewSurface(kit.Inset(5, 2, row)))
}

// onWidth is a layout that fills its room, after telling a function how wide that is.
type onWidth func(width float32)

func (onWidth) MinSize(objects []fyne.CanvasObject) fyne.Size { return objects[0].MinSize() }

func (tell onWidth) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	tell(size.Width)
	objects[0].Resize(size)
}

// fit leaves one figure of each latency card to the details, where nine figures would be clipped.
func (f *figures) fit(width float32) {
	const roomForAll = 720
	for _, t := range f.latencies {
		isSpare := t.percentile == p95 || t.metric == scenario.TPOT && t.percentile == p99
		kit.SetVisible(t.button, !isSpare || width >= kit.Scaled(roomForAll))
	}
}

func speculates(run *result.Run) bool { return run != nil && run.Setup.Used.NumSpeculativeTokens > 0 }

func (f *figures) update() {
	if f.b.Standing() != workbench.Peeking { // so that each figure of the pinned run takes the place of its like
		showsPace := speculates(f.b.Run()) || speculates(f.b.Pinned())
		kit.SetVisible(f.gaps, !showsPace)
		kit.SetVisible(f.pace, showsPace)
	}
	scope := f.b.Figures.Scope()
	if scope.Whole == nil {
		f.caption.Set("No run yet.", kit.Muted)
		tiles := []*tile{f.never, f.headroom, f.slos}
		for _, t := range f.latencies {
			tiles = append(tiles, t.tile)
		}
		for _, t := range tiles {
			f.show(t, reading{value: figure.Absent})
		}
		return
	}
	for _, t := range f.latencies {
		f.show(t.tile, readLatency(scope, t.metric, t.percentile))
	}
	f.show(f.never, readNever(scope.Summaries()))
	f.show(f.headroom, readHeadroom(scope.Summaries()))
	f.show(f.slos, readSLOs(scope))
	words := scopeInWords(scope)
	f.caption.Squeeze = len(scope.Whole.Result().Replicas) < 2 // beside a fleet's menu it would get too small to read
	if shown := f.b.Current(); scope.Part == nil && f.b.Pinned() == nil && shown.Charts == scope.Whole {
		words += " " + describe.Split(shown.Run, shown.Trace)
	}
	f.caption.Set(strings.TrimSpace(words), toneOfScope(scope, f.b.Figures.Lagging()))
}

func toneOfScope(scope *excerpt.Scope, lagging bool) kit.Tone {
	if scope.Part == nil || lagging {
		return kit.Muted
	}
	return kit.Accent
}

func (f *figures) show(t *tile, r reading) {
	if f.b.Figures.Lagging() {
		r.tone, r.noteTone = kit.Muted, kit.Muted
	}
	t.Value.Set(r.value, r.tone)
	t.Set(r.value, r.note, r.noteTone)
}
