package result

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
)

// Latency is a duration that may be Never or Absent. In JSON it is
// milliseconds, or null for both of those.
type Latency time.Duration

// The latencies that are not durations.
const (
	Never  Latency = Latency(engine.Forever) // ranks above every duration
	Absent Latency = -1                      // there was nothing to measure
)

// Known reports whether the latency is a duration.
func (l Latency) Known() bool { return l >= 0 && l != Never }

// OrNever turns Absent into Never. JSON writes both as null, so a figure that everyone
// offered has, such as TTFT, is read back through this.
func (l Latency) OrNever() Latency {
	if !l.Known() {
		return Never
	}
	return l
}

// Ms is the latency in milliseconds: +Inf for Never and NaN for Absent.
func (l Latency) Ms() float64 {
	switch {
	case l == Never:
		return math.Inf(1)
	case l < 0:
		return math.NaN()
	}
	return float64(l) / float64(time.Millisecond)
}

// String writes about three figures and a unit, "never", or a dash.
func (l Latency) String() string { return figure.Millis(l.Ms()) }

// AppendJSON appends what MarshalJSON returns.
func (l Latency) AppendJSON(out []byte) []byte { return figure.AppendJSON(out, l.Ms()) }

// MarshalJSON writes milliseconds or null.
func (l Latency) MarshalJSON() ([]byte, error) { return l.AppendJSON(nil), nil }

// UnmarshalJSON reads milliseconds, and null as Absent.
func (l *Latency) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*l = Absent
		return nil
	}
	ms, err := strconv.ParseFloat(string(data), 64)
	if err != nil {
		return fmt.Errorf("a latency is a number of milliseconds or null: %w", err)
	}
	*l = Latency(math.Round(ms * float64(time.Millisecond)))
	return nil
}
