// Package kv is a paged KV pool with prefix caching and least-recently-used
// eviction. It makes vLLM's choices block for block, but works on extents, runs
// of blocks that are named, shared and freed together, so its cost does not
// grow with a prompt's length.
//
// A full block has a name that stands for all tokens up to its end. Blocks
// inside a shared prefix are named after its hash id; any other belongs to its
// request alone, and only gets an extent if the request is preempted, since
// nobody else could ask for it. Blocks that nobody can ask for are anonymous
// and are merely counted.
package kv

import (
	"cmp"
	"math"
)

// Options describe a pool.
type Options struct {
	Blocks       int  // usable blocks
	BlockSize    int  // tokens in a block
	PrefixTokens int  // tokens that one hash id stands for
	Caching      bool // whether blocks are named at all
	UnnamedFirst bool // whether released blocks without a name are reused first
	TrackIDs     bool // whether tables list physical block ids, which costs work per block
}

// Pool hands out blocks.
type Pool struct {
	opts    Options
	free    int
	extents []extent // extents[0] heads the circular free queue, and 0 means no extent
	unused  []int32
	oldest  map[int32]int32 // by name, the extent that has held it longest
	ids     *idLedger       // nil unless ids are tracked
	pieces  []int32         // scratch
}

// anonymous is the name of blocks that no lookup can find.
const anonymous = math.MinInt32

// extent is the blocks at positions lo to hi-1 of the sequences that hold them.
// In the free queue the higher positions stand nearer the front.
type extent struct {
	name       int32
	lo, hi     int32
	refs       int32
	prev, next int32 // in the free queue, while refs is 0
	younger    int32 // the next extent of the same name
	older      int32 // the one before; for the oldest, the youngest
	rest       int32 // where its upper part went when it was split
}

// New returns a pool with every block free.
func New(opts Options) *Pool {
	p := &Pool{opts: opts, extents: make([]extent, 1), oldest: map[int32]int32{}}
	if opts.TrackIDs {
		p.ids = newIDLedger(opts.Blocks)
	}
	p.freeAnonymous(opts.Blocks, false)
	return p
}

// Free is how many blocks could be taken now: unused, or cached and idle.
func (p *Pool) Free() int { return p.free }

// Take removes n blocks, at most Free, from the front of the queue. Taking a
// named block erases its name; this is the only eviction.
func (p *Pool) Take(n int) {
	p.free -= n
	for left := int32(n); left > 0; {
		front := p.extents[0].next
		e := &p.extents[front]
		taken := min(left, e.hi-e.lo)
		e.hi, left = e.hi-taken, left-taken
		if p.ids != nil && e.name != anonymous {
			p.ids.evict(front, int(taken))
		}
		if e.hi == e.lo {
			p.unqueue(front)
			p.discard(front)
		}
	}
}

func (p *Pool) freeAnonymous(n int, front bool) {
	if n == 0 {
		return
	}
	p.free += n
	end, before := p.extents[0].prev, int32(0)
	if front {
		end, before = p.extents[0].next, p.extents[0].next
	}
	if end != 0 && p.extents[end].name == anonymous {
		p.extents[end].hi += int32(n)
		return
	}
	p.enqueue(p.create(extent{name: anonymous, hi: int32(n)}), before)
}

// enqueue links an extent in ahead of another; ahead of 0 is the back of the queue.
func (p *Pool) enqueue(id, before int32) {
	after := p.extents[before].prev
	p.extents[id].prev, p.extents[id].next = after, before
	p.extents[after].next, p.extents[before].prev = id, id
}

func (p *Pool) unqueue(id int32) {
	e := &p.extents[id]
	p.extents[e.prev].next, p.extents[e.next].prev = e.next, e.prev
}

func (p *Pool) create(e extent) int32 {
	if n := len(p.unused); n > 0 {
		id := p.unused[n-1]
		p.unused, p.extents[id] = p.unused[:n-1], e
		return id
	}
	p.extents = append(p.extents, e)
	return int32(len(p.extents) - 1)
}

// register gives a name to positions lo to hi-1 of a table, as its youngest holder.
func (p *Pool) register(t *Table, name, lo, hi int32) {
	id := p.create(extent{name: name, lo: lo, hi: hi, refs: 1})
	if first := p.oldest[name]; first == 0 {
		p.oldest[name], p.extents[id].older = id, id
	} else {
		p.follow(p.extents[first].older, id)
	}
	if p.ids != nil {
		p.ids.assign(id, t.IDs[lo:hi])
	}
	t.spans, t.named = append(t.spans, span{first: id, hi: hi}), hi
}

// follow links an extent in after another of its name.
func (p *Pool) follow(older, id int32) {
	e := &p.extents[id]
	e.older, e.younger = older, p.extents[older].younger
	p.extents[older].younger, p.extents[cmp.Or(e.younger, p.oldest[e.name])].older = id, id
}

func (p *Pool) discard(id int32) {
	p.unused = append(p.unused, id)
	e := &p.extents[id]
	if e.name == anonymous {
		return
	}
	switch first := p.oldest[e.name]; {
	case first != id:
		p.extents[e.older].younger, p.extents[cmp.Or(e.younger, first)].older = e.younger, e.older
	case e.younger != 0:
		p.oldest[e.name], p.extents[e.younger].older = e.younger, e.older
	default:
		delete(p.oldest, e.name)
	}
}

// split cuts an extent at a position inside it and returns the upper part.
func (p *Pool) split(id, at int32) int32 {
	upper := p.extents[id]
	upper.lo = at
	upperID := p.create(upper)
	e := &p.extents[id]
	e.hi, e.rest = at, upperID
	p.follow(id, upperID)
	if e.refs == 0 {
		p.enqueue(upperID, id)
	}
	if p.ids != nil {
		p.ids.split(id, upperID, int(at-e.lo))
	}
	return upperID
}
