package worker

import (
	"fmt"
	"math"

	"tailroom/engine/cuda/internal/wire"
)

// kernel is a function of the module, with the size of its blocks.
type kernel struct {
	handle          Kernel
	threads, shared int
	resident        int // blocks that the whole card runs at once
}

// launcher finds and calls the kernels for one type of value.
type launcher struct {
	Device
	fp16 bool
	err  error // the first from find

	// What is passed to the Device lives here, so that a call allocates nothing.
	call    Launch
	args    [12]uint64
	product Product
}

// find looks a kernel up. headDim is 0 for one that serves every head size.
func (l *launcher) find(name string, headDim, threads, shared int) kernel {
	if l.fp16 {
		name += "_FP16"
	} else {
		name += "_BF16"
	}
	if headDim > 0 {
		name = fmt.Sprint(name, "_", headDim)
	}
	handle, resident, err := l.Kernel(name, threads, shared)
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("kernel %s: %w", name, err)
	}
	return kernel{handle, threads, shared, max(1, resident) * l.Card().Multiprocessors}
}

func (l *launcher) findFill() kernel { return l.find("fill", 0, 256, 0) }

// launch queues a kernel, unless its grid is empty.
func (l *launcher) launch(k kernel, gridX, gridY int, args ...uint64) {
	if gridX > 0 && gridY > 0 {
		l.call = Launch{k.handle, gridX, gridY, k.threads, k.shared, l.args[:copy(l.args[:], args)]}
		l.Launch(&l.call)
	}
}

func (l *launcher) multiply(out, in, weights Address, rows, outputs, inputs int) {
	l.product = Product{out, in, weights, rows, outputs, inputs, l.fp16}
	l.Multiply(&l.product)
}

// random allocates a tensor and queues its filling.
func (l *launcher) random(fill kernel, t wire.Tensor) Address {
	at := l.allocate(t.Bytes())
	if l.err == nil {
		vectors := int(t.Bytes() / 16)
		l.launch(fill, min(fill.resident, ceilDiv(vectors, fill.threads)), 1,
			uint64(at), uint64(vectors), uint64(t.Stream), floatArg(t.Centre), floatArg(t.Spread))
	}
	return at
}

func (l *launcher) allocate(bytes int64) (at Address) {
	if l.err == nil {
		at, l.err = l.Allocate(bytes)
	}
	return at
}

func (l *launcher) pin(words int) (pinned []int32) {
	if l.err == nil {
		pinned, l.err = l.Pin(words)
	}
	return pinned
}

func floatArg(x float32) uint64 { return uint64(math.Float32bits(x)) }
