// Package collector sets how far the heap may grow between garbage collections.
// It changes nothing when the user has set GOGC.
//
// Go lets the heap double. That is too often for an hour of traffic, which needs
// no collection, and too seldom for a week, whose gigabytes hold no pointers and
// cost almost nothing to collect.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	pacedGrowthBytes    = 48 << 20
	deferredGrowthBytes = 384 << 20
	leastGrowthPercent  = 8
	smallestHeapBytes   = 4 << 20 // what the runtime applies the percentage to at first
)

// state is global because the collector is.
var state struct {
	sync.Mutex
	paced, watching bool
	deferrals       int
	liveBytes       uint64
}

// Pace suits the collector to a program that replays and exits.
func Pace() { change(func() { state.paced = true }) }

// Defer makes collections rare until resume is called. With thousands of
// goroutines each one delays timers by tens of milliseconds.
func Defer() (resume func()) {
	change(func() { readLive(); state.deferrals++ })
	return func() { change(func() { state.deferrals-- }) }
}

func readLive() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	state.liveBytes = live[0].Value.Uint64()
}

func change(edit func()) {
	if os.Getenv("GOGC") != "" {
		return
	}
	state.Lock()
	defer state.Unlock()
	edit()
	growth := uint64(pacedGrowthBytes)
	switch {
	case state.deferrals > 0:
		growth = deferredGrowthBytes
	case !state.paced:
		debug.SetGCPercent(100)
		return
	}
	debug.SetGCPercent(max(leastGrowthPercent, int(100*growth/max(state.liveBytes, smallestHeapBytes))))
	if !state.watching {
		state.watching = true
		// Nothing holds this pointer, so the next collection calls back.
		runtime.AddCleanup(new(*byte), func(struct{}) {
			change(func() { readLive(); state.watching = false })
		}, struct{}{})
	}
}
