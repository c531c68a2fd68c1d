package read

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/internal/percentile"
	"tailroom/replay/read/internal/scalar"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// sampledTimes returns the surveyed values of a column of moments, in order. Plain numbers are in the unit given.
func sampledTimes(c *column, unit Unit) []time.Duration {
	var times []time.Duration
	var dates scalar.Dates
	compact := holdsCompactDates(c)
	for _, text := range c.samples {
		if n, ok := scalar.ParseNumber(text); ok && !compact {
			if at, fits := n.Times(int64(cmp.Or(unit, unitOfEpoch(n.Float()), Seconds))); fits {
				times = append(times, time.Duration(at))
			}
		} else if at, ok := dates.Parse(text); ok {
			times = append(times, max(at.MonthFirst, at.DayFirst))
		} else if at, ok := scalar.ParseTimeOfDay(text); ok {
			times = append(times, at)
		}
	}
	slices.Sort(times)
	return times
}

// holdsCompactDates tells numbers such as 20240305095950 from counts of a unit, by their nearly all being dates.
func holdsCompactDates(c *column) bool {
	dates, others := 0, 0
	for _, text := range c.samples {
		n, ok := scalar.ParseNumber(text)
		switch {
		case !ok || n.Float() == 0:
		case isDate(text):
			dates++
		default:
			others++
		}
	}
	return dates > 2*others
}

// holdsCompactClocks reports whether all of a column's numbers are times of day such as 095950, which loses its
// zero as a number. Some must have five digits, since small counts of seconds would pass too.
func holdsCompactClocks(c *column) bool {
	return slices.ContainsFunc(c.samples, func(text []byte) bool { return len(text) >= 5 }) &&
		!slices.ContainsFunc(c.samples, func(text []byte) bool { return isTimeOfDay(text) || !isTimeOfDay(withColons(text)) })
}

func withColons(text []byte) []byte {
	if v, n := scalar.Digits(text); n == len(text) && n <= 6 {
		return fmt.Appendf(nil, "%02d:%02d:%02d", v/10000, v/100%100, v%100)
	}
	return text
}

// roundedTimes returns an error if a column's Unix times or compact dates have
// lost their last digits, as those do that a spreadsheet shows as 1.70963E+12.
func roundedTimes(c *column) error {
	const coarse = 5e-8 // of a Unix time, this is a minute and a half
	var example []byte
	low, high := math.Inf(1), 0.0
	for _, text := range c.samples {
		n, ok := scalar.ParseNumber(text)
		if !ok || n.Float() == 0 {
			continue
		}
		if n.LastPlace() < coarse*n.Float() {
			return nil
		}
		example, low, high = text, min(low, n.Float()), max(high, n.Float())
	}
	isDated := unitOfEpoch(low) != 0 || low > 2e13 && low < 2.1e13
	if len(c.samples) < 2 || !isDated || high > 1.1*low {
		return nil
	}
	return cell{example, c}.fault("so the times have been rounded, as a spreadsheet does when it saves " +
		"long numbers as CSV: use the original export, or make arrivals with --arrival-rate")
}

// mayBePlaceholder is true of the dates that programs write for want of one:
// the start of a year in any time zone, such as 1970 or 2000, and the ends of 32-bit clocks.
func mayBePlaceholder(at time.Duration) bool {
	const zones = 14 * time.Hour
	t := time.Unix(0, int64(at+zones)).UTC()
	newYear := time.Date(t.Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
	seconds := int64(at / time.Second)
	return t.Year() == 1970 || t.Sub(newYear) <= 2*zones || seconds == math.MaxInt32 || seconds == math.MaxUint32
}

// typicalTime returns the median of sorted times, leaving placeholders aside unless there is nothing else.
func typicalTime(times []time.Duration) time.Duration {
	others := slices.DeleteFunc(slices.Clone(times), func(at time.Duration) bool {
		return mayBePlaceholder(at) && (at%time.Minute == 0 || at >= earliestEpoch) // an offset from zero is in 1970 too
	})
	if len(others) > 0 {
		times = others
	}
	if len(times) == 0 {
		return 0
	}
	return percentile.Upper(times, 50)
}

// isFar reports whether a time is years from those that were surveyed.
func (k *clock) isFar(at time.Duration) bool { return (at - k.typical).Abs() > 5*year }

// isPlaceholder reports whether a time stands for none in a file whose other times are real dates.
func (k *clock) isPlaceholder(at time.Duration) bool {
	return k.isFar(at) && mayBePlaceholder(at) && k.typical >= earliestEpoch
}
