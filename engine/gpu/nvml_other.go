//go:build !linux || !cgo

package gpu

import "fmt"

// Open connects to the driver, which this build cannot.
func Open() (Driver, error) {
	return nil, fmt.Errorf("%w: GPUs are read on Linux only, by a build with cgo", ErrNoDriver)
}
