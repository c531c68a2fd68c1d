package engine

import (
	"math"
	"math/bits"
	"sort"
)

// Layout is what the scheduler must know of the KV pool and of how a model uses it.
type Layout struct {
	Blocks int `json:"blocks"` // the whole pool, the null block included

	// Window is the model's sliding window in tokens, or 0. A block then stands
	// for the full-attention layers only, and a sequence holds WindowShare more
	// blocks for each of its blocks up to the window's length.
	Window      int     `json:"window,omitempty"`
	WindowShare float64 `json:"window_share,omitempty"`

	// StateBlocks is what a sequence holds whatever its length, such as the
	// state of linear-attention layers.
	StateBlocks int `json:"state_blocks,omitempty"`
}

// extra is what a sequence of so many blocks holds beside them.
func (l *Layout) extra(blocks, blockSize int) int {
	if l.Window == 0 {
		return l.StateBlocks
	}
	return l.StateBlocks + int(math.Ceil(l.WindowShare*float64(min(blocks, blocksFor(l.Window, blockSize)))))
}

// Holds is how many blocks a sequence with KV for so many tokens holds.
func (l *Layout) Holds(tokens, blockSize int) int {
	blocks := blocksFor(tokens, blockSize)
	return blocks + l.extra(blocks, blockSize)
}

// LongestSequence is the most tokens of one sequence that the pool can hold.
func (l *Layout) LongestSequence(blockSize int) int {
	return blockSize * sort.Search(l.Blocks, func(blocks int) bool {
		return blocks+1+l.extra(blocks+1, blockSize) >= l.Blocks
	})
}

// blocksFor is ceilDiv for the hot path, where a 64-bit division would cost more than all else.
func blocksFor(tokens, blockSize int) int {
	if blockSize&(blockSize-1) == 0 {
		return (tokens + blockSize - 1) >> (bits.TrailingZeros(uint(blockSize)) & 63)
	}
	return ceilDiv(tokens, blockSize)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
