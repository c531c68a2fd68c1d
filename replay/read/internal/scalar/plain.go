package scalar

import "time"

// ISODates reads the commonest spelling of dates quickly, by remembering the
// minute of the one before. The zero value is ready to use.
type ISODates struct {
	minute [17]byte // such as "2024-01-31 09:30:"
	start  time.Duration
}

// Parse reads the date and time in UTC at the start of text, and returns its
// length. It returns 0 for any other spelling, which ParseDate may yet read.
func (d *ISODates) Parse(text []byte) (at time.Duration, length int) {
	if len(text) < 19 {
		return 0, 0
	}
	if minute := [17]byte(text); minute != d.minute || d.start == 0 {
		if text[4] != '-' || text[7] != '-' || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
			return 0, 0
		}
		date, ok := ParseDate(text[:16])
		if !ok || digitsAt(text[11:13]) < 0 || digitsAt(text[14:16]) < 0 {
			return 0, 0
		}
		d.minute, d.start = minute, date.MonthFirst
	}
	tens, ones := text[17]-'0', text[18]-'0'
	if tens > 5 || ones > 9 {
		return 0, 0
	}
	at, length = d.start+time.Duration(tens*10+ones)*time.Second, 19
	if len(text) > 20 && text[19] == '.' {
		fraction := time.Duration(0)
		for length = 20; length < min(len(text), 29) && isDigit(text[length]); length++ {
			fraction = fraction*10 + time.Duration(text[length]-'0')
		}
		at += fraction * nanosInDigit[length-20]
	}
	switch rest := text[length:]; {
	case len(rest) >= 1 && rest[0] == 'Z':
		length++
	case len(rest) >= 6 && string(rest[:6]) == "+00:00":
		length += 6
	}
	return at, length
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
