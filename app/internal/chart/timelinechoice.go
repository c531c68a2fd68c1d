package chart

import (
	"slices"
	"time"
)

// maxLanes is more than the tallest screen has room for.
const maxLanes = 400

// pool holds the requests of one kind that may get a lane in a view. It is told of them from the longest wait down.
type pool struct {
	count   int
	longest []int32

	// bySlice has the longest wait that began in each slice of the view. The slices are fixed on the run's clock,
	// so that the same requests keep their lanes during a pan.
	bySlice    [maxLanes + 2]ranked
	from       time.Duration
	perTime    float64
	firstSlice int
}

// ranked is a request with its place among a pool's waits, from 1 for the longest. The zero value is none.
type ranked struct{ id, rank int32 }

func newPool(v View) *pool {
	p := &pool{from: v.From, perTime: maxLanes / float64(v.To-v.From)}
	p.firstSlice = p.sliceAt(v.From)
	return p
}

func (p *pool) sliceAt(t time.Duration) int { return int(float64(t) * p.perTime) }

func (p *pool) add(l *lifetime) {
	p.count++
	if len(p.longest) < maxLanes {
		p.longest = append(p.longest, l.id)
	}
	if best := &p.bySlice[p.sliceAt(max(l.arrival, p.from))-p.firstSlice]; best.rank == 0 {
		*best = ranked{l.id, int32(p.count)}
	}
}

// pick fills some lanes with the longest wait of each stretch of the view, so that one bad minute does not take
// them all. Lanes that are left go to the longest of the rest.
func (p *pool) pick(lanes int) (ids []int32) {
	if lanes > 1 {
		perStretch := (len(p.bySlice) + lanes - 2) / (lanes - 1)
		var best ranked
		for i, r := range p.bySlice {
			if r.rank > 0 && (best.rank == 0 || r.rank < best.rank) {
				best = r
			}
			endsStretch := (p.firstSlice+i+1)%perStretch == 0 || i == len(p.bySlice)-1
			if endsStretch && best.rank > 0 {
				ids, best = append(ids, best.id), ranked{}
			}
		}
	}
	for _, id := range p.longest {
		if len(ids) < lanes && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// candidates are the requests in a view.
type candidates struct {
	unserved, waiting *pool
	streaming         *pool // their waits were over before the view begins
}

func candidatesIn(v View, served, unserved []lifetime) candidates {
	c := candidates{newPool(v), newPool(v), newPool(v)}
	for i := range unserved {
		if l := &unserved[i]; l.isIn(v) {
			c.unserved.add(l)
		}
	}
	for i := range served {
		switch l := &served[i]; {
		case !l.isIn(v):
		case l.waitEnd >= v.From:
			c.waiting.add(l)
		default:
			c.streaming.add(l)
		}
	}
	return c
}

func (c *candidates) count() int { return c.unserved.count + c.waiting.count + c.streaming.count }

// choose fills some lanes, in order of arrival. A flood of rejections leaves half of them to the longest waits.
func (c *candidates) choose(lanes int) []int32 {
	ids := c.unserved.pick(max((lanes+1)/2, lanes-c.waiting.count))
	ids = append(ids, c.waiting.pick(lanes-len(ids))...)
	ids = append(ids, c.streaming.pick(lanes-len(ids))...)
	slices.Sort(ids)
	return ids
}
