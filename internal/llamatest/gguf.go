package llamatest

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
)

// The shape of the tiny model.
const (
	layers    = 2
	width     = 128
	heads     = 4
	kvHeads   = 2
	ffn       = 384
	vocab     = 1024
	context   = 8192
	firstWord = 3 + 256 // after the control tokens and the bytes
)

// GGUF's codes for value types, and for token types.
const (
	ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray = 4, 5, 6, 8, 9
	tokenNormal, tokenUnknown, tokenControl, tokenByte        = 1, 2, 3, 6
)

// gguf builds a version 3 file whose tensors are all float32.
type gguf struct {
	metadata, directory, data []byte
	keys, tensors             uint64
}

var le = binary.LittleEndian

func appendText(out []byte, text string) []byte {
	return append(le.AppendUint64(out, uint64(len(text))), text...)
}

func (g *gguf) key(name string, kind uint32) {
	g.keys++
	g.metadata = le.AppendUint32(appendText(g.metadata, name), kind)
}

func (g *gguf) number(name string, kind, bits uint32) {
	g.key(name, kind)
	g.metadata = le.AppendUint32(g.metadata, bits)
}

func (g *gguf) text(name, value string) {
	g.key(name, ggufString)
	g.metadata = appendText(g.metadata, value)
}

// perToken writes an array with an element for each token.
func (g *gguf) perToken(name string, kind uint32, element func(out []byte, id int) []byte) {
	g.key(name, ggufArray)
	g.metadata = le.AppendUint64(le.AppendUint32(g.metadata, kind), vocab)
	for id := range vocab {
		g.metadata = element(g.metadata, id)
	}
}

func (g *gguf) tensor(name string, columns, rows int, value func(row int) float32) {
	g.tensors++
	shape := []int{columns, rows}
	if rows == 1 {
		shape = shape[:1]
	}
	g.directory = le.AppendUint32(appendText(g.directory, name+".weight"), uint32(len(shape)))
	for _, size := range shape {
		g.directory = le.AppendUint64(g.directory, uint64(size))
	}
	const float32Tensor = 0
	g.directory = le.AppendUint64(le.AppendUint32(g.directory, float32Tensor), uint64(len(g.data)))
	for i := range rows * columns {
		g.data = le.AppendUint32(g.data, math.Float32bits(value(i/columns)))
	}
}

func (g *gguf) bytes() []byte {
	const version, alignment = 3, 32
	out := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), version), g.tensors), g.keys)
	out = append(append(out, g.metadata...), g.directory...)
	return append(append(out, make([]byte, -len(out)&(alignment-1))...), g.data...)
}

func token(id int) (text string, kind uint32) {
	switch {
	case id == 0:
		return "<unk>", tokenUnknown
	case id < 3:
		return [...]string{1: "<s>", 2: "</s>"}[id], tokenControl
	case id < firstWord:
		return fmt.Sprintf("<0x%02X>", id-3), tokenByte
	}
	return fmt.Sprintf("▁w%d", id), tokenNormal
}

// tinyModel returns a Llama with random weights.
func tinyModel() []byte {
	var g gguf
	g.text("general.architecture", "llama")
	g.number("llama.context_length", ggufUint32, context)
	g.number("llama.block_count", ggufUint32, layers)
	g.number("llama.embedding_length", ggufUint32, width)
	g.number("llama.feed_forward_length", ggufUint32, ffn)
	g.number("llama.attention.head_count", ggufUint32, heads)
	g.number("llama.attention.head_count_kv", ggufUint32, kvHeads)
	g.number("llama.attention.layer_norm_rms_epsilon", ggufFloat32, math.Float32bits(1e-5))
	g.text("tokenizer.ggml.model", "llama")
	g.perToken("tokenizer.ggml.tokens", ggufString, func(out []byte, id int) []byte {
		text, _ := token(id)
		return appendText(out, text)
	})
	g.perToken("tokenizer.ggml.token_type", ggufInt32, func(out []byte, id int) []byte {
		_, kind := token(id)
		return le.AppendUint32(out, kind)
	})
	g.perToken("tokenizer.ggml.scores", ggufFloat32, func(out []byte, _ int) []byte { return le.AppendUint32(out, 0) })

	source := rand.New(rand.NewPCG(1, 1))
	random := func(int) float32 { return float32(source.NormFloat64() * 0.1) }
	one := func(int) float32 { return 1 }
	g.tensor("token_embd", width, vocab, random)
	g.tensor("output_norm", width, 1, one)
	// Only words are ever likely, so that every token has text and a chunk of its own.
	g.tensor("output", width, vocab, func(row int) float32 {
		if row < firstWord {
			return 0
		}
		return random(row)
	})
	for layer := range layers {
		const kvWidth = width / heads * kvHeads
		block := fmt.Sprintf("blk.%d.", layer)
		g.tensor(block+"attn_norm", width, 1, one)
		g.tensor(block+"attn_q", width, width, random)
		g.tensor(block+"attn_k", width, kvWidth, random)
		g.tensor(block+"attn_v", width, kvWidth, random)
		g.tensor(block+"attn_output", width, width, random)
		g.tensor(block+"ffn_norm", width, 1, one)
		g.tensor(block+"ffn_gate", width, ffn, random)
		g.tensor(block+"ffn_up", width, ffn, random)
		g.tensor(block+"ffn_down", ffn, width, random)
	}
	return g.bytes()
}
