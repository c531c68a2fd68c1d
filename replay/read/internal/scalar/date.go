package scalar

import (
	"bytes"
	"strings"
	"time"
)

// Invalid is a reading of a date that does not exist.
const Invalid time.Duration = -1

// Date is a time since the Unix epoch under each order of day and month. The
// two are equal unless the spelling is like 01/02/2024. A date with no zone is UTC.
type Date struct {
	MonthFirst, DayFirst time.Duration
}

// ParseDate reads a date with an optional time of day and zone, from 1970 to 2199.
func ParseDate(text []byte) (Date, bool) {
	if len(text) > 80 {
		return Date{}, false
	}
	if len(text) > 11 && text[4] == '-' && text[7] == '-' && (text[10] == ' ' || text[10] == 'T') {
		y, m, d := digitsAt(text[:4]), digitsAt(text[5:7]), digitsAt(text[8:10])
		if clock, year, ok := parseClock(text[11:]); ok && year == 0 {
			at := instant(y, m, d, clock)
			return Date{at, at}, at != Invalid
		}
	}
	text = toASCII(text)
	if len(text) >= 15 && text[8] == 'T' && digitsAt(text[:8]) > 0 && digitsAt(text[9:15]) >= 0 { // 20240131T093000Z
		return ParseDate(bytes.Join([][]byte{text[:4], {'-'}, text[4:6], {'-'}, text[6:11], {':'}, text[11:13], {':'}, text[13:]}, nil))
	}
	day, rest := splitAtClock(text)
	var clock time.Duration
	var year int
	if len(rest) > 0 {
		var ok bool
		if clock, year, ok = parseClock(rest); !ok {
			return Date{}, false
		}
	}
	date := parseDay(day, year, clock)
	return date, date != Date{Invalid, Invalid}
}

// ParseTimeOfDay reads hours, minutes and seconds with no date.
func ParseTimeOfDay(text []byte) (time.Duration, bool) {
	clock, year, ok := parseClock(toASCII(text))
	return clock, ok && year == 0 && clock >= 0
}

// digitsAt returns the value of a few digits, or -1.
func digitsAt(text []byte) int {
	v := 0
	for _, c := range text {
		if !isDigit(c) {
			return -1
		}
		v = v*10 + int(c-'0')
	}
	return v
}

func leading(text []byte, class func(byte) bool) (run, rest []byte) {
	n := 0
	for n < len(text) && class(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// splitAtClock cuts before the first one or two digits that a colon follows.
func splitAtClock(text []byte) (day, clock []byte) {
	run := 0
	for i, c := range text {
		switch {
		case isDigit(c):
			run++
		case c == ':' && run >= 1 && run <= 2:
			return text[:i-run], text[i-run:]
		default:
			run = 0
		}
	}
	return text, nil
}

// parseClock reads h:mm[:ss[.f]] and what may follow it: AM or PM, a zone, and
// the year as ctime writes it. It returns the time from midnight UTC.
func parseClock(text []byte) (clock time.Duration, year int, ok bool) {
	var parts [3]int
	n := 0
	for ; n < 3 && (n == 0 || len(text) > 0 && text[0] == ':'); n++ {
		var run []byte
		run, text = leading(text[min(n, 1):], isDigit)
		if len(run) < 1 || len(run) > 2 {
			return 0, 0, false
		}
		parts[n] = digitsAt(run)
	}
	hour := parts[0]
	if n < 2 || hour > 23 || parts[1] > 59 || parts[2] > 60 {
		return 0, 0, false
	}
	clock = time.Duration(hour*3600+parts[1]*60+parts[2]) * time.Second
	if n == 3 && len(text) > 1 && (text[0] == '.' || text[0] == ',') {
		var run []byte
		run, text = leading(text[1:], isDigit)
		nanos := digitsAt(run[:min(len(run), 9)])
		for range 9 - len(run) {
			nanos *= 10
		}
		clock += time.Duration(nanos)
	}
	var offset time.Duration
	numericZone := false
	for len(text) > 0 {
		var run []byte
		switch c := text[0]; {
		case c == ' ' || c == '.':
			text = text[1:]
		case (c == '[' || c == '(') && numericZone: // the zone's name, after its offset
			text = nil
		case (c == '+' || c == '-') && !numericZone:
			run, text = leading(text[1:], func(c byte) bool { return isDigit(c) || c == ':' })
			if offset, numericZone = parseOffset(run); !numericZone {
				return 0, 0, false
			}
			if c == '-' {
				offset = -offset
			}
		case isDigit(c):
			if run, text = leading(text, isDigit); len(run) != 4 || year != 0 {
				return 0, 0, false
			}
			year = digitsAt(run)
		case isLetter(c):
			run, text = leading(text, isLetter)
			switch am, pm := bytes.EqualFold(run, []byte("am")), bytes.EqualFold(run, []byte("pm")); {
			case am && hour == 12:
				clock -= 12 * time.Hour
			case pm && hour < 12:
				clock += 12 * time.Hour
			case !am && !pm && !numericZone:
				if offset, ok = namedZone(run); !ok {
					return 0, 0, false
				}
			}
		default:
			return 0, 0, false
		}
	}
	return clock - offset, year, true
}

func parseOffset(text []byte) (time.Duration, bool) {
	hours, minutes, colon := bytes.Cut(text, []byte{':'})
	if !colon && len(text) > 2 {
		hours, minutes = text[:len(text)-2], text[len(text)-2:]
	}
	h, m := digitsAt(hours), digitsAt(minutes)
	return time.Duration(h*60+m) * time.Minute, len(hours) >= 1 && len(hours) <= 2 && len(minutes) <= 2 && h >= 0 && h <= 23 && m >= 0 && m <= 59
}

// namedZone knows the common abbreviations. Some name several zones, but only
// the differences between times matter here, and those come out right.
func namedZone(name []byte) (time.Duration, bool) {
	const hour = time.Hour
	switch string(name) {
	case "Z", "z", "UTC", "utc", "GMT", "UT", "WET":
		return 0, true
	case "BST", "CET", "WEST":
		return hour, true
	case "CEST", "EET":
		return 2 * hour, true
	case "EEST", "MSK":
		return 3 * hour, true
	case "IST":
		return 11 * hour / 2, true
	case "SGT", "HKT":
		return 8 * hour, true
	case "JST", "KST":
		return 9 * hour, true
	case "AEST":
		return 10 * hour, true
	case "AEDT":
		return 11 * hour, true
	case "EDT":
		return -4 * hour, true
	case "EST", "CDT":
		return -5 * hour, true
	case "CST", "MDT":
		return -6 * hour, true
	case "MST", "PDT":
		return -7 * hour, true
	case "PST":
		return -8 * hour, true
	}
	return 0, false
}

// parseDay reads the date part. year is one that came after the clock, or 0.
func parseDay(text []byte, year int, clock time.Duration) Date {
	none := Date{Invalid, Invalid}
	var numbers [4]int
	n, month, dotted := 0, 0, false
	for len(text) > 0 {
		var run []byte
		switch c := text[0]; {
		case isDigit(c):
			if run, text = leading(text, isDigit); n == 3 || len(run) > 4 {
				return none
			}
			numbers[n] = digitsAt(run)
			n++
		case isLetter(c):
			run, text = leading(text, isLetter)
			word := strings.ToLower(string(run))
			if m := monthNamed(word); m > 0 && month == 0 {
				month = m
			} else if !isFiller(word) {
				return none
			}
		case c >= 0x80 || strings.IndexByte(" ,-/.:@_", c) >= 0:
			dotted = dotted || c == '.'
			text = text[1:]
		default:
			return none
		}
	}
	if year != 0 {
		numbers[n] = year
		n++
	}
	a, b, c := numbers[0], numbers[1], numbers[2]
	var at time.Duration
	switch {
	case month > 0 && n == 2 && a > 31:
		at = instant(a, month, b, clock)
	case month > 0 && n == 2:
		at = instant(fullYear(b), month, a, clock)
	case month > 0 || n != 3:
		return none
	case a > 31:
		at = instant(a, b, c, clock)
	case dotted && b <= 12: // those who write dots put the day first
		at = instant(fullYear(c), b, a, clock)
	default:
		return Date{instant(fullYear(c), a, b, clock), instant(fullYear(c), b, a, clock)}
	}
	return Date{at, at}
}

func monthNamed(word string) int {
	for m := time.January; m <= time.December; m++ {
		if name := m.String(); len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			return int(m)
		}
	}
	return 0
}

func isFiller(word string) bool {
	switch word {
	case "t", "at", "of", "st", "nd", "rd", "th":
		return true
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		if name := d.String(); len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			return true
		}
	}
	return false
}

func fullYear(year int) int {
	if year < 100 {
		return 2000 + year
	}
	return year
}

func instant(year, month, day int, clock time.Duration) time.Duration {
	if year < 1970 || year > 2199 || month < 1 || month > 12 || day < 1 || day > 31 {
		return Invalid
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && midnight.Day() != day {
		return Invalid
	}
	return max(time.Duration(midnight.UnixNano())+clock, Invalid)
}
