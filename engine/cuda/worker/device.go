package worker

import (
	"time"

	"tailroom/engine/cuda/internal/wire"
)

// Card describes a Device.
type Card = wire.Card

// Address is a place in the card's memory. The zero value is null.
type Address uint64

// Kernel is a Device's handle for a function of the module.
type Kernel int

// Graph is a Device's handle for work that it has recorded.
type Graph int

// Launch is one call of a kernel. Each argument takes a 64-bit slot, from its low end.
type Launch struct {
	Kernel       Kernel
	GridX, GridY int
	Threads      int
	SharedBytes  int
	Args         []uint64
}

// Product is Out[Rows×Outputs] = In[Rows×Inputs] × Weights[Outputs×Inputs]ᵀ,
// all row-major 16-bit values, summed in 32 bits.
type Product struct {
	Out, In, Weights      Address
	Rows, Outputs, Inputs int
	FP16                  bool
}

// Device is a GPU with one stream of work. It is used from one goroutine.
type Device interface {
	Card() Card
	FreeBytes() (int64, error)

	// LoadModule compiles PTX, and Kernel finds a function in it and says how
	// many blocks of the given size one multiprocessor holds at once.
	LoadModule(ptx string) error
	Kernel(name string, threads, sharedBytes int) (k Kernel, resident int, err error)

	// Allocate takes memory on the card, and Pin takes host memory that the card
	// can copy directly. Release frees all of both, and every Graph.
	Allocate(bytes int64) (Address, error)
	Pin(words int) ([]int32, error)
	Release() error

	// These queue work. Their first error is kept for Finish or EndCapture.
	Launch(*Launch)
	Multiply(*Product)
	Replay(Graph)
	Copy(to, from Address, bytes int64)
	Upload(to Address, pinned []int32)
	Download(pinned []int32, from Address)

	// Finish waits for the work queued since Start and says how long the card took.
	Start()
	Finish() (time.Duration, error)

	// Launches and products between these calls are recorded, not run.
	BeginCapture()
	EndCapture() (Graph, error)
}
