package read

import (
	"fmt"
	"slices"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// absurdRate is more requests a second than a log of one service is likely to hold.
const absurdRate = 1000

// questionArrivals warns of arrivals that real traffic is unlikely to have had, and names the likely cause.
func (s *session) questionArrivals(requests []trace.Request) {
	if len(requests) < 2 || slices.ContainsFunc(s.parts, func(p part) bool { return p.madeUp }) {
		return
	}
	span := requests[len(requests)-1].Arrival - requests[0].Arrival
	var longest time.Duration
	for i := 1; i < len(requests) && span > year; i++ {
		longest = max(longest, requests[i].Arrival-requests[i-1].Arrival)
	}
	grid := s.suspectGrid(requests)
	switch {
	case longest > year:
		s.warn("nothing arrives for %.1f years; the likely cause is a placeholder date, a clock that was not set, "+
			"or the wrong unit (--time-unit)", float64(longest)/float64(year))
	case grid > 0:
		s.warn("all arrivals are exactly %s apart, or a multiple of that; unless a timer sent them, the likely cause is "+
			"that each row is a total over that period and not one request, or that the times were rounded, "+
			"as a spreadsheet does", inWords(grid))
	default:
		s.questionPace(len(requests), span)
	}
}

// suspectGrid returns a round period that divides every gap between arrivals, if chance does not explain it, or 0.
func (s *session) suspectGrid(requests []trace.Request) time.Duration {
	const (
		scrape    = 15 * time.Second  // the usual interval of a metric
		lastDigit = 100 * time.Second // of a Unix time that was rounded
	)
	var grid time.Duration
	n, steps := len(requests), 0
	for i := 1; i < n; i++ {
		if gap := requests[i].Arrival - requests[i-1].Arrival; gap > 0 {
			if grid = gcd(grid, gap); grid%scrape != 0 && grid%lastDigit != 0 {
				return 0
			}
			steps++
		}
	}
	if steps == 0 {
		return 0
	}
	zero := s.parts[0].zero
	periods := int((requests[n-1].Arrival - requests[0].Arrival) / grid)
	ties := n - 1 - steps
	var suspect bool
	switch {
	case grid%time.Minute != 0 && grid%lastDigit != 0:
		suspect = zero == unixEpoch && steps >= 20
	case grid%day == 0 && zero == unixEpoch && s.report.Start.Truncate(day).Equal(s.report.Start): // bare dates
		suspect = true
	default:
		suspect = n >= 10 || ties >= 2 && zero != asWritten || steps >= 2 && periods <= 2*steps
	}
	if !suspect {
		return 0
	}
	return grid
}

func (s *session) questionPace(n int, span time.Duration) {
	p := s.parts[0]
	rate := float64(n-1) / span.Seconds()
	switch {
	case p.benchmark: // which may well send everything at once
	case span == 0:
		if n >= 5 && p.zero != asWritten {
			s.warn("all %d requests arrive at the same instant; unless they were sent as one batch, the likely cause is "+
				"that the times were rounded, as a spreadsheet does, or that the column is not the arrival time "+
				"(--time-column)", n)
		}
	case p.unitDoubt == implied && n >= 10 && rate >= absurdRate,
		p.unitDoubt == guessed && n >= 5 && (rate >= absurdRate/10 || span < time.Second):
		s.assume("%d requests arrive within %.3g s; the likely cause is that the times are not in %v, "+
			"and --time-unit sets the unit", n, span.Seconds(), p.unit)
	case n >= 100 && rate >= absurdRate && span < time.Second:
		s.warn("%d requests arrive within %.3g s; unless they were sent as one batch, the likely cause is the wrong unit "+
			"(--time-unit), or times that say when the rows were stored (--time-column)", n, span.Seconds())
	}
}

// questionRestart warns when joined exports each count their times from zero.
func (s *session) questionRestart(name string, rows []trace.Request) {
	for i := 1; i < len(rows); i++ {
		before, now := rows[i-1].Arrival-rows[0].Arrival, rows[i].Arrival-rows[0].Arrival
		if before > 0 && now < before/4 {
			s.warn("%s has more than one header, and its times start again; the exports were read as overlapping", name)
			return
		}
	}
}

// questionCopies warns when two parts of a log hold the same request, as a sheet and its copy do.
func (s *session) questionCopies(added []trace.Request) {
	if len(s.parts) < 2 {
		return
	}
	type key struct {
		arrival       time.Duration
		input, output int32
	}
	keyOf := func(r *trace.Request) key { return key{r.Arrival.Round(time.Millisecond), r.Input, r.Output} }
	middles := map[key]part{}
	for _, p := range s.parts {
		if p.to > p.from && !p.madeUp {
			middles[keyOf(&added[(p.from+p.to)/2])] = p
		}
	}
	for _, p := range s.parts {
		for i := p.from; i < p.to; i++ {
			if other, ok := middles[keyOf(&added[i])]; ok && other != p {
				s.warn("%s and %s have a request in common; if one is a copy of the other, "+
					"its load is counted twice", p.name, other.name)
				return
			}
		}
	}
}

func gcd(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// inWords writes a period in the largest unit that divides it.
func inWords(period time.Duration) string {
	switch {
	case period%day == 0:
		return figure.Plural(int(period/day), "day")
	case period%time.Hour == 0:
		return figure.Plural(int(period/time.Hour), "hour")
	case period%time.Minute == 0:
		return figure.Plural(int(period/time.Minute), "minute")
	}
	return fmt.Sprintf("%g s", period.Seconds())
}
