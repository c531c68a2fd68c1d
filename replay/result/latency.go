package result

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Latency is a duration that may be Never or Absent. In JSON it is
// milliseconds, or null for both of those.
type Latency time.Duration

// The latencies that are not durations.
const (
	Never  Latency = math.MaxInt64 // ranks above every duration
	Absent Latency = -1            // there was nothing to measure
)

// Known reports whether the latency is a duration.
func (l Latency) Known() bool { return l >= 0 && l != Never }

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
func (l Latency) String() string {
	switch ms := l.Ms(); {
	case l == Never:
		return "never"
	case l < 0:
		return "–"
	case ms < 0.995:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 99.95:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 9995:
		return fmt.Sprintf("%.2f s", ms/1000)
	case ms < 99950:
		return fmt.Sprintf("%.1f s", ms/1000)
	default:
		return fmt.Sprintf("%.0f s", ms/1000)
	}
}

// AppendJSON appends what MarshalJSON returns.
func (l Latency) AppendJSON(out []byte) []byte {
	if !l.Known() {
		return append(out, "null"...)
	}
	return strconv.AppendFloat(out, l.Ms(), 'f', -1, 64)
}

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
