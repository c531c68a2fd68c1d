package worker

import (
	"cmp"
	"errors"
	"time"

	"tailroom/engine/cuda/internal/wire"
	"tailroom/internal/percentile"
)

// measureCeilings times a copy of 8×size² 16-bit values, and a product of two
// size×size matrices of random bf16. With a size of 8192 both dwarf any cache.
func measureCeilings(device Device, size int) (c wire.Ceilings, err error) {
	if size < 8 || size%8 != 0 || size > 1<<15 {
		return c, refusal("%d is not a size for a matrix", size)
	}
	defer func() { err = errors.Join(err, device.Release()) }()

	l := launcher{Device: device}
	fill := l.findFill()
	eight := wire.Tensor{Stream: 1, Rows: 8 * size, Columns: size, Spread: 1}
	l.Start()
	from, to := l.random(fill, eight), l.allocate(eight.Bytes())
	if _, err := l.Finish(); err != nil || l.err != nil {
		return c, cmp.Or(l.err, err)
	}

	copying, err := medianTime(device, func() { l.Copy(to, from, eight.Bytes()) })
	if err != nil {
		return c, err
	}
	multiplying, err := medianTime(device, func() { l.multiply(to, from, from+Address(eight.Bytes()/8), size, size, size) })
	if err != nil {
		return c, err
	}
	n := float64(size)
	return wire.Ceilings{
		CopyBytesPerSecond: 2 * float64(eight.Bytes()) / copying.Seconds(),
		FLOPsPerSecond:     2 * n * n * n / multiplying.Seconds(),
	}, nil
}

// medianTime times several calls together, so that the host's delay in queueing the first hardly counts.
func medianTime(device Device, queue func()) (time.Duration, error) {
	const warmUps, rounds, calls = 2, 9, 4
	var times []time.Duration
	for range warmUps + rounds {
		device.Start()
		for range calls {
			queue()
		}
		took, err := device.Finish()
		if err != nil {
			return 0, err
		}
		times = append(times, max(1, took/calls))
	}
	return percentile.Median(times[warmUps:]), nil
}
