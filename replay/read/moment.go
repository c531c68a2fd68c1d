package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"tailroom/internal/lazy"
	"tailroom/replay/read/internal/scalar"
)

var errNoUnit = errors.New("no unit")

// moment reads a date, or a number of units, and says whether it counts from 1970.
func (d *decoder) moment(c cell, unit Unit) (at scalar.Date, epoch bool, err error) {
	if d.clock.compactClock && c.column.binding.field == arrivalTime {
		c.text = withColons(c.text)
	}
	if d.clock.dated && !startsWithClock(c.text) {
		if at, ok := d.clock.dates[c.column.binding.field].Parse(c.text); ok {
			return at, true, nil
		}
	}
	n, ok := scalar.ParseNumber(c.text)
	if !ok {
		return d.spelledMoment(c)
	}
	if unit == 0 {
		if unit = unitOfEpoch(n.Float()); unit == 0 {
			return at, false, d.perhapsCut(c.column, c.fault("which is not a date"))
		}
	}
	v, err := d.scaled(c, n, unit)
	if unit == Days && v > spreadsheetEpoch {
		v = (v - spreadsheetEpoch).Round(time.Microsecond)
	}
	switch {
	case err != nil:
		return at, false, err
	case v < 0:
		return at, false, c.fault("but a time cannot be negative")
	case v > latestEpoch:
		return at, false, c.fault(fmt.Sprintf("which is too large for %v; --time-unit sets the unit", unit))
	}
	return scalar.Date{MonthFirst: v, DayFirst: v}, v >= earliestEpoch, nil
}

// spelledMoment reads a time that is not a plain number.
func (d *decoder) spelledMoment(c cell) (at scalar.Date, epoch bool, err error) {
	dates := &d.clock.dates[c.column.binding.field]
	v, ok := scalar.ParseTimeOfDay(c.text)
	if ok && d.cells.has(arrivalDay) {
		date := d.cells.values[arrivalDay]
		if at, ok := dates.Parse(bytes.Join([][]byte{date.text, c.text}, []byte{' '})); ok {
			return at, true, nil
		}
		return at, false, date.fault("which is not a date")
	}
	if !ok {
		if at, ok := dates.Parse(c.text); ok {
			return at, true, nil
		}
		if v, err = d.duration(c, 0); err != nil || v < 0 || v >= earliestEpoch {
			return at, false, d.perhapsCut(c.column, c.fault(whyNoTime(c.text)))
		}
	}
	return scalar.Date{MonthFirst: v, DayFirst: v}, false, nil
}

func startsWithClock(text []byte) bool { return len(text) > 2 && (text[1] == ':' || text[2] == ':') }

func isTimeOfDay(text []byte) bool {
	_, ok := scalar.ParseTimeOfDay(text)
	return ok
}

var (
	minutesAndSeconds = lazy.Regexp(`^\d\d:\d\d[.,]\d$`)
	farYear           = lazy.Regexp(`(^|[ /.-])(0000|0001|1601|1753|1899|19[06][049]|9999)($|[ /.-])`)
)

func whyNoTime(text []byte) string {
	switch {
	case minutesAndSeconds().Match(text):
		return "which is all that a spreadsheet shows of a date with fractions of a second: " +
			"use the original export or the workbook"
	case farYear().Match(text):
		return "which stands for a missing time"
	}
	return "which is not a date or a number"
}

// duration reads a number of units, or a length of time that carries its own, such as 250ms or 00:00:01.5.
func (d *decoder) duration(c cell, unit Unit) (time.Duration, error) {
	n, ok := scalar.ParseNumber(c.text)
	if !ok {
		if v, ok := scalar.ParseTimeOfDay(c.text); ok && bytes.Count(c.text, []byte{':'}) == 2 {
			return v, nil
		}
		number := bytes.TrimRightFunc(c.text, func(r rune) bool { return r < '0' || r > '9' })
		unit = unitNamed(string(bytes.TrimSpace(c.text[len(number):])))
		if n, ok = scalar.ParseNumber(number); !ok || unit == 0 {
			return 0, c.fault("which is not a number")
		}
	}
	if unit == 0 {
		return 0, errNoUnit
	}
	return d.scaled(c, n, unit)
}

func (d *decoder) scaled(c cell, n scalar.Number, unit Unit) (time.Duration, error) {
	if d.decimal == 0 && n.Decimal != 0 {
		d.decimal = n.Decimal
	}
	if d.decimal == 0 && n.Doubt != 0 {
		d.decimal = '.'
		if n.Doubt == ',' && d.separator != ',' {
			d.decimal = ','
		}
		if n.Doubt == ',' || d.separator == ';' {
			d.assumeMark(c, n.Doubt)
		}
	}
	if n.Doubt != 0 && n.Doubt != d.decimal {
		n = n.Grouped()
	}
	v, fits := n.Times(int64(unit))
	if !fits {
		return 0, c.fault(fmt.Sprintf("which is too large for %v; --time-unit sets the unit", unit))
	}
	return time.Duration(v), nil
}

// since returns the time from an arrival to another moment in its row.
func (d *decoder) since(f field, arrival scalar.Date) (time.Duration, error) {
	c := d.cells.values[f]
	unit := cmp.Or(c.column.binding.unit, d.clock.unit)
	if n, length := scalar.Decimal(c.text, '.'); d.clock.epoch && length == len(c.text) {
		unit = cmp.Or(unitOfEpoch(n.Float()), unit)
	}
	at, _, err := d.moment(c, unit)
	if err != nil {
		return 0, err
	}
	// Under the wrong order, crossing midnight looks like a month.
	shortest := time.Duration(math.MaxInt64)
	for _, pair := range [...][2]time.Duration{{arrival.MonthFirst, at.MonthFirst}, {arrival.DayFirst, at.DayFirst}} {
		if gap := pair[1] - pair[0]; pair[0] != scalar.Invalid && pair[1] != scalar.Invalid && gap.Abs() < shortest.Abs() {
			shortest = gap
		}
	}
	if shortest == math.MaxInt64 {
		return 0, c.fault("which has its day and month in another order than the arrival")
	}
	if shortest < -day/2 && isTimeOfDay(c.text) { // it is past midnight
		shortest += day
	}
	return shortest, nil
}
