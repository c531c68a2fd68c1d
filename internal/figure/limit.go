package figure

import (
	"strconv"
	"time"
)

// Faithful returns the usual text of a number, unless rounding has changed whether it passes a test.
// It then writes as many more figures as that takes.
func Faithful(usual string, v float64, passes func(float64) bool) string {
	if read, err := strconv.ParseFloat(usual, 64); err != nil || passes(read) == passes(v) {
		return usual
	}
	return withMoreFigures(v, passes)
}

// SpanAgainst is Span for a time that has an upper limit. Just over 2 s, it reads 2.004 s and not 2.00 s.
func SpanAgainst(d, limit time.Duration) string {
	usual := Span(d)
	if read, err := ParseTime(usual); err != nil || (read <= limit) == (d <= limit) {
		return usual
	}
	unit, name := float64(time.Second), " s"
	if d < time.Second {
		unit, name = float64(time.Millisecond), " ms"
	}
	return withMoreFigures(float64(d)/unit, func(v float64) bool { return v <= float64(limit)/unit }) + name
}

func withMoreFigures(v float64, passes func(float64) bool) string {
	// Seventeen figures give v itself.
	for figures := 4; ; figures++ {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', figures, 64), 64)
		if passes(rounded) == passes(v) {
			return strconv.FormatFloat(rounded, 'f', -1, 64)
		}
	}
}
