package wire

import (
	"fmt"
	"math"
	"math/bits"
	"time"
)

// Constants of the forward pass that do not bear on its speed, and so are the same for every model.
const (
	RopeBase    = 10000
	NormEpsilon = 1e-5
)

// Shape is a dense decoder of the Llama, Qwen or Mistral kind.
type Shape struct {
	Layers, Hidden, FFN, Vocab int
	Heads, KVHeads, HeadDim    int
	Window                     int // keys that a query sees in every layer; 0 for all

	FP16           bool // and not bf16
	TiedEmbeddings bool
	QKVBias        bool
	QKNorm         bool // RMSNorm on each query and key head
}

// Validate says why the kernels cannot run a shape.
func (s Shape) Validate() error {
	switch {
	case min(s.Layers, s.Hidden, s.FFN, s.Vocab, s.Heads, s.KVHeads) < 1 || s.Window < 0:
		return fmt.Errorf("its shape is incomplete: %+v", s)
	case s.HeadDim != 64 && s.HeadDim != 128:
		return fmt.Errorf("its head size is %d, and the kernels take 64 or 128", s.HeadDim)
	case s.Heads%s.KVHeads != 0 || s.Group() > 16:
		return fmt.Errorf("it has %d query heads on %d KV heads, and the kernels take a whole number, up to 16, on each", s.Heads, s.KVHeads)
	case s.Hidden%8 != 0 || s.FFN%8 != 0 || s.Hidden > 16384:
		return fmt.Errorf("its widths are %d and %d, and the kernels take multiples of 8, the first at most 16384", s.Hidden, s.FFN)
	}
	return nil
}

// Group is the number of query heads that share a KV head.
func (s Shape) Group() int { return s.Heads / s.KVHeads }

// QKVWidth is the width of the fused projection: query heads, key heads, value heads.
func (s Shape) QKVWidth() int { return (s.Heads + 2*s.KVHeads) * s.HeadDim }

// PaddedVocab is the width of a row of logits. cuBLAS is fastest on aligned rows.
func (s Shape) PaddedVocab() int { return (s.Vocab + 63) / 64 * 64 }

// KVBytesPerToken is what one token takes in the pool, over all layers.
func (s Shape) KVBytesPerToken() int64 { return int64(s.Layers) * int64(s.KVHeads*s.HeadDim) * 4 }

// Tensor is a row-major matrix of random 16-bit values, uniform in Centre ±
// Spread. Its values follow from Stream alone. With no Rows it is absent.
type Tensor struct {
	Stream         uint32
	Rows, Columns  int
	Centre, Spread float32
}

// Bytes is the tensor's size.
func (t Tensor) Bytes() int64 { return 2 * int64(t.Rows) * int64(t.Columns) }

// Layer lists one layer's weights. A matrix has a row for each output.
type Layer[T any] struct {
	AttentionNorm, QKV, QKVBias T
	HeadNorms                   T // a query head's gains, then a key head's
	Output, FFNNorm             T
	GateUp, Down                T
}

// Weights lists a model's weights, as descriptions, values or addresses.
type Weights[T any] struct {
	Embedding, FinalNorm, Head T
	Layers                     []Layer[T]
}

// MakeWeights calls build for each tensor of a shape. Their scales keep
// activations near 1, and make attention peaked, as it is in a trained model.
func MakeWeights[T any](s Shape, build func(Tensor) T) Weights[T] {
	stream := uint32(0)
	tensor := func(rows, columns int, centre, spread float32) T {
		stream++
		return build(Tensor{stream, rows, columns, centre, spread})
	}
	matrix := func(rows, columns int, gain float64) T {
		return tensor(rows, columns, 0, float32(gain*math.Sqrt(3/float64(columns))))
	}
	gains := func() T { return tensor(1, s.Hidden, 1, 0.5) }

	w := Weights[T]{FinalNorm: gains(), Head: matrix(s.PaddedVocab(), s.Hidden, 1)}
	if w.Embedding = w.Head; !s.TiedEmbeddings {
		w.Embedding = tensor(s.PaddedVocab(), s.Hidden, 0, 1)
	}
	for range s.Layers {
		l := Layer[T]{
			AttentionNorm: gains(), QKV: matrix(s.QKVWidth(), s.Hidden, 1.3), Output: matrix(s.Hidden, s.Heads*s.HeadDim, 1),
			FFNNorm: gains(), GateUp: matrix(2*s.FFN, s.Hidden, 1), Down: matrix(s.Hidden, s.FFN, 1),
		}
		if s.QKVBias {
			l.QKVBias = tensor(1, s.QKVWidth(), 0, 0.5)
		}
		if s.QKNorm {
			l.HeadNorms = tensor(2, s.HeadDim, 1.3, 0.5)
		}
		w.Layers = append(w.Layers, l)
	}
	return w
}

// Config is what the worker allocates for.
type Config struct {
	Shape                   Shape
	Budget, MaxSeqs, MaxLen int // the most tokens and sequences in a step, and the longest context
	BlockSize               int

	// The pool gets Blocks blocks, the null block included, or as many as fit
	// the card's free memory if that is at least MinBlocks.
	Blocks, MinBlocks int

	WarmUp time.Duration // how long to run full steps for, so that the card's clocks settle
}

// Validate says why the worker cannot run a configuration, naming the knob.
func (c Config) Validate() error {
	const mostTokens, mostSeqs, longest = 1 << 18, 1 << 14, 1 << 24 // what a kernel's grid and indices allow
	switch {
	case c.BlockSize < 1 || bits.OnesCount(uint(c.BlockSize)) != 1:
		return fmt.Errorf("block_size is %d, and the kernels take a power of two", c.BlockSize)
	case c.Budget < 1 || c.Budget > mostTokens:
		return fmt.Errorf("max_num_batched_tokens is %d, and the kernels take 1 to %d", c.Budget, mostTokens)
	case c.MaxSeqs < 1 || c.MaxSeqs > mostSeqs:
		return fmt.Errorf("max_num_seqs is %d, and the kernels take 1 to %d", c.MaxSeqs, mostSeqs)
	case c.MaxLen < 1 || c.MaxLen > longest:
		return fmt.Errorf("max_model_len is %d, and the kernels take 1 to %d", c.MaxLen, longest)
	case c.MinBlocks < 2 || c.Blocks < c.MinBlocks:
		return fmt.Errorf("a pool of %d to %d blocks leaves none beside the null block", c.MinBlocks, c.Blocks)
	}
	return c.Shape.Validate()
}
