package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"

	"tailroom/engine"
	"tailroom/engine/cuda/internal/reference"
	"tailroom/engine/cuda/internal/wire"
)

// Comparison is one case of the numerical check on one tiny model.
type Comparison struct {
	Model string `json:"model"`
	Case  string `json:"case"`

	// Error is the worst ‖logits − reference‖ / ‖reference‖ over the case's
	// sequences and steps, or 1 if a logit was not finite.
	Error float64 `json:"error"`
	Limit float64 `json:"limit"`

	WrongSamples int `json:"wrong_samples"` // tokens that their own logits and noise would not have picked
}

// Passed reports whether the engine agreed with the reference.
func (c Comparison) Passed() bool { return c.Error <= c.Limit && c.WrongSamples == 0 }

// CheckNumerics runs tiny models through every kind of batch, and compares
// their logits with a plain-Go reference. It replaces whatever is loaded.
func (e *Engine) CheckNumerics() ([]Comparison, error) {
	var all []Comparison
	for _, model := range tinyModels() {
		comparisons, err := e.compare(model, numericCases())
		if all = append(all, comparisons...); err != nil {
			return all, err
		}
	}
	return all, nil
}

type tinyModel struct {
	name      string
	shape     Shape
	blockSize int
}

// tinyModels reach every kernel between them, with widths that are not round.
func tinyModels() []tinyModel {
	return []tinyModel{
		{"llama fp16, head 128", Shape{Layers: 2, Hidden: 520, FFN: 40, Vocab: 301, Heads: 2, KVHeads: 2, HeadDim: 128, FP16: true}, 16},
		{"qwen3 bf16, head 128", Shape{Layers: 2, Hidden: 128, FFN: 264, Vocab: 256, Heads: 3, KVHeads: 1, HeadDim: 128, QKNorm: true}, 32},
		{"qwen2 bf16, head 64", Shape{Layers: 2, Hidden: 128, FFN: 96, Vocab: 200, Heads: 4, KVHeads: 2, HeadDim: 64, QKVBias: true, TiedEmbeddings: true}, 1},
		{"mistral fp16, head 64", Shape{Layers: 2, Hidden: 64, FFN: 96, Vocab: 520, Heads: 10, KVHeads: 1, HeadDim: 64, Window: 150, FP16: true}, 8},
	}
}

func (e *Engine) compare(model tinyModel, cases []numericCase) ([]Comparison, error) {
	const poolTokens = 1536
	config := Config{
		Shape: model.shape, Budget: 640, MaxSeqs: 16, MaxLen: 1024,
		BlockSize: model.blockSize, Blocks: 1 + poolTokens/model.blockSize, PrefixTokens: 32,
	}
	if _, err := e.Load(config); err != nil {
		return nil, err
	}
	// Rounding to 8 or 11 bits after each of some twenty operations leaves a third to a half of this.
	limit := 0.04
	if model.shape.FP16 {
		limit = 0.005
	}
	t := &trial{engine: e, random: rand.New(rand.NewPCG(1, 2))}
	truth := reference.New(model.shape)
	var comparisons []Comparison
	for _, c := range cases {
		t.begin()
		if c.run(t); t.err != nil {
			return comparisons, fmt.Errorf("%s, %s: %w", model.name, c.name, t.err)
		}
		comparisons = append(comparisons, Comparison{model.name, c.name, t.worstError(truth), limit, t.wrongSamples})
	}
	return comparisons, nil
}

// trial plays the scheduler for one case, and keeps the logits that came back.
type trial struct {
	engine *Engine
	random *rand.Rand
	nextID int32

	free         []int32 // in random order, so that every table is scattered
	requests     []*trialRequest
	wrongSamples int
	err          error
}

type trialRequest struct {
	engine.Sequence
	logits []positionLogits
}

type positionLogits struct {
	position int
	values   []float64
}

type grant struct {
	to     *trialRequest
	tokens int
}

func (t *trial) begin() {
	t.free, t.requests, t.wrongSamples = nil, nil, 0
	for _, block := range t.random.Perm(t.engine.config.Blocks - 1) {
		t.free = append(t.free, int32(block+1))
	}
}

func (t *trial) request(prompt int, prefix ...int32) *trialRequest {
	t.nextID++
	r := &trialRequest{Sequence: engine.Sequence{Request: t.nextID, Prompt: prompt, Prefix: prefix}}
	t.requests = append(t.requests, r)
	return r
}

// reserve gives a request blocks for so many tokens.
func (t *trial) reserve(r *trialRequest, tokens int) {
	for len(r.Blocks)*t.engine.config.BlockSize < tokens {
		r.Blocks, t.free = append(r.Blocks, t.free[0]), t.free[1:]
	}
}

// hit starts a request on another's blocks.
func (t *trial) hit(r, owner *trialRequest, tokens int) {
	t.reserve(owner, tokens)
	r.Blocks, r.Done = append([]int32(nil), owner.Blocks[:tokens/t.engine.config.BlockSize]...), tokens
}

// preempt makes a request's blocks the next to be taken.
func (t *trial) preempt(r *trialRequest) {
	t.free, r.Blocks, r.Done = append(r.Blocks, t.free...), nil, 0
}

func (t *trial) step(grants ...grant) {
	if t.err != nil {
		return
	}
	var batch engine.Batch
	for _, g := range grants {
		r := g.to
		r.Tokens, r.Samples = g.tokens, r.Done+g.tokens >= r.Prompt+len(t.engine.text.generated[r.Request])
		t.reserve(r, r.Done+r.Tokens)
		batch.Sequences = append(batch.Sequences, r.Sequence)
	}
	if _, t.err = t.engine.Execute(&batch); t.err != nil {
		return
	}
	var logits [][]float64
	if logits, t.err = t.engine.logits(len(grants)); t.err != nil {
		return
	}
	for i, g := range grants {
		r := g.to
		if r.Samples && !couldSample(logits[i], sampleSeed(&r.Sequence), t.engine.text.token(&r.Sequence, r.Done+r.Tokens)) {
			t.wrongSamples++
		}
		r.Done += r.Tokens
		r.logits = append(r.logits, positionLogits{r.Done - 1, logits[i]})
	}
}

// couldSample reports whether a token has the largest logit after Gumbel noise, to within the card's fast logarithms.
func couldSample(logits []float64, seed uint32, token int32) bool {
	score := func(i int) float64 { return logits[i] - math.Log(-math.Log(reference.Uniform(seed, uint32(i)))) }
	if token < 0 || int(token) >= len(logits) {
		return false
	}
	for i := range logits {
		if score(i) > score(int(token))+0.01 {
			return false
		}
	}
	return true
}

func (t *trial) worstError(truth *reference.Model) (worst float64) {
	for _, r := range t.requests {
		tokens := make([]int32, r.Done)
		for position := range tokens {
			tokens[position] = t.engine.text.token(&r.Sequence, position)
		}
		want := truth.Logits(tokens)
		for _, got := range r.logits {
			var difference, size float64
			for i, w := range want[got.position] {
				difference, size = difference+(got.values[i]-w)*(got.values[i]-w), size+w*w
			}
			if math.IsNaN(difference) || math.IsInf(difference, 0) {
				return 1
			}
			worst = max(worst, math.Sqrt(difference/size))
		}
	}
	return worst
}

// logits fetches those of each sequence of the last step.
func (e *Engine) logits(sequences int) ([][]float64, error) {
	if err := e.worker.call(wire.KindLogits, e.patience, func() error { return e.worker.SendWords(wire.KindLogits, nil) }); err != nil {
		return nil, err
	}
	shape, words := e.config.Shape, e.worker.Words()
	if 2*len(words) != sequences*shape.PaddedVocab() {
		return nil, e.worker.garbled()
	}
	logits := make([][]float64, sequences)
	for row := range logits {
		for i := row * shape.PaddedVocab(); len(logits[row]) < shape.Vocab; i++ {
			logits[row] = append(logits[row], decodeHalf(uint16(words[i/2]>>(i%2*16)), shape.FP16))
		}
	}
	return logits, nil
}

func decodeHalf(bits uint16, fp16 bool) float64 {
	if !fp16 {
		return float64(math.Float32frombits(uint32(bits) << 16))
	}
	if bits&0x7c00 == 0x7c00 {
		return math.NaN()
	}
	// The fields keep their values in a float32, but for the exponent's bias.
	return math.Ldexp(float64(math.Float32frombits(uint32(bits&0x8000)<<16|uint32(bits&0x7fff)<<13)), 127-15)
}
