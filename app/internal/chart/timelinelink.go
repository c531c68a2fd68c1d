package chart

import (
	"slices"
	"sort"
	"strconv"
	"time"

	"tailroom/engine"
)

// Linked ties a chart over time to the timeline. The wait of the selected request, or none for -1, is marked on it,
// and a click on a moment names the request that was worst off then. Any other chart is returned as it is.
func (r *Run) Linked(c *Chart, v View, selected int) *Chart {
	if c.X.Unit != Seconds {
		return c
	}
	linked := *c
	v = r.complete(v)
	if linked.Request == nil {
		linked.Request = func(h Hit) (int, bool) { return r.worstAround(moment(h.X), v) }
	}
	if selected >= 0 && selected < len(r.run.Requests) {
		q := &r.run.Requests[selected]
		linked.Layers = append(slices.Clip(c.Layers), waitMark{selected, interval{q.Arrival, q.WaitEnd()}})
	}
	return &linked
}

// worstAround is the request with the longest wait of those that waited within a few pixels of a moment, or else of
// those that were streaming. It reads the run and not the timeline's index, which may not have been built.
func (r *Run) worstAround(at time.Duration, v View) (id int, ok bool) {
	reach := (v.To - v.From) / time.Duration(v.Bins)
	id, longest, waits := -1, time.Duration(-1), false
	for i := range r.run.Requests {
		q := &r.run.Requests[i]
		if q.Arrival > at+reach {
			break
		}
		if q.End < at-reach || !r.IsOn(v.Replica, i) {
			continue
		}
		wait, isWaiting := q.WaitEnd()-q.Arrival, q.WaitEnd() >= at-reach
		if isWaiting && !waits || isWaiting == waits && wait > longest {
			id, longest, waits = i, wait, isWaiting
		}
	}
	return id, id >= 0
}

// IsOn reports whether a request ended on a replica, numbered as in a View, or was handed off from it.
func (r *Run) IsOn(replica, id int) bool {
	q := &r.run.Requests[id]
	if replica == 0 || q.Reason == engine.NeverSent {
		return replica == 0
	}
	if int(q.Replica) == replica-1 {
		return true
	}
	transfers := r.run.Transfers
	i := sort.Search(len(transfers), func(i int) bool { return transfers[i].End >= q.Arrival })
	for ; i < len(transfers) && transfers[i].End <= q.End; i++ {
		if int(transfers[i].Request) == id {
			return int(transfers[i].From) == replica-1
		}
	}
	return false
}

// waitMark shows, on another chart, when a request waited for its first token.
type waitMark struct {
	id int
	interval
}

func (waitMark) extend(_, _ *extent) {}

func (waitMark) keys(Color) []key { return nil }

func (waitMark) probe(*frame, float64, float64, Color) (probed, bool) { return probed{}, false }

func (m waitMark) draw(f *frame, _ Color) {
	from, to := m.from.Seconds(), m.to.Seconds()
	if to < f.x.Min || from > f.x.Max {
		return
	}
	Shade{From: from, To: to}.draw(f, Muted)
	for _, edge := range []float64{from, to} {
		if x := f.x.place(edge); edge >= f.x.Min && edge <= f.x.Max {
			f.fill(f.theme.Text, box{x, x + f.hairline(), f.area.bottom, f.area.top})
		}
	}
	label := "request " + strconv.Itoa(m.id)
	width := f.measure(f.small, label) + 6*f.u
	left := f.x.within(from) - width
	if left < f.area.left {
		left = f.x.within(from) + f.hairline()
	}
	f.fill(f.theme.Text, box{left, left + width, f.area.top - (smallText+3)*f.u, f.area.top})
	f.text(f.small, f.theme.Background, left+3*f.u, f.area.top-(smallText+3)*f.u/2, alignLeft, label)
}
