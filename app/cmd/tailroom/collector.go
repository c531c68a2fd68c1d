package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. That is too often for an hour of
// traffic, which needs none, and too seldom for a week, whose gigabytes hold no
// pointers and cost almost nothing to collect.
const (
	leastGrowthBytes   = 48 << 20
	leastGrowthPercent = 8
	smallestHeapBytes  = 4 << 20 // what the runtime applies the percentage to at first
)

// paceCollector lets the heap grow by the larger of the two growths, unless GOGC says otherwise.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

func pace(liveBytes uint64) {
	debug.SetGCPercent(max(leastGrowthPercent, int(100*leastGrowthBytes/max(liveBytes, smallestHeapBytes))))
	// Nothing holds this pointer, so the next collection calls back.
	runtime.AddCleanup(new(*byte), func(name string) {
		live := []metrics.Sample{{Name: name}}
		metrics.Read(live)
		pace(live[0].Value.Uint64())
	}, "/gc/heap/live:bytes")
}
