// Package figure writes numbers for people to read, so that a sentence made by
// a planner and a table made by the application spell them alike.
package figure

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Count writes a whole number with its thousands apart, as in 19,366.
func Count[T ~int | ~int32 | ~int64](n T) string { return grouped(strconv.FormatInt(int64(n), 10)) }

func grouped(digits string) string {
	sign := strings.Count(digits, "-")
	for at := len(digits) - 3; at > sign; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural counts things whose plural ends in s, as in "1 run" and "1,200 runs".
func Plural[T ~int | ~int32 | ~int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// And joins words as in "a, b and c".
func And(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// Number writes about three figures, and every digit before the point.
func Number(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return Absent
	case v == 0:
		return "0"
	case size >= 1e15 || size < 0.0995:
		return strconv.FormatFloat(v, 'g', 2, 64)
	case size >= 99.95:
		return Count(int64(math.Round(v)))
	case size >= 9.995:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

// Percent writes a share from 0 to 1. Only none is 0% and only all is 100%.
func Percent(share float64) string {
	switch percent := 100 * share; {
	case math.IsNaN(share):
		return Absent
	case percent > 0 && percent < 0.05:
		return "<0.1%"
	case percent < 100 && percent >= 99.95:
		return ">99.9%"
	default:
		return strings.TrimSuffix(strconv.FormatFloat(percent, 'f', 1, 64), ".0") + "%"
	}
}

// Money writes an amount in the currency of the prices, which is dollars for the examples. 0 is no price.
func Money(amount float64) string {
	switch {
	case amount == 0:
		return Absent
	case amount >= 1000:
		return "$" + Number(amount)
	case amount >= 0.1:
		return fmt.Sprintf("$%.2f", amount)
	}
	return fmt.Sprintf("$%.*f", 1-int(math.Floor(math.Log10(amount))), amount)
}

// Bytes writes a size in binary units, as in 14.96 GiB.
func Bytes(n int64) string {
	size, unit := float64(n), 0
	units := [...]string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; math.Abs(size) >= 1024 && unit < len(units)-1; unit++ {
		size /= 1024
	}
	return strconv.FormatFloat(math.Round(size*100)/100, 'f', -1, 64) + " " + units[unit]
}

// Times writes a multiple, as in 1.5×.
func Times(factor float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(factor, 'g', 3, 64), 64) // it has just been written
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "×"
}

// TwoDigitsDown rounds a positive number down to two digits, as for a capacity that is known no better.
func TwoDigitsDown(v float64) float64 {
	const slack = 1 + 1e-9 // for the error of the division
	unit := math.Pow10(int(math.Floor(math.Log10(v))) - 1)
	return math.Floor(slack*v/unit) * unit
}

// Compact writes a number with thousands separators, and with decimals only where they count.
func Compact(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v), math.IsInf(v, 0):
		return Absent
	case size < 1:
		return strconv.FormatFloat(v, 'g', 2, 64)
	case size < 10:
		return Trimmed(v, 2)
	case size < 100:
		return Trimmed(v, 1)
	case v < 0:
		return "-" + Compact(size)
	}
	return grouped(strconv.FormatFloat(v, 'f', 0, 64))
}

// Trimmed writes at most so many decimals, without trailing zeros.
func Trimmed(v float64, decimals int) string {
	text := strconv.FormatFloat(v, 'f', decimals, 64)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}
