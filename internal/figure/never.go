package figure

import (
	"math"
	"strconv"
	"time"
)

// The words for a figure that is not a number. As a float64, never is +Inf and absent is NaN.
const (
	Never  = "never" // what was waited for did not happen
	Absent = "–"     // there was nothing to measure
)

// Millis writes a latency in milliseconds as Span does. A negative one is absent.
func Millis(ms float64) string {
	switch {
	case math.IsInf(ms, 1):
		return Never
	case math.IsNaN(ms) || ms < 0:
		return Absent
	case ms >= float64(math.MaxInt64/time.Millisecond):
		return Span(math.MaxInt64)
	}
	return Span(time.Duration(math.Round(ms * float64(time.Millisecond))))
}

// AppendJSON appends a figure in full, or null for both never and absent.
func AppendJSON(out []byte, v float64) []byte {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return append(out, "null"...)
	}
	return strconv.AppendFloat(out, v, 'f', -1, 64)
}

// CSV writes a figure in full for a cell, which says never or is empty for absent.
func CSV(v float64) string {
	switch {
	case math.IsNaN(v):
		return ""
	case math.IsInf(v, 1):
		return Never
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}
