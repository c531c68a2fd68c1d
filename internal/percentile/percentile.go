// Package percentile decides which sample stands at a percentile. Percentiles run from 0 to 100, and
// are always one of the samples: nothing is interpolated.
package percentile

import (
	"cmp"
	"math"
	"slices"
)

// Rank is the nearest rank, counted from 1: the lowest that has p percent of count samples at or below it.
func Rank(p float64, count int64) int64 {
	// Millionths of a percent keep 99.9% of 1000 at 999, where floating point would not.
	const whole = 100 * 1_000_000
	share := int64(math.Round(p * 1e6))
	return max(1, count/whole*share+(count%whole*share+whole-1)/whole)
}

// Of sorts values, which must not be empty, and returns the one at the nearest rank.
func Of[T cmp.Ordered](values []T, p float64) T {
	slices.Sort(values)
	return values[Rank(p, int64(len(values)))-1]
}

// Median is Of at 50. Of two middle values it is the lower.
func Median[T cmp.Ordered](values []T) T { return Of(values, 50) }

// Upper is like Of, but takes the higher value where p falls exactly between two. It serves rules that
// guess from a few samples. A percentile that is reported comes from Of.
func Upper[T cmp.Ordered](values []T, p float64) T {
	slices.Sort(values)
	count := int64(len(values))
	return values[count-Rank(100-p, count)]
}
