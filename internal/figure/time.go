package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Span writes how long something takes: 850 ms, 21.5 s and, from 100 s on, its two largest units, as in 58 min 21 s.
// Millis writes a latency in the same way.
func Span(d time.Duration) string {
	two := func(large, small time.Duration, largeUnit, smallUnit string) string {
		d = d.Round(small)
		if d%large == 0 {
			return fmt.Sprintf("%d %s", d/large, largeUnit)
		}
		return fmt.Sprintf("%d %s %d %s", d/large, largeUnit, d%large/small, smallUnit)
	}
	const day = 24 * time.Hour
	switch ms := float64(d) / float64(time.Millisecond); {
	case d < 0:
		return "−" + Span(-max(d, -math.MaxInt64))
	case ms < 0.995:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 99.95:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 9995:
		return fmt.Sprintf("%.2f s", ms/1000)
	case ms < 99950 && d != time.Minute:
		return fmt.Sprintf("%.1f s", ms/1000)
	case d.Round(time.Second) < time.Hour:
		return two(time.Minute, time.Second, "min", "s")
	case d.Round(time.Minute) < 2*day:
		return two(time.Hour, time.Minute, "h", "min")
	}
	return two(day, time.Hour, "d", "h")
}

// Moment writes when something happens on a trace's clock, which starts at 0:00, as in 31:23 or 1:02:05.
// Like a clock, it leaves out the part of a second.
func Moment(at time.Duration) string { return Clock(at.Truncate(time.Second).Seconds(), 0) }

// Instant is Moment to the millisecond, for a request or a step, as in 31:23.055.
func Instant(at time.Duration) string { return Clock(at.Seconds(), 3) }

// Between writes a stretch of a trace's clock, as in "20:07 to 21:30", with milliseconds if it is short and has any.
func Between(from, to time.Duration) string {
	if to-from < 10*time.Second && (from%time.Second != 0 || to%time.Second != 0) {
		return Instant(from) + " to " + Instant(to)
	}
	return Moment(from) + " to " + Moment(to+time.Second-1)
}

// Clock is Moment for an axis, whose ticks are in seconds and set how many decimals there are.
func Clock(seconds float64, decimals int) string {
	if seconds < 0 {
		return "−" + Clock(-seconds, decimals)
	}
	perSecond := int64(math.Pow10(decimals))
	units := int64(math.Round(seconds * float64(perSecond)))
	s := units / perSecond
	text := fmt.Sprintf("%d:%02d", s/60, s%60)
	if s >= 3600 {
		text = fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	if decimals > 0 {
		text += fmt.Sprintf(".%0*d", decimals, units%perSecond)
	}
	return text
}

// Duration writes the value of a flag or a scenario's key, which time.ParseDuration reads, as 5m and not 5m0s.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ParseTime reads whatever Span, Moment, Instant and Duration write. A number other than 0 needs a unit or a colon.
func ParseTime(text string) (time.Duration, error) {
	spelled := strings.NewReplacer("mins", "m", "min", "m").Replace(strings.Join(strings.Fields(text), ""))
	if days, rest, found := strings.Cut(spelled, "d"); found {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil {
			spelled = fmt.Sprintf("%dh%s", 24*n, rest)
		}
	} else if parts := strings.Split(spelled, ":"); isClock(parts) {
		spelled = ""
		for i, part := range parts {
			spelled += part + []string{"s", "m", "h"}[len(parts)-1-i]
		}
	}
	d, err := time.ParseDuration(spelled)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time such as 500ms, 2 min 30 s or 31:23", text)
	}
	return d, nil
}

func isClock(parts []string) bool {
	noNumber := func(part string) bool { return part == "" || strings.Trim(part, "0123456789.") != "" }
	return (len(parts) == 2 || len(parts) == 3) && !slices.ContainsFunc(parts, noNumber)
}
