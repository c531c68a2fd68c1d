package result

import "time"

// Telemetry is what NVML said of the card during a measured run.
type Telemetry struct {
	Device       string      `json:"device"`
	MemoryBytes  int64       `json:"memory_bytes"`
	EnergyJoules float64     `json:"energy_joules"` // 0 when the card does not report it
	Samples      []GPUSample `json:"samples"`
}

// GPUSample is one reading of a card. A negative field was not reported.
type GPUSample struct {
	At              time.Duration `json:"at_ns"` // on the replay's clock
	MemoryUsedBytes int64         `json:"memory_used_bytes"`
	Utilization     float64       `json:"utilization"` // 0 to 1
	SMClockMHz      int           `json:"sm_clock_mhz"`
	MemoryClockMHz  int           `json:"memory_clock_mhz"`
	PowerWatts      float64       `json:"power_watts"`
	Celsius         int           `json:"celsius"`
	ThrottleReasons uint64        `json:"throttle_reasons"` // NVML's bit mask
}

// Scrape is one reading of a server's /metrics. A negative field was not reported.
type Scrape struct {
	At          time.Duration `json:"at_ns"`
	KVUsage     float64       `json:"kv_usage"` // 0 to 1
	Running     int           `json:"running"`
	Waiting     int           `json:"waiting"`
	Preemptions int           `json:"preemptions"` // since the run began
}
