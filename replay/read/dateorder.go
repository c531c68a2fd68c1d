package read

import (
	"fmt"
	"time"

	"tailroom/replay/read/internal/scalar"
	"tailroom/replay/trace"
)

// dateOrder works out whether 01/02/2024 has its day or its month first. The
// date that shows it may be the last, so until then dates are read month first
// and what would correct them is kept.
type dateOrder struct {
	known       DateOrder
	corrections []correction
	example     *Error // about the first date in doubt
}

// correction moves the requests from one index on, up to the next correction.
type correction struct {
	from int
	by   time.Duration
}

func (o *dateOrder) choose(at scalar.Date, c cell, file string, from *row) (time.Duration, error) {
	if at.MonthFirst == at.DayFirst {
		return at.MonthFirst, nil
	}
	if o.known == "" {
		switch {
		case at.MonthFirst == scalar.Invalid:
			o.known = DayFirst
		case at.DayFirst == scalar.Invalid:
			o.known = MonthFirst
		case o.example == nil:
			o.example = &Error{File: file, Line: from.line, Record: from.record, Mappable: true, Err: c.fault("and no date shows whether the day or the month comes first")}
		}
	}
	chosen, first := at.MonthFirst, "month"
	if o.known == DayFirst {
		chosen, first = at.DayFirst, "day"
	}
	if chosen == scalar.Invalid {
		return 0, c.fault(fmt.Sprintf("but the dates are being read with the %s first (--date-order)", first))
	}
	return chosen, nil
}

// added notes the arrival of the request at an index.
func (o *dateOrder) added(index int, at scalar.Date) {
	if o.example == nil {
		return
	}
	var by time.Duration
	if o.known == "" {
		by = at.DayFirst - at.MonthFirst
	}
	if n := len(o.corrections); n == 0 || o.corrections[n-1].by != by {
		o.corrections = append(o.corrections, correction{index, by})
	}
}

// doubt returns an error if the order is still unknown, and says whether it changes the gaps between arrivals.
func (o *dateOrder) doubt() (matters bool, err *Error) {
	if o.known != "" || len(o.corrections) == 0 {
		return false, nil
	}
	return len(o.corrections) > 1 || o.corrections[0].from > 0, o.example
}

func (o *dateOrder) correct(added []trace.Request) {
	if o.known != DayFirst {
		return
	}
	end := len(added)
	for i := len(o.corrections) - 1; i >= 0; i-- {
		c := o.corrections[i]
		for j := c.from; j < end; j++ {
			added[j].Shift(c.by)
		}
		end = c.from
	}
}
