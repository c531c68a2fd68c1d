// Package kernels holds the GPU engine's CUDA source and the PTX compiled from
// it, so that building the worker needs no CUDA compiler. After changing the
// source, run `make ptx`.
package kernels

import _ "embed" // for the PTX

//go:embed kernels.ptx
var ptx string

// PTX returns the module, which the driver compiles for the card when it is loaded.
func PTX() string { return ptx }

// The sizes that attention.cuh fixes.
const (
	AttentionThreads = 128
	PrefillRows      = 128 // stacked query rows in one item of work
	TileKeys         = 64
	MaxGroup         = 16 // query heads for each KV head
)

// PrefillShared is the shared memory, in bytes, of a block of the prefill kernel.
func PrefillShared(headDim int) int { return (PrefillRows + 2*TileKeys) * pitch(headDim) }

// DecodeShared is the shared memory, in bytes, of a block of the decode kernel.
func DecodeShared(headDim int) int { return (MaxGroup + 4*TileKeys) * pitch(headDim) }

func pitch(headDim int) int { return 2*headDim + 16 }
