package report

import (
	"fmt"
	"math"
	"slices"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Table has a row for each figure, and in it a cell for each run.
type Table struct {
	Key   string `json:"key"` // settings, slos, outcomes, latency or context
	Title string `json:"title"`
	Class string `json:"class,omitempty"` // of a latency table; empty for everyone
	Rows  []Row  `json:"rows"`
}

// Row is one figure or setting.
type Row struct {
	Name  string `json:"name"`
	Unit  string `json:"unit,omitempty"` // of the cells' values
	Cells []Cell `json:"cells"`
	Leads bool   `json:"-"` // it starts a group of rows
}

// Cell is one run's value.
type Cell struct {
	Text    string   `json:"text"`
	Value   *float64 `json:"value"` // nil for words, for never, and where the run has no such figure
	Never   bool     `json:"never,omitempty"`
	Thin    bool     `json:"few_samples,omitempty"`
	Ratio   *float64 `json:"ratio,omitempty"`  // to the baseline's value
	Change  string   `json:"change,omitempty"` // from the baseline, as in −41% or ×3.2
	Verdict Verdict  `json:"verdict,omitempty"`
}

// Verdict says whether a change is welcome.
type Verdict string

// The verdicts. A change too small to matter, or of a figure that is neither good nor bad, has none.
const (
	Better Verdict = "better"
	Worse  Verdict = "worse"
)

// ThinMark follows a percentile with few samples above it, and ThinNote says so.
const (
	ThinMark = "*"
	ThinNote = ThinMark + " Fewer than ten samples rank above this percentile."
)

// marked is the cell's text, with ThinMark if it needs one.
func (c Cell) marked() string {
	if c.Thin {
		return c.Text + ThinMark
	}
	return c.Text
}

// HasThin reports whether the table needs ThinNote.
func (t Table) HasThin() bool {
	return slices.ContainsFunc(t.Rows, func(r Row) bool { return slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Thin }) })
}

// IsWords reports whether the table holds words, which read best aligned to the left, and not figures.
func (t Table) IsWords() bool { return t.Key == keySettings || t.Key == keyContext }

const (
	keySettings = "settings"
	keyContext  = "context"

	absent = figure.Absent
	// noticeable is the least relative change that gets a verdict.
	noticeable = 0.02
)

// sense says which way a figure is better.
type sense int

const (
	lower sense = iota - 1
	neither
	higher
)

// number is the cell's value, +Inf for never, or NaN.
func (c *Cell) number() float64 {
	switch {
	case c.Never:
		return math.Inf(1)
	case c.Value == nil:
		return math.NaN()
	}
	return *c.Value
}

func latencyCell(l result.Latency) Cell {
	c := Cell{Text: l.String(), Never: l == result.Never}
	if l.Known() {
		c.Value = new(l.Ms())
	}
	return c
}

func countCell(n int64) Cell    { return Cell{Text: figure.Count(n), Value: new(float64(n))} }
func numberCell(v float64) Cell { return Cell{Text: figure.Number(v), Value: &v} }
func shareCell(v float64) Cell  { return Cell{Text: figure.Percent(v), Value: &v} }

// optional is the cell of a figure that a run may not have.
func optional[T any](value *T, cell func(T) Cell) Cell {
	if value == nil {
		return Cell{Text: absent}
	}
	return cell(*value)
}

// row builds a row of figures, each with its change from the baseline.
func (c *Comparison) row(name, unit string, better sense, cell func(*Run) Cell) Row {
	row := Row{Name: name, Unit: unit}
	for i := range c.Runs {
		row.Cells = append(row.Cells, cell(&c.Runs[i]))
		if i > 0 {
			row.Cells[i].setAgainst(&row.Cells[0], better, unit == unitShare)
		}
	}
	return row
}

const unitShare = "share"

func (c *Cell) setAgainst(base *Cell, better sense, inPoints bool) {
	was, is := base.number(), c.number()
	ratio := is / was
	if was > 0 && c.Value != nil && base.Value != nil {
		c.Ratio = &ratio
	}
	switch {
	case math.IsNaN(was) || math.IsNaN(is) || was == is:
		return
	case base.Never:
		c.Change = "served"
	case c.Never:
		c.Change = "unserved"
	case inPoints:
		if math.Abs(is-was) < 0.0005 {
			return
		}
		c.Change = signed(100*(is-was), "%.1f pt")
	case was == 0:
		c.Change = "+" + c.Text
	default:
		c.Change = relativeChange(ratio)
	}
	if better != neither && math.Abs(ratio-1) >= noticeable {
		if c.Verdict = Worse; (is > was) == (better == higher) {
			c.Verdict = Better
		}
	}
}

// relativeChange writes a ratio as a percentage, or as a factor where a percentage would hide its size.
func relativeChange(ratio float64) string {
	switch percent := 100 * (ratio - 1); {
	case ratio >= 2:
		return "×" + figure.Number(ratio)
	case ratio > 0 && ratio < 0.01:
		return "÷" + figure.Number(1/ratio)
	case math.Abs(percent) < 0.05:
		return ""
	case math.Abs(percent) < 9.95:
		return signed(percent, "%.1f%%")
	default:
		return signed(percent, "%.0f%%")
	}
}

func signed(v float64, format string) string {
	if v < 0 {
		return "−" + fmt.Sprintf(format, -v)
	}
	return "+" + fmt.Sprintf(format, v)
}

// add appends a row.
func (t *Table) add(row Row) { t.Rows = append(t.Rows, row) }

// addIfAny appends a row unless it is zero or absent for every run.
func (t *Table) addIfAny(row Row) {
	if slices.ContainsFunc(row.Cells, func(c Cell) bool { return c.number() > 0 }) {
		t.add(row)
	}
}

// addIfKnown appends a row unless it is absent for every run.
func (t *Table) addIfKnown(row Row) {
	if slices.ContainsFunc(row.Cells, func(c Cell) bool { return c.Text != absent }) {
		t.add(row)
	}
}

func leading(row Row) Row {
	row.Leads = true
	return row
}
