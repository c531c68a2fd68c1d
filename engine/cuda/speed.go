package cuda

import (
	"time"

	"tailroom/engine"
)

// Speed is how one batch's time compares with the card's ceilings.
type Speed struct {
	Batch string  `json:"batch"`
	Ms    float64 `json:"ms"`

	// The least that the batch must read, and compute, in a second at this speed, over the ceiling.
	BandwidthShare float64 `json:"share_of_copy_bandwidth"`
	ComputeShare   float64 `json:"share_of_cublas_rate"`

	// The share that the engine aims at for this batch, or 0.
	BandwidthTarget float64 `json:"bandwidth_target,omitempty"`
	ComputeTarget   float64 `json:"compute_target,omitempty"`
}

// Missed reports whether the batch has a target and falls short of it.
func (s Speed) Missed() bool {
	return s.BandwidthShare < s.BandwidthTarget || s.ComputeShare < s.ComputeTarget
}

// CheckSpeed measures the card's ceilings, then loads a model and times a grid
// of batches against them, in about the given time.
func (e *Engine) CheckSpeed(shape Shape, duration time.Duration) (Ceilings, []Speed, error) {
	const (
		target        = 0.7
		targetPrefill = 2048
		context       = 1536
	)
	ceilings, err := e.MeasureCeilings()
	if err != nil {
		return ceilings, nil, err
	}
	config := Config{Shape: shape, Budget: 4096, MaxSeqs: 256, MaxLen: 4096, BlockSize: 16, Async: true}
	config.MinBlocks, config.Blocks = 1+config.blocksFor(config.MaxLen), 1+config.blocksFor(64*context)
	if _, err := e.Load(config); err != nil {
		return ceilings, nil, err
	}
	grid := e.config.fitting([]mixture{
		{decodes: 1, context: 128}, {decodes: 1, context: context}, {decodes: 1, context: 4096},
		{decodes: 8, context: context}, {decodes: 32, context: context}, {decodes: 64, context: context}, {decodes: 128, context: context / 2},
		{prompts: 1, chunk: 128}, {prompts: 1, chunk: 512}, {prompts: 1, chunk: targetPrefill}, {prompts: 1, chunk: 4096},
		{prompts: 1, chunk: 64, depth: 4000}, {prompts: 1, chunk: 512, depth: 3500},
		{32, context, 1, 480, 0}, {32, context, 1, 2016, 0},
	})
	samples, err := e.timeAll(grid, duration, nil)
	var speeds []Speed
	for i, sample := range samples {
		bytes, flops := leastWork(shape, sample.Totals)
		s := Speed{
			Batch: grid[i].String(), Ms: sample.Time.Seconds() * 1000,
			BandwidthShare: bytes / sample.Time.Seconds() / ceilings.CopyBytesPerSecond,
			ComputeShare:   flops / sample.Time.Seconds() / ceilings.FLOPsPerSecond,
		}
		switch {
		case grid[i].prompts == 0:
			s.BandwidthTarget = target
		case grid[i] == mixture{prompts: 1, chunk: targetPrefill}:
			s.ComputeTarget = target
		}
		speeds = append(speeds, s)
	}
	return ceilings, speeds, err
}

// leastWork counts each weight and each key and value once, and the products and causal attention.
func leastWork(s Shape, t engine.Totals) (bytes, flops float64) {
	layers := float64(s.Layers * s.Hidden * (s.QKVWidth() + s.Heads*s.HeadDim + 3*s.FFN))
	head := float64(s.Vocab * s.Hidden)
	keys, pairs := t.DecodeContext+t.PrefillContext, t.DecodeContext+t.PrefillPairs
	if s.Window > 0 {
		keys = t.DecodeWindowContext + min(t.PrefillContext, int64(t.PrefillTokens+t.Prefills*s.Window))
		pairs = t.DecodeWindowContext + t.PrefillWindowPairs
	}
	bytes = 2*(layers+head) + float64(keys*s.KVBytesPerToken())
	flops = 2*layers*float64(t.Tokens()) + 2*head*float64(t.Decodes+t.Prefills) + 4*float64(pairs)*float64(s.Layers*s.Heads*s.HeadDim)
	return bytes, flops
}
