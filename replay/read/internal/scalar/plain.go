package scalar

import (
	"bytes"
	"time"
)

// ISODates reads the commonest spelling of dates quickly, by remembering the
// minute of the one before. The zero value is ready to use.
type ISODates struct {
	minute [16]byte // such as "2024-01-31 09:30"
	start  time.Duration
}

// Parse reads the date and time at the start of text, and returns its length.
// It returns 0 for any other spelling, which ParseDate may yet read.
func (d *ISODates) Parse(text []byte) (at time.Duration, length int) {
	if len(text) < 19 || ([16]byte(text) != d.minute || d.start == 0) && !d.setMinute([16]byte(text)) {
		return 0, 0
	}
	at, length = seconds(text[16:])
	if length == 0 {
		return 0, 0
	}
	at, length = at+d.start, length+16
	switch zone := text[length:]; {
	case len(zone) >= 1 && zone[0] == 'Z':
		length++
	case len(zone) >= 6 && string(zone[:6]) == "+00:00":
		length += 6
	case len(zone) >= 3 && (zone[0] == '+' || zone[0] == '-'):
		offset, n := isoOffset(zone)
		if offset <= at {
			at, length = at-offset, length+n
		}
	}
	return at, length
}

func (d *ISODates) setMinute(text [16]byte) bool {
	if text[10] != ' ' && text[10] != 'T' {
		return false
	}
	midnight := d.start - d.start%(24*time.Hour)
	if d.start == 0 || [10]byte(text[:]) != [10]byte(d.minute[:]) {
		day, err := time.Parse(time.DateOnly, string(text[:10]))
		if err != nil || day.Year() < 1970 || day.Year() >= 2200 {
			return false
		}
		midnight = time.Duration(day.UnixNano())
	}
	clock, ok := hourAndMinute(text[11:])
	if ok {
		d.minute, d.start = text, midnight+clock
	}
	return ok
}

func isoTimeOfDay(text []byte) (time.Duration, bool) {
	clock, ok := hourAndMinute(text)
	if !ok {
		return 0, false
	}
	rest, n := seconds(text[5:])
	return clock + rest, 5+n == len(text)
}

// hourAndMinute reads the likes of 09:30 at the start of text.
func hourAndMinute(text []byte) (time.Duration, bool) {
	if len(text) < 5 || text[2] != ':' {
		return 0, false
	}
	hour, minute := twoDigits(text), twoDigits(text[3:])
	return hour*time.Hour + minute*time.Minute, hour < 24 && minute < 60
}

// isoOffset reads +01 or +01:30, and returns its length or 0.
func isoOffset(zone []byte) (offset time.Duration, length int) {
	offset, length = twoDigits(zone[1:])*time.Hour, len("+01")
	if both, ok := hourAndMinute(zone[1:]); ok {
		offset, length = both, len("+01:30")
	}
	switch {
	case offset >= 24*time.Hour:
		return 0, 0
	case zone[0] == '-':
		return -offset, length
	}
	return offset, length
}

// twoDigits returns 100 for anything else.
func twoDigits(text []byte) time.Duration {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return 100
	}
	return time.Duration((text[0]-'0')*10 + text[1] - '0')
}

// seconds reads the likes of :05 and :05.25 at the start of text, and returns their length or 0.
func seconds(text []byte) (at time.Duration, length int) {
	if len(text) < 3 || text[0] != ':' || twoDigits(text[1:]) > 59 {
		return 0, 0
	}
	at, length = twoDigits(text[1:])*time.Second, 3
	if len(text) > 4 && text[3] == '.' {
		fraction := time.Duration(0)
		for length = 4; length < min(len(text), 13) && isDigit(text[length]); length++ {
			fraction = fraction*10 + time.Duration(text[length]-'0')
		}
		at += fraction * nanosInDigit[length-4]
	}
	return at, length
}

// Dates is ParseDate for a column. Layouts are slow, so it asks them only when more than the seconds have changed.
// The zero value is ready to use.
type Dates struct {
	ISO           ISODates
	before, after []byte // the seconds
	minute        Date
}

// Parse reads a date as ParseDate does.
func (d *Dates) Parse(text []byte) (Date, bool) {
	if at, n := d.ISO.Parse(text); n > 0 && n == len(text) {
		return Date{at, at}, true
	}
	if rest, ok := bytes.CutPrefix(text, d.before); ok && len(d.before) > 0 {
		if at, n := seconds(rest); n > 0 && bytes.Equal(rest[n:], d.after) {
			return d.minute.add(at), true
		}
	}
	date, ok := ParseDate(text)
	if m := aroundClock().FindSubmatchIndex(text); ok && m != nil {
		const minuteEnd = 5 // the end of the second group
		before, rest := text[:m[minuteEnd]], text[m[minuteEnd]:]
		if at, n := seconds(rest); n > 0 && (n == len(rest) || rest[n] == ' ' || rest[n] == 'Z') {
			d.before, d.after, d.minute = bytes.Clone(before), bytes.Clone(rest[n:]), date.add(-at)
		}
	}
	return date, ok
}

var nanosInDigit = [...]time.Duration{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// Digits reads up to nine digits at the start of text, and returns how many there were.
func Digits(text []byte) (value int32, length int) {
	for length < len(text) && length < 9 && isDigit(text[length]) {
		value = value*10 + int32(text[length]-'0')
		length++
	}
	return value, length
}

// Scaled reads a decimal number of units at the start of text, and returns its length. That is 0 if there is
// none, or it does not fit. mark is as for Decimal.
func Scaled(text []byte, mark byte, unit time.Duration) (v time.Duration, length int) {
	if len(text) >= 20 && unit <= time.Second { // nine digits on each side of the mark cannot overflow
		head := (*[20]byte)(text)
		for ; length < 9 && isDigit(head[length]); length++ {
			v = v*10 + time.Duration(head[length]-'0')
		}
		place := uint32(unit)
		if head[length] == mark && length > 0 && mark != 0 {
			for length++; length < 19 && isDigit(head[length]) && place%10 == 0; length++ {
				v, place = v*10+time.Duration(head[length]-'0'), place/10
			}
		}
		if !isDigit(head[length]) {
			return v * time.Duration(place), length
		}
	}
	n, length := Decimal(text, mark)
	if scaled, fits := n.Times(int64(unit)); fits {
		return time.Duration(scaled), length
	}
	return 0, 0
}

// Decimal reads digits at the start of text, with a fraction if mark is not 0,
// and returns their length. That is 0 if there are none, or more than it holds exactly.
func Decimal(text []byte, mark byte) (n Number, length int) {
	point := -1
	for ; length < len(text); length++ {
		if c := text[length]; isDigit(c) {
			if n.digits >= 1e18 {
				return Number{}, 0
			}
			n.digits = n.digits*10 + uint64(c-'0')
		} else if c == mark && mark != 0 && point < 0 && length > 0 {
			point = length
		} else {
			break
		}
	}
	if point >= 0 {
		n.exponent = point + 1 - length
	}
	return n, length
}
