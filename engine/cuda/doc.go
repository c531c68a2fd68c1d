// Package cuda runs the scheduler's batches on a local NVIDIA GPU, as real
// forward passes of a model with random weights, and says how long they took.
//
// The card is driven by another process, tailroom-cuda. Start one, Load a
// model, and the Engine is an engine.Executor. Whatever goes wrong with the
// worker comes back as an error, and the worker never outlives its Engine or
// this process. This package needs no CUDA to build or to test.
//
// Read engine.go first, then the worker package.
package cuda
