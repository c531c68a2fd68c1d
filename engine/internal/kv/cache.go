package kv

import "slices"

// Cache gives their hashes to the blocks that are full at so many tokens. It mirrors cache_blocks.
func (m *Manager) Cache(t *Table, tokens int) {
	if t.HashedTokens < t.sharedTokens {
		m.cacheShared(t, tokens)
	}
	t.HashedTokens = max(t.HashedTokens, tokens)
}

// cacheShared gives extents to the newly hashed blocks that other requests could ask for.
func (m *Manager) cacheShared(t *Table, tokens int) {
	for i := range t.groups {
		g, blocks := &m.opts.Groups[i], &t.groups[i]
		if len(blocks.spans) == 0 {
			continue // a window of one token keeps nothing
		}
		from := m.hashedBlocks(g, t.HashedTokens)
		limit := min(m.hashedBlocks(g, tokens), int32(fullBlocks(t.sharedTokens, g.BlockSize)))
		// The new blocks are in the last span, which is the sequence's own.
		for at := max(from, blocks.spans[len(blocks.spans)-1].lo); at < limit; {
			hash, end := m.hashAt(t, i, at, limit)
			retained := m.retains(t, g, at)
			for next := at + 1; m.isSparse(g) && next < end; next++ {
				if m.retains(t, g, next) != retained {
					end = next
				}
			}
			if retained {
				m.carveExtent(t, i, extent{hash: hash, lo: at, hi: end, refs: 1})
			}
			at = end
		}
	}
}

// carveExtent makes an extent of a part of a group's last span.
func (m *Manager) carveExtent(t *Table, group int, e extent) {
	id := m.pool.create(e)
	m.pool.register(id)
	if m.pool.ids != nil {
		m.pool.ids.assign(id, t.IDs[e.lo:e.hi])
	}
	if m.opts.Groups[group].Recurrent {
		m.freshStates = append(m.freshStates, e)
	}
	blocks := &t.groups[group]
	own := blocks.spans[len(blocks.spans)-1]
	blocks.spans = blocks.spans[:len(blocks.spans)-1]
	for _, s := range [...]span{{lo: own.lo, hi: e.lo}, {lo: e.lo, hi: e.hi, extent: id}, {lo: e.hi, hi: own.hi}} {
		if s.lo < s.hi {
			blocks.spans = append(blocks.spans, s)
		}
	}
}

// Uncache takes back the hashes that Cache has just given to the blocks past computedTokens.
func (m *Manager) Uncache(t *Table, computedTokens int) {
	t.HashedTokens = min(t.HashedTokens, computedTokens)
	for i := range t.groups {
		computed := m.hashedBlocks(&m.opts.Groups[i], computedTokens)
		for j, s := range slices.Backward(t.groups[i].spans) {
			if s.lo < computed {
				break
			}
			if s.extent != 0 {
				m.pool.discard(s.extent)
				t.groups[i].spans[j].extent = 0
			}
		}
	}
}

// hashedBlocks is how many of a group's positions are hashed at so many tokens.
func (m *Manager) hashedBlocks(g *Group, tokens int) int32 {
	if g.BlockSize != m.alignment {
		tokens = m.aligned(tokens)
	}
	return int32(fullBlocks(tokens, g.BlockSize))
}

func (m *Manager) isSparse(g *Group) bool { return m.opts.Sparse && g.Slides() }

// retains reports whether a full block gets a hash. Under sparse retention only those do that a hit needs
// at the prompt's end, at the junction, or at a multiple of the interval. It mirrors reachable_block_mask.
func (m *Manager) retains(t *Table, g *Group, position int32) bool {
	if !m.isSparse(g) {
		return true
	}
	at, need := int(position), g.hitBlocks()
	if m.opts.DropsLastHit && !g.Recurrent {
		at-- // the run goes one block past the hit's end
		need++
	}
	if interval := m.opts.RetentionInterval / g.BlockSize; m.opts.RetentionInterval > 0 {
		if need >= interval || (at >= 0 && at%interval >= interval-need) {
			return true
		}
	}
	endsRunAt := func(tokens int) bool {
		end := m.aligned(tokens) / g.BlockSize
		return at < end && at >= end-need
	}
	return endsRunAt(t.promptTokens-1) || (t.junction > 0 && endsRunAt(t.junction))
}
