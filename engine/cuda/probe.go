package cuda

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tailroom/engine"
	"tailroom/internal/percentile"
)

// Sample is the median time of one batch.
type Sample struct {
	Totals engine.Totals
	Time   time.Duration
}

// Probe times a grid of batches that fit what is loaded: decodes at short and
// long contexts, prefills at several depths, and both together. It repeats each
// so that all of them take about the given time, and runs each at least once.
// progress may be nil. On an error it also returns the samples it has.
func (e *Engine) Probe(duration time.Duration, progress func(done, total int)) ([]Sample, error) {
	return e.timeAll(e.config.fitting(probeGrid(e.config)), duration, progress)
}

// mixture is a batch: so many decodes at one context, and so many prompts' chunks at one depth.
type mixture struct {
	decodes, context      int
	prompts, chunk, depth int
}

func (m mixture) String() string {
	var parts []string
	if m.decodes > 0 {
		parts = append(parts, fmt.Sprintf("decode %d × %d", m.decodes, m.context))
	}
	switch {
	case m.prompts > 1:
		parts = append(parts, fmt.Sprintf("prefill %d × %d", m.prompts, m.chunk))
	case m.prompts == 1 && m.depth > 0:
		parts = append(parts, fmt.Sprintf("prefill %d after %d", m.chunk, m.depth))
	case m.prompts == 1:
		parts = append(parts, fmt.Sprintf("prefill %d", m.chunk))
	}
	return strings.Join(parts, " + ")
}

func probeGrid(c Config) (grid []mixture) {
	for decodes := 1; decodes < 2*c.MaxSeqs; decodes *= 2 {
		n := min(decodes, c.MaxSeqs)
		longest := min(c.MaxLen, (c.Blocks-1)/n*c.BlockSize, 32768)
		for _, context := range []int{128, 1024, 4096, longest} {
			grid = append(grid, mixture{decodes: n, context: context})
		}
	}
	for _, chunk := range []int{16, 64, 128, 256, 384, 512, 1024, 2048, 4096, min(8192, c.Budget, c.MaxLen)} {
		for _, depth := range []int{0, 2048, 16384} {
			grid = append(grid, mixture{prompts: 1, chunk: chunk, depth: depth})
		}
		grid = append(grid, mixture{prompts: 4, chunk: chunk / 4})
	}
	for _, decodes := range []int{8, 32, 128} {
		for _, context := range []int{512, 2048} {
			for _, chunk := range []int{96, 480, 1920} {
				grid = append(grid, mixture{decodes, context, 1, chunk, context / 2})
			}
		}
	}
	return grid
}

// fitting keeps the distinct batches that the configuration allows, with no block used twice.
func (c Config) fitting(grid []mixture) (fit []mixture) {
	for _, m := range grid {
		blocks := m.decodes*c.blocksFor(m.context) + m.prompts*c.blocksFor(m.depth+m.chunk)
		empty := m.decodes > 0 && m.context < 1 || m.prompts > 0 && m.chunk < 1
		if !empty && blocks < c.Blocks && max(m.context, m.depth+m.chunk) <= c.MaxLen &&
			m.decodes+m.prompts <= c.MaxSeqs && m.decodes+m.prompts*m.chunk <= c.Budget && !slices.Contains(fit, m) {
			fit = append(fit, m)
		}
	}
	return fit
}

func (c Config) blocksFor(tokens int) int { return (tokens + c.BlockSize - 1) / c.BlockSize }

// batch deals blocks from free to a mixture's sequences. Their earlier KV is
// whatever the pool holds, which is random from the start.
func (c Config) batch(m mixture, free []int32) *engine.Batch {
	b := &engine.Batch{}
	add := func(done, tokens int) {
		blocks := c.blocksFor(done + tokens)
		b.Add(done, tokens, c.Shape.Window)
		b.Sequences = append(b.Sequences, engine.Sequence{
			Request: int32(len(b.Sequences)), Prompt: done + tokens, Done: done, Tokens: tokens, Blocks: free[:blocks],
		})
		free = free[blocks:]
	}
	for range m.decodes {
		add(m.context-1, 1)
	}
	for range m.prompts {
		add(m.depth, m.chunk)
	}
	return b
}

func (e *Engine) timeAll(grid []mixture, duration time.Duration, progress func(done, total int)) ([]Sample, error) {
	const mostRepeats = 100
	var free []int32 // scattered, as in a server that has been up a while
	for _, block := range rand.New(rand.NewPCG(1, 1)).Perm(max(0, e.config.Blocks-1)) {
		free = append(free, int32(block+1))
	}
	var samples []Sample
	end := time.Now().Add(duration)
	for i, m := range grid {
		batch := e.config.batch(m, free)
		until := time.Now().Add(time.Until(end) / time.Duration(len(grid)-i))
		var times []time.Duration
		for len(times) == 0 || len(times) < mostRepeats && time.Until(until) > times[len(times)-1] {
			took, err := e.Execute(batch)
			if err != nil {
				return samples, err
			}
			times = append(times, took)
		}
		samples = append(samples, Sample{batch.Totals, percentile.Median(times)})
		if progress != nil {
			progress(i+1, len(grid))
		}
	}
	return samples, nil
}
