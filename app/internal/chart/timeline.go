package chart

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Timeline gives each request a lane on the time axis: its wait by cause, its chunks, its preemptions and its stream.
// Where there are more requests than lanes, it shows the never served and each stretch's longest wait, and says so.
// keep chooses the requests, or is nil for all. The selected one, or none for -1, always has a lane.
func (r *Run) Timeline(keep func(*result.Request) bool, selected int) Source {
	kept := sync.OnceValues(func() (served, unserved []lifetime) {
		index := r.timeline()
		if keep == nil {
			return index.served, index.unserved
		}
		isKept := make([]bool, len(r.run.Requests))
		for id := range isKept {
			isKept[id] = keep(&r.run.Requests[id])
		}
		only := func(all []lifetime) []lifetime {
			return slices.DeleteFunc(slices.Clone(all), func(l lifetime) bool { return !isKept[l.id] })
		}
		return only(index.served), only(index.unserved)
	})
	return func(v View) *Chart {
		const title = "Timeline"
		if len(r.run.Requests) == 0 {
			return Blank(title, noRequests)
		}
		v = r.complete(v)
		served, unserved := kept()
		l := &lanes{index: r.timeline(), view: v, candidates: candidatesIn(v, served, unserved), selected: -1}
		l.filtered = keep != nil
		if selected >= 0 && selected < len(r.run.Requests) {
			if own := l.index.lifetimeOf(selected); own.isIn(v) {
				l.selected = int32(selected)
			}
		}
		return &Chart{
			Title: title, X: v.Axis(), Y: Axis{Names: []string{""}}, Layers: []Layer{l},
			Request: func(h Hit) (int, bool) { return h.Index, h.Layer == 0 },
		}
	}
}

// lanes is the layer of a timeline. How many requests it shows depends on the height that it is drawn at.
type lanes struct {
	index *timelineIndex
	view  View
	candidates
	selected int32 // or -1
	filtered bool
}

// The distance from one lane to the next.
const (
	thinnestLane = 5.0
	thickestLane = 18.0
)

// laneLayout is which request has which row of a frame.
type laneLayout struct {
	ids        []int32 // from the top
	top, pitch float64
}

func (l *lanes) layOut(f *frame) laneLayout {
	top := math.Round(f.area.top - lineHeight*f.u) // under the caption
	height, thinnest := top-f.area.bottom, math.Round(thinnestLane*f.u)
	room := min(max(int(height/thinnest), 1), maxLanes)
	ids := l.choose(room)
	if l.selected >= 0 && !slices.Contains(ids, l.selected) {
		ids = append(l.choose(room-1), l.selected)
		slices.Sort(ids)
	}
	pitch := min(max(height/float64(max(len(ids), 1)), thinnest), thickestLane*f.u)
	return laneLayout{ids, top, math.Floor(pitch)}
}

// caption says which requests have a lane.
func (l *lanes) caption(ids []int32) string {
	all := figure.Plural(l.count(), "request")
	if l.filtered {
		all = figure.Plural(l.count(), "filtered request")
	}
	unserved := 0
	for _, id := range ids {
		if isNeverServed(l.index.run, &l.index.run.Requests[id]) {
			unserved++
		}
	}
	switch {
	case len(ids) >= l.count():
		return all + " under way here."
	case unserved == len(ids):
		return fmt.Sprintf("%d of %s under way here, taken from those never served.", len(ids), all)
	case unserved > 0:
		return fmt.Sprintf("%d of %s under way: %d of the %s never served, and the longest wait of each stretch.",
			len(ids), all, unserved, figure.Count(max(l.unserved.count, unserved)))
	}
	return fmt.Sprintf("%d of %s under way here: the longest wait of each stretch.", len(ids), all)
}

func (l *lanes) drawCaption(f *frame, at laneLayout) {
	words := l.caption(at.ids)
	long, short := " This run was measured from outside, so its waits have no causes.", " Causes were not measured."
	if l.index.run.HasCauses() {
		long = " Stripes are each cause's share of a wait, not when it applied."
		short = " Stripes are shares of a wait."
	}
	endings := []string{long, short}
	if len(at.ids) < l.count() {
		endings = slices.Insert(endings, 0, " Zoom in for more."+long)
	}
	fits := func(ending string) bool { return f.measure(f.small, words+ending) <= f.area.width() }
	if i := slices.IndexFunc(endings, fits); i >= 0 {
		words += endings[i]
	}
	f.fill(f.theme.Background, box{f.area.left - f.u, f.area.right + f.u, at.top, f.area.top + f.u})
	f.text(f.small, f.theme.Faint, f.area.left, f.area.top-5*f.u, alignLeft, f.fit(f.small, words, f.area.width()))
}

func (*lanes) extend(_, _ *extent) {}

func (l *lanes) draw(f *frame, _ Color) {
	at, run := l.layOut(f), l.index.run
	l.drawCaption(f, at)
	var steps stepCursor
	for i, id := range at.ids {
		top := at.top - float64(i)*at.pitch
		row := box{f.area.left, f.area.right, top - at.pitch + math.Max(f.hairline(), math.Floor(at.pitch/6)), top}
		middle, label := (row.top+row.bottom)/2, strconv.Itoa(int(id))
		switch {
		case id == l.selected:
			f.fill(f.theme.tint(Ink, 0.14), box{row.left, row.right, row.bottom - f.hairline(), row.top + f.hairline()})
			f.text(f.small, f.theme.Text, row.left-4*f.u, middle, alignRight, label)
		case at.pitch >= (smallText+1)*f.u:
			f.text(f.small, f.theme.Faint, row.left-4*f.u, middle, alignRight, label)
		}
		work := l.index.workOn(id, l.view, &steps)
		(&lane{f, run, &run.Requests[id], row}).draw(&work)
	}
}

// keys are those of the whole run, so that the legend keeps still while the view moves.
func (l *lanes) keys(Color) (keys []key) {
	x := l.index
	add := func(when bool, layer Layer) {
		if when {
			keys = append(keys, layer.keys(Auto)...)
		}
	}
	for cause := range engine.NumCauses {
		shows := x.hasCause[cause] || cause == engine.CausePreempted && x.hasPreemptions
		add(shows, Area{Name: cause.String(), Color: CauseColor(cause)})
	}
	add(x.hasBareWaits, Area{Name: "before the first token", Color: Muted})
	add(x.hasBlanks, Area{Name: "first token not recorded", Color: Muted, Pale: true})
	add(true, Area{Name: "decode", Color: Decode, Pale: true})
	add(x.hasPreemptions, Points{Name: "preemption", Color: Ink, Shape: Triangle})
	add(len(x.unserved) > 0, Points{Name: "never served", Color: Missed, Shape: Cross})
	add(x.hasCutOffs, Points{Name: "cut off", Color: Ink, Shape: Ring})
	return keys
}

func (l *lanes) probe(f *frame, _, y float64, _ Color) (probed, bool) {
	at := l.layOut(f)
	row := int(math.Floor((at.top - y) / at.pitch))
	if row < 0 || row >= len(at.ids) {
		return probed{}, false
	}
	id := int(at.ids[row])
	return probed{Reading: describeLane(l.index.run, id), index: id, alone: true}, true
}

func describeLane(run *result.Run, id int) Reading {
	const mostCauses = 3
	q := &run.Requests[id]
	rows := []Row{
		{Auto, "tokens", figure.Count(q.Input) + " in, " + figure.Count(q.Output) + " out"},
		{Auto, "TTFT", run.LatencyOf(q, scenario.TTFT).String()},
	}
	causes := rankedCauses(q)
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		rows = append(rows, Row{CauseColor(cause), cause.String(), result.Latency(q.Parts[cause]).String()})
	}
	if q.Preemptions > 0 {
		rows = append(rows, Row{Auto, "preempted", figure.Plural(q.Preemptions, "time")})
	}
	switch e2e := run.LatencyOf(q, scenario.E2E); {
	case q.Reason == engine.NeverSent:
		rows = append(rows, Row{Auto, "never sent", "its session had stopped"})
	case e2e == result.Never:
		outcome := strings.ReplaceAll(q.Outcome.String(), "_", " ")
		rows = append(rows, Row{Auto, outcome, "after " + result.Latency(q.End-q.Arrival).String()})
	default:
		rows = append(rows, Row{Auto, "E2E", e2e.String()})
	}
	title := fmt.Sprintf("Request %d (%s) at %s", id, run.Classes[q.Class], figure.Instant(q.Arrival))
	return Reading{Title: title, Rows: rows}
}
