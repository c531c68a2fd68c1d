package kv

import (
	"math"
	"math/bits"
)

// Group is a set of layers that take and free their blocks together. It mirrors vLLM's KVCacheGroupSpec.
type Group struct {
	BlockSize int  // tokens in one of its blocks
	Window    int  // of sliding-window attention; 0 keeps every token
	Recurrent bool // a block is the layers' state at its end, as in Mamba's "align" mode
}

// Unbounded is a number of tokens that nothing reaches.
const Unbounded = math.MaxInt32

// Slides reports whether the group frees blocks while its request runs.
func (g *Group) Slides() bool { return g.Window > 0 || g.Recurrent }

// lookBack is how many earlier tokens the next one needs, in a group that slides.
func (g *Group) lookBack() int {
	if g.Recurrent {
		return 1
	}
	return g.Window - 1
}

// skipped counts the leading blocks that are of no use after so many tokens. It mirrors get_num_skipped_tokens.
func (g *Group) skipped(computedTokens int) int {
	if !g.Slides() {
		return 0
	}
	return fullBlocks(max(0, computedTokens-g.lookBack()), g.BlockSize)
}

// spared counts the leading blocks that an admission need not take, since they are hit or skipped.
func (g *Group) spared(hit Hit, startTokens int) int {
	return max(fullBlocks(hit.Tokens, g.BlockSize), g.skipped(startTokens))
}

// hitBlocks is how many blocks in a row a prefix hit must end with, in a group that slides.
func (g *Group) hitBlocks() int { return max(1, BlocksFor(g.lookBack(), g.BlockSize)) }

// Spec is how a model keeps a sequence. Its Holds and Peak serve the memory sum and the scheduler alike.
type Spec struct {
	Groups      []Group
	StateBlocks int // what a sequence holds beside its groups' blocks, whatever its length

	Batches         int // in flight at once; what they read cannot be freed
	ChunkTokens     int // the most that a prompt has in one batch
	DraftsPerStream int // in one batch
	LookaheadTokens int // that a drafter needs blocks for, beyond those scheduled
}

// Holds is the most blocks that a stream of so many tokens holds while it decodes. It
// leaves out the moment in which a recurrent state moves on to its next block.
func (s *Spec) Holds(tokens int) int {
	total := s.StateBlocks
	for i := range s.Groups {
		total += s.blocks(&s.Groups[i], tokens, s.Batches*(1+s.DraftsPerStream)-1, 1)
	}
	return total
}

// Peak is the most blocks that a sequence of so many tokens needs at any time, as when it is computed in
// chunks: a window group then holds those as well as its window. It mirrors max_admission_blocks_per_request.
func (s *Spec) Peak(tokens int) int {
	total := s.StateBlocks
	for i := range s.Groups {
		total += s.peak(&s.Groups[i], tokens)
	}
	return total
}

func (s *Spec) peak(g *Group, tokens int) int {
	return s.blocks(g, tokens, s.Batches*s.ChunkTokens, 1+s.Batches) // a state after each chunk, and the one before
}

func (s *Spec) blocks(g *Group, tokens, beyondWindow, states int) int {
	blocks := BlocksFor(tokens+s.LookaheadTokens, g.BlockSize)
	switch {
	case g.Recurrent:
		return min(blocks, states)
	case g.Window > 0:
		// Tokens that do not begin at a block's start reach into one more.
		return min(blocks, BlocksFor(g.lookBack()+beyondWindow+s.LookaheadTokens, g.BlockSize)+1)
	}
	return blocks
}

// BlocksFor rounds tokens up to blocks. It spares the hot path a division where it can.
func BlocksFor(tokens, blockSize int) int { return fullBlocks(tokens+blockSize-1, blockSize) }

func fullBlocks(tokens, blockSize int) int {
	if blockSize&(blockSize-1) == 0 {
		return tokens >> (bits.TrailingZeros(uint(blockSize)) & 63)
	}
	return tokens / blockSize
}
