// Package reference computes a model's logits in plain Go, to check the GPU
// engine against. It shares only the list of weights with the engine: it takes
// a whole sequence at once, with no batches, pages, tiles or 16-bit sums.
package reference

import (
	"math"
	"slices"

	"tailroom/engine/cuda/internal/wire"
)

type (
	vector []float64
	matrix []vector // by row
)

// Model holds the weights that the worker generates for the same shape.
type Model struct {
	shape   wire.Shape
	weights wire.Weights[matrix]
}

// New generates a model's weights. It is meant for tiny shapes.
func New(shape wire.Shape) *Model {
	significantBits := 8
	if shape.FP16 {
		significantBits = 11
	}
	return &Model{shape, wire.MakeWeights(shape, func(t wire.Tensor) matrix {
		m := make(matrix, t.Rows)
		for i := range t.Rows * t.Columns {
			fraction, exponent := math.Frexp(float64(t.Centre) + float64(t.Spread)*(2*Uniform(t.Stream, uint32(i))-1))
			rounded := math.Ldexp(math.RoundToEven(math.Ldexp(fraction, significantBits)), exponent-significantBits)
			m[i/t.Columns] = append(m[i/t.Columns], rounded)
		}
		return m
	})}
}

// Uniform is the kernels' random number generator: value number index of a stream, between 0 and 1.
func Uniform(stream, index uint32) float64 {
	scramble := func(x uint32) uint32 {
		x = (x ^ x>>16) * 0x85ebca6b
		x = (x ^ x>>13) * 0xc2b2ae35
		return x ^ x>>16
	}
	return (float64(scramble(scramble(stream)+index*0x9e3779b9)>>9) + 0.5) / (1 << 23)
}

// Logits returns the scores of the token that follows each prefix of tokens.
func (m *Model) Logits(tokens []int32) [][]float64 {
	var states matrix
	for _, token := range tokens {
		states = append(states, slices.Clone(m.weights.Embedding[token]))
	}
	for _, layer := range m.weights.Layers {
		for position, mixed := range m.attention(layer, states) {
			states[position].add(layer.Output.times(mixed))
			states[position].add(m.feedForward(layer, states[position]))
		}
	}
	var logits [][]float64
	for _, state := range states {
		logits = append(logits, m.weights.Head[:m.shape.Vocab].times(rmsNorm(state, m.weights.FinalNorm[0])))
	}
	return logits
}

func (m *Model) attention(layer wire.Layer[matrix], states matrix) (mixed matrix) {
	s := m.shape
	var keys, values []matrix // by position, then head
	for position, state := range states {
		projected := layer.QKV.times(rmsNorm(state, layer.AttentionNorm[0]))
		if s.QKVBias {
			projected.add(layer.QKVBias[0])
		}
		heads := matrix(slices.Collect(slices.Chunk(projected, s.HeadDim)))
		for h := range s.Heads + s.KVHeads {
			if s.QKNorm {
				heads[h] = rmsNorm(heads[h], layer.HeadNorms[min(1, h/s.Heads)])
			}
			rotate(heads[h], position)
		}
		keys, values = append(keys, heads[s.Heads:s.Heads+s.KVHeads]), append(values, heads[s.Heads+s.KVHeads:])

		first := 0
		if s.Window > 0 {
			first = max(0, len(keys)-s.Window)
		}
		var all vector
		for h, query := range heads[:s.Heads] {
			all = append(all, attend(query, keys[first:], values[first:], h*s.KVHeads/s.Heads)...)
		}
		mixed = append(mixed, all)
	}
	return mixed
}

func attend(query vector, keys, values []matrix, head int) vector {
	out, total := make(vector, len(query)), 0.0
	for i := range keys {
		weight := math.Exp(query.dot(keys[i][head]) / math.Sqrt(float64(len(query))))
		total += weight
		for d, value := range values[i][head] {
			out[d] += weight * value
		}
	}
	for d := range out {
		out[d] /= total
	}
	return out
}

func rotate(head vector, position int) {
	half := len(head) / 2
	for i := range half {
		sin, cos := math.Sincos(float64(position) / math.Pow(wire.RopeBase, float64(i)/float64(half)))
		head[i], head[half+i] = head[i]*cos-head[half+i]*sin, head[half+i]*cos+head[i]*sin
	}
}

func (m *Model) feedForward(layer wire.Layer[matrix], state vector) vector {
	both := layer.GateUp.times(rmsNorm(state, layer.FFNNorm[0]))
	gate, up := both[:m.shape.FFN], both[m.shape.FFN:]
	for i, g := range gate {
		up[i] *= g / (1 + math.Exp(-g))
	}
	return layer.Down.times(up)
}

func rmsNorm(x, gains vector) vector {
	size := math.Sqrt(x.dot(x)/float64(len(x)) + wire.NormEpsilon)
	out := make(vector, len(x))
	for i := range x {
		out[i] = x[i] / size * gains[i]
	}
	return out
}

func (m matrix) times(x vector) vector {
	out := make(vector, len(m))
	for i, row := range m {
		out[i] = row.dot(x)
	}
	return out
}

func (v vector) dot(w vector) (sum float64) {
	for i, x := range v {
		sum += x * w[i]
	}
	return sum
}

func (v vector) add(w vector) {
	for i, x := range w {
		v[i] += x
	}
}
