package scalar

import (
	"bytes"
	"strings"
	"time"

	"tailroom/internal/lazy"
)

// Invalid is a reading of a date that does not exist.
const Invalid time.Duration = -1

// Date is a time since the Unix epoch under each order of day and month. The
// two are equal unless the spelling is like 01/02/2024. A date with no zone is UTC.
type Date struct {
	MonthFirst, DayFirst time.Duration
}

func (d Date) add(by time.Duration) Date {
	for _, at := range []*time.Duration{&d.MonthFirst, &d.DayFirst} {
		if *at != Invalid {
			*at = max(*at+by, Invalid)
		}
	}
	return d
}

// A date's words are put in lower case with a space between them, and then read by these layouts.
var (
	plainLayouts = []string{
		"2006 1 2", "20060102", "2 Jan 2006", "Jan 2 2006", "2006 Jan 2", "2 Jan 06", "Jan 2 06",
		"2006 2 Jan", "Jan 2006 2", "2 2006 Jan", "2 06 Jan",
	}
	monthFirstLayouts = []string{"1 2 2006", "1 2 06"}
	dayFirstLayouts   = []string{"2 1 2006", "2 1 06"}
	offsetLayouts     = []string{"-07:00", "-0700", "-07"}
)

var (
	// compactDate is one without colons, such as 20240131093000 or 2024-01-31_09-30-00.25Z.
	compactDate = lazy.Regexp(`^(\d{8}[T _-]?|\d{4}-\d\d-\d\d[T _-])(\d\d)[.-]?(\d\d)` +
		`(?:[.-]?(\d\d)(?:[.,](\d+)|(\d{3}))?)?([^\d:].*)?$`)
	// aroundClock gives the day, the hour and minute, the seconds, and what follows them.
	aroundClock = lazy.Regexp(`(?s)^(|.*?\D)(\d\d?:\d\d?)(?::(\d\d?(?:[.,]\d+)?))?(|\D.*)$`)
	dayWord     = lazy.Regexp(`\d+|[a-z]+|[^ ,./:@_[:^ascii:]-]`)
	clockWord   = lazy.Regexp(`[+-][\d:]+|[\[(].*|\d+|[a-z]+|[^ .]`)
	filler      = lazy.Regexp(`^(t|at|of|st|nd|rd|th|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|weds)$`)
)

const monthNames = " january february march april june july august september october november december"

// zoneHours holds the common abbreviations. Some name several zones, but only
// the differences between times matter here, and those come out right.
var zoneHours = map[string]float64{
	"z": 0, "utc": 0, "gmt": 0, "ut": 0, "wet": 0, "bst": 1, "cet": 1, "west": 1, "cest": 2, "eet": 2, "eest": 3,
	"msk": 3, "ist": 5.5, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
	"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
}

// ParseDate reads a date with an optional time of day and zone, from 1970 to 2199.
func ParseDate(text []byte) (Date, bool) {
	if len(text) > 80 || !bytes.ContainsAny(toASCII(text), "0123456789") {
		return Date{}, false
	}
	day := string(toASCII(text))
	if strings.HasPrefix(day, "[") { // as web servers write it
		day = strings.TrimSuffix(day[1:], "]")
	}
	if m := compactDate().FindStringSubmatch(day); m != nil {
		day = m[1] + " " + m[2] + ":" + m[3] + ":" + max(m[4], "00") + "." + m[5] + m[6] + "0" + m[7]
	}
	var clock time.Duration
	if m := aroundClock().FindStringSubmatch(day); m != nil {
		sinceMidnight, year, ok := parseClock(m[2], m[3], halfOfDay(m[1])+m[4])
		if !ok {
			return Date{}, false
		}
		day, clock = m[1]+" "+year, sinceMidnight
	}
	date := parseDay(day).add(clock)
	return date, date != Date{Invalid, Invalid}
}

// halfOfDay translates the AM or PM that Chinese, Japanese and Korean write before the hour.
func halfOfDay(before string) string {
	for word, half := range halvesOfDay {
		if strings.Contains(before, word) {
			return half
		}
	}
	return ""
}

var halvesOfDay = map[string]string{"上午": "am ", "午前": "am ", "오전": "am ", "下午": "pm ", "午後": "pm ", "오후": "pm "}

// ParseTimeOfDay reads hours, minutes and seconds with no date.
func ParseTimeOfDay(text []byte) (time.Duration, bool) {
	if clock, ok := isoTimeOfDay(text); ok {
		return clock, true
	}
	m := aroundClock().FindStringSubmatch(string(toASCII(text)))
	if m == nil || m[1] != "" {
		return 0, false
	}
	clock, year, ok := parseClock(m[2], m[3], m[4])
	return clock, ok && year == "" && clock >= 0
}

// parseClock returns the time from midnight UTC. after may hold AM or PM, a zone, and the year as ctime writes it.
func parseClock(minute, seconds, after string) (clock time.Duration, year string, ok bool) {
	t, ok := parseAny(minute, "15:4")
	clock, err := time.ParseDuration("0" + strings.Replace(seconds, ",", ".", 1) + "s")
	if !ok || err != nil || clock >= 61*time.Second { // a leap second is the 60th
		return 0, "", false
	}
	clock += time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
	var offset time.Duration
	hasOffset := false
	for _, word := range clockWord().FindAllString(strings.ToLower(after), -1) {
		hours, isZone := zoneHours[word]
		switch {
		case word == "am" && t.Hour() == 12:
			clock -= 12 * time.Hour
		case word == "pm" && t.Hour() < 12:
			clock += 12 * time.Hour
		case word == "am" || word == "pm":
		case len(word) == 4 && isDigit(word[0]) && year == "":
			year = word
		case hasOffset && (word[0] == '[' || word[0] == '(' || word[0]-'a' < 26): // the zone's name
		case hasOffset:
			return 0, "", false
		case isZone:
			offset = time.Duration(hours * float64(time.Hour))
		default:
			if offset, hasOffset = parseOffset(word); !hasOffset {
				return 0, "", false
			}
		}
	}
	return clock - offset, year, true
}

func parseOffset(word string) (time.Duration, bool) {
	t, ok := parseAny(word, offsetLayouts...)
	if !ok { // such as +5:30
		t, ok = parseAny(word[:1]+"0"+word[1:], offsetLayouts...)
	}
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second, ok
}

func parseDay(text string) Date {
	var words []string
	for _, word := range dayWord().FindAllString(strings.ToLower(text), -1) {
		switch {
		case filler().MatchString(word):
		case len(word) == 1:
			words = append(words, "0"+word)
		case len(word) > 3 && strings.Contains(monthNames, " "+word):
			words = append(words, word[:3])
		default:
			words = append(words, word)
		}
	}
	midnight := func(layouts []string) time.Duration {
		if t, ok := parseAny(strings.Join(words, " "), layouts...); ok && t.Year() >= 1970 && t.Year() < 2200 {
			return time.Duration(t.UnixNano())
		}
		return Invalid
	}
	if at := midnight(plainLayouts); at != Invalid {
		return Date{at, at}
	}
	date := Date{midnight(monthFirstLayouts), midnight(dayFirstLayouts)}
	if strings.Contains(text, ".") && date.DayFirst != Invalid { // those who write dots put the day first
		date.MonthFirst = date.DayFirst
	}
	return date
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
