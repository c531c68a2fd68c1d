package read

import (
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// countDays adds the days to times that have no date, going by the order of the rows, which may be newest first.
func (s *session) countDays(name string, rows []trace.Request) {
	const lateRow = time.Hour // how far out of order a row may be, as in a log written when requests end
	var drift time.Duration
	for i := 1; i < len(rows); i++ {
		if step := rows[i].Arrival - rows[i-1].Arrival; step.Abs() < day/2 {
			drift += step
		}
	}
	forward := time.Duration(1)
	if drift < 0 {
		forward = -1
	}
	offsets := make([]time.Duration, len(rows))
	var earliest, latest time.Duration
	for i := 1; i < len(rows); i++ {
		offsets[i] = offsets[i-1]
		switch step := forward * (rows[i].Arrival - rows[i-1].Arrival); {
		case step <= -day/2:
			offsets[i] += forward * day
		case step > day-lateRow:
			offsets[i] -= forward * day
		case step < -lateRow:
			s.warn("%s has times of day without dates, and they go back by hours; all were taken to be on one day, "+
				"so add a date column if they are not", name)
			return
		}
		earliest, latest = min(earliest, offsets[i]), max(latest, offsets[i])
	}
	if earliest == latest {
		return
	}
	for i := range rows {
		rows[i].Shift(offsets[i] - earliest)
	}
	s.warn("%s has times of day without dates; from the order of the rows, they were taken to pass %s",
		name, figure.Plural(int((latest-earliest)/day), "midnight"))
}
