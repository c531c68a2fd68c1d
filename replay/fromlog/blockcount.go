package fromlog

import (
	"cmp"
	"math"
	"slices"

	"tailroom/engine"
	"tailroom/internal/vllmrelease"
)

func (p *serverPool) hasWindow() bool {
	return slices.ContainsFunc(p.Memory.Layout.Groups.List(), func(g engine.KVGroup) bool { return g.Window > 0 })
}

// isUniform reports whether every layer holds every token.
func (p *serverPool) isUniform() bool { return !p.hasWindow() && p.Memory.StateBytes == 0 }

// countedBlocks is the range of block counts that give the log's count
// of tokens. It is 0 where the log has no count, or its meaning is unknown.
func (p *serverPool) countedBlocks() (least, most float64) {
	switch {
	case p.tokens > 0:
	case p.oneGroup: // blocks were not enlarged then
		least = math.Floor(p.blocks * float64(p.Memory.BlockSize) / p.blockTokens)
		return least, least
	default:
		return p.blocks, p.blocks
	}
	length := float64(cmp.Or(p.Given.MaxModelLen, p.Deployment.Model.MaxLen))
	byConcurrency := p.release >= vllmrelease.TokensByConcurrency
	if p.concurrency > 0 { // the figures say more than the version, since a nightly build has the next release's rules
		const roundedTo = 0.01
		byConcurrency = math.Abs(p.tokens/length-p.concurrency) <= roundedTo
	}
	switch {
	case p.oneGroup || p.release < vllmrelease.HybridKVManager:
		least = math.Floor(p.tokens / p.blockTokens)
		return least, least
	// A window is sized with one chunk in some releases, and with two in others.
	case !p.isUniform() && p.release == vllmrelease.Newest && (p.concurrency == 0 || byConcurrency && p.hasWindow()):
		return 0, 0
	case byConcurrency && (!p.isUniform() || math.Mod(p.tokens, p.blockTokens) != 0):
		least = math.Ceil(p.tokens * float64(p.longestRequestBlocks(int(length))) / length)
		return least, least
	}
	groups, smallestBlock := p.groupsAndSmallestBlock()
	least = math.Floor(p.tokens/smallestBlock) * groups // the tokens are one group's share, rounded down
	return least, least + groups - 1
}

// layout is the model's, with the block size that the log gives.
func (p *serverPool) layout() engine.Layout {
	layout := p.Memory.Layout
	if p.alignedBlockSize > 0 {
		for i := range layout.Groups.List() {
			layout.Groups[i].BlockSize = int(p.alignedBlockSize)
		}
	}
	return layout
}

func (p *serverPool) groupsAndSmallestBlock() (groups, smallestBlock float64) {
	layout := p.layout()
	count, smallest := 0, int(p.blockTokens)
	for _, g := range layout.Groups.List() {
		count += g.Count
		smallest = min(smallest, cmp.Or(g.BlockSize, p.Memory.BlockSize))
	}
	if !layout.Groups[0].Recurrent { // each group that is not cached is a state, and one more for each draft
		count += layout.StateBlocks / (1 + layout.DraftsPerStream)
	}
	return float64(max(count, 1)), float64(smallest)
}

// longestRequestBlocks is what get_max_concurrency_for_kv_cache_config divides the pool by. Unlike
// the scheduler, it leaves out a drafter's look-ahead, and takes all chunks in flight as one.
func (p *serverPool) longestRequestBlocks(length int) int {
	layout := p.layout()
	if p.release >= vllmrelease.WindowHoldsTwoChunks {
		layout.ChunkTokens *= layout.BatchesInFlight
	}
	layout.BatchesInFlight, layout.LookaheadTokens = 1, 0
	blocks := layout.Peak(length, p.Memory.BlockSize)
	for _, g := range layout.Groups.List() {
		// vLLM allows a window one block more, also where the whole request lies within it.
		size := cmp.Or(g.BlockSize, p.Memory.BlockSize)
		if g.Window > 0 && (g.Window-2+layout.ChunkTokens)/size >= (length-1)/size {
			blocks += g.Count
		}
	}
	return blocks
}
