package llamalog

import (
	"strings"
	"time"

	"tailroom/internal/lazy"
	"tailroom/replay/read/internal/scalar"
)

// timeline puts the lines of every server in a log on one clock.
type timeline struct {
	// Joined is set if a server's uptime had to be counted on from the line before
	// its first, as after a restart in a log without dates.
	Joined bool

	latest  time.Duration
	started bool

	// A syslog line has no year, so its days are counted from the first new year before the log.
	years   time.Duration
	lastDay time.Duration
	leap    bool
}

// uptime ties the clock in a server's own timestamps, which starts with the process, to the timeline.
type uptime struct {
	zero, last time.Duration
	tied       bool
}

const day = 24 * time.Hour

var (
	uptimeStamp = lazy.Regexp(`(?:^|\s)(\d{1,7})\.(\d\d)\.(\d{3})\.(\d{3}) `)
	isoStamp    = lazy.Regexp(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?`)
	syslogStamp = lazy.Regexp(`^[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?`)
	unixStamp   = lazy.Regexp(`\btimestamp"?[=:](\d{10})\b`)
)

// timeOf returns when a line was written. The server's uptime is the most exact
// clock, and a date, which a journal gives in whole seconds, says when it started.
func (l *timeline) timeOf(prefix, text string, up *uptime) (now time.Duration, known bool) {
	now, known = l.dateOf(prefix, text)
	if m := uptimeStamp().FindStringSubmatch(prefix); m != nil {
		since, _ := time.ParseDuration(m[1] + "m" + m[2] + "." + m[3] + m[4] + "s") // the pattern admits no fault
		const slack = 2 * time.Second                                               // for whole seconds, and lines out of turn
		switch {
		case known && (!up.tied || (up.zero+since-now).Abs() > slack):
			up.zero = now - since
		case !known && (!up.tied || since < up.last-slack):
			up.zero = l.latest
			l.Joined = l.Joined || l.started
		}
		up.tied, up.last = true, since
		now, known = up.zero+since, true
	}
	if known {
		l.latest, l.started = now, true
	}
	return now, known
}

func (l *timeline) dateOf(prefix, text string) (time.Duration, bool) {
	if stamp := isoStamp().FindString(prefix); stamp != "" {
		date, ok := scalar.ParseDate([]byte(stamp))
		return date.MonthFirst, ok
	}
	if date, err := time.Parse(time.Stamp, syslogStamp().FindString(prefix)); err == nil {
		return l.withoutYear(date), true
	}
	if strings.Contains(text, "timestamp") {
		if m := unixStamp().FindStringSubmatch(text); m != nil {
			seconds, err := time.ParseDuration(m[1] + "s")
			return seconds, err == nil
		}
	}
	return 0, false
}

// withoutYear takes a date in the year 0, which is a leap year.
func (l *timeline) withoutYear(date time.Time) time.Duration {
	at := date.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC))
	if at < l.lastDay-180*day {
		l.years += 365 * day
		if l.leap {
			l.years += day
		}
		l.leap = false
	}
	l.lastDay = at
	l.leap = l.leap || date.Month() == time.February && date.Day() == 29
	if !l.leap && date.Month() > time.February {
		at -= day
	}
	return l.years + at
}
