package kv

import "slices"

// Slide frees the blocks that have left their windows once so many tokens are processed.
// It mirrors remove_skipped_blocks.
func (m *Manager) Slide(t *Table, processedTokens int) {
	if processedTokens < t.slidesAt {
		return
	}
	t.slidesAt = Unbounded
	for i := range t.groups {
		g := &m.opts.Groups[i]
		if !g.Slides() {
			continue
		}
		skipped := g.skipped(processedTokens)
		m.freeBelow(t, i, int32(skipped))
		t.slidesAt = min(t.slidesAt, (skipped+1)*g.BlockSize+g.lookBack())
	}
}

// Release frees all of a table's blocks and leaves it empty. Those with hashes stay cached;
// unless the request may resume, its own can never be found again. It mirrors KVCacheManager.free.
func (m *Manager) Release(t *Table, mayResume bool) {
	m.freeUnhashed(int32(m.opts.StateBlocks))
	for i := range t.groups {
		m.freeBelow(t, i, Unbounded)
		t.groups[i].end = 0
	}
	if mayResume {
		m.park(t)
	}
	t.IDs, t.freed = t.IDs[:0], t.freed[:0]
	t.HashedTokens, t.coveredTokens, t.held = 0, 0, 0
}

// freeBelow frees a group's blocks before a position, from the last to the first.
func (m *Manager) freeBelow(t *Table, group int, limit int32) {
	blocks := &t.groups[group]
	whole := 0
	for whole < len(blocks.spans) && blocks.spans[whole].hi <= limit {
		whole++
	}
	if whole < len(blocks.spans) && blocks.spans[whole].lo < limit {
		s := &blocks.spans[whole]
		lower := span{lo: s.lo, hi: limit, extent: s.extent}
		s.lo = limit
		if s.extent != 0 {
			s.extent = m.pool.cut(s.extent, limit)
		}
		m.freeSpan(t, group, lower)
	}
	if whole == 0 {
		return
	}
	for _, s := range slices.Backward(blocks.spans[:whole]) {
		m.freeSpan(t, group, s)
	}
	blocks.spans = blocks.spans[:copy(blocks.spans, blocks.spans[whole:])]
}

func (m *Manager) freeSpan(t *Table, group int, s span) {
	t.held -= int(s.hi - s.lo)
	if s.extent != 0 {
		m.pool.drop(s.extent, s.hi)
		return
	}
	if ids := m.pool.ids; ids != nil {
		ids.spare = append(ids.spare, t.IDs[s.lo:s.hi]...)
	}
	g, hashed := &m.opts.Groups[group], s.lo
	if m.opts.Caching {
		hashed = min(s.hi, max(s.lo, m.hashedBlocks(g, t.HashedTokens)))
	}
	m.freeUnhashed(s.hi - hashed)
	for hi := hashed; hi > s.lo; {
		lo, retained := s.lo, true
		if m.isSparse(g) {
			lo, retained = hi-1, m.retains(t, g, hi-1)
			for lo > s.lo && m.retains(t, g, lo-1) == retained {
				lo--
			}
		}
		if retained {
			t.freed = append(t.freed, freedRun{group: int32(group), lo: lo, hi: hi, ticket: m.pool.freeToBack(hi - lo)})
		} else {
			m.freeUnhashed(hi - lo)
		}
		hi = lo
	}
}

func (m *Manager) freeUnhashed(blocks int32) {
	switch {
	case blocks == 0:
	case m.opts.UnhashedFirst:
		m.pool.freeToFront(blocks)
	default:
		m.pool.freeToBack(blocks)
	}
}

// park makes a preempted request's own blocks findable, as far as they are still
// in the free queue. That queue is short, or nobody would have been preempted.
func (m *Manager) park(t *Table) {
	id := m.pool.extents[0].prev
	for _, run := range slices.Backward(t.freed) {
		id = m.pool.findTicket(id, run.ticket)
		if id == 0 {
			return // and all that it freed earlier is gone too
		}
		id = m.pool.rehash(id, run.ticket, t.ownHash(int(run.group)), run.lo, run.hi)
		t.parked = true
		if m.pool.ids != nil {
			m.pool.ids.reclaim(id, t.IDs[run.lo:run.hi])
		}
	}
}
