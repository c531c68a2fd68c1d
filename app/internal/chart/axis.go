package chart

import (
	"math"

	"gonum.org/v1/plot"

	"tailroom/internal/figure"
)

// Unit says what an axis measures, and so how its values are written.
type Unit uint8

// The units.
const (
	Number  Unit = iota
	Count        // whole numbers
	Millis       // a latency in milliseconds
	Share        // 0 to 1, written as a percentage
	Seconds      // a moment of a run, written as a clock
	Nines        // a percentile, placed by NinesOf
)

// Axis describes one axis. The zero value is linear and fits the data; a
// vertical one then includes zero.
type Axis struct {
	Label    string // names the unit
	Unit     Unit
	Suffix   string // follows each Number or Count, as in "×"
	Log      bool
	Min, Max float64  // used when Max is above Min
	Tight    bool     // a vertical axis need not reach down to zero
	Names    []string // categories, which stand at 0, 1, 2 and so on
	Hidden   bool     // no labels, for all but the last of a stack of charts
}

// NinesOf places a percentile on a Nines axis: p90 at 1, p99 at 2.
func NinesOf(percentile float64) float64 { return -math.Log10(1 - percentile/100) }

func percentileOf(nines float64) float64 { return 100 * (1 - math.Pow(10, -nines)) }

// Format writes a value of the axis for a reader.
func (a *Axis) Format(v float64) string {
	switch {
	case math.IsNaN(v), math.IsInf(v, -1):
		return figure.Absent
	case math.IsInf(v, 1):
		return figure.Never
	case len(a.Names) > 0:
		return a.Names[min(max(int(math.Round(v)), 0), len(a.Names)-1)]
	}
	switch a.Unit {
	case Millis:
		if v < 0 {
			return "−" + a.Format(-v)
		}
		return figure.Millis(v)
	case Share:
		return figure.Trimmed(100*v, 1) + "%"
	case Seconds:
		return figure.Clock(v, 3)
	case Nines:
		return "p" + figure.Trimmed(percentileOf(v), max(0, int(math.Ceil(v-1e-9))-1))
	default:
		return figure.Compact(v) + a.Suffix
	}
}

// extent is the range of some data.
type extent struct {
	low, high, leastPositive float64
	never                    bool
}

func newExtent() extent {
	return extent{low: math.Inf(1), high: math.Inf(-1), leastPositive: math.Inf(1)}
}

func (e *extent) add(v float64) {
	switch {
	case math.IsInf(v, 1):
		e.never = true
	case !math.IsNaN(v) && !math.IsInf(v, -1):
		e.low, e.high = min(e.low, v), max(e.high, v)
		if v > 1e-12 {
			e.leastPositive = min(e.leastPositive, v)
		}
	}
}

// limits chooses the range of an axis for its data.
func (a *Axis) limits(e extent, vertical bool) (low, high float64) {
	switch {
	case a.Max > a.Min && (!a.Log || a.Min > 0):
		return a.Min, a.Max
	case len(a.Names) > 0:
		return -0.5, float64(len(a.Names)) - 0.5
	case a.Log && e.leastPositive <= e.high:
		pad := max(math.Pow(e.high/e.leastPositive, 0.04), 1.15)
		return e.leastPositive / pad, e.high * pad
	case a.Log:
		return 1, 10
	case e.low > e.high:
		return 0, 1
	}
	low, high = e.low, e.high
	if vertical && !a.Tight {
		low, high = min(low, 0), max(high, 0)
	}
	if high-low <= 1e-9*max(math.Abs(low), 1e-3) { // too close for ticks to tell apart
		return low, low + max(1, math.Abs(low)/10)
	}
	pad := (high - low) * 0.03
	if vertical {
		pad *= 2
	}
	if a.Unit == Seconds {
		pad = 0
	}
	if low != 0 {
		low -= pad
	}
	return low, high + pad
}

// ticker places at most about room labelled ticks. It is a plot.Ticker.
type ticker struct {
	axis *Axis
	room float64
}

func (t ticker) Ticks(low, high float64) []plot.Tick {
	a, room := t.axis, max(t.room, 2)
	var ticks []plot.Tick
	add := func(v float64, label string) {
		if slack := (high - low) * 1e-9; v >= low-slack && v <= high+slack {
			ticks = append(ticks, plot.Tick{Value: v, Label: label})
		}
	}
	switch {
	case len(a.Names) > 0:
		for i, name := range a.Names {
			add(float64(i), name)
		}
	case a.Unit == Nines:
		add(NinesOf(50), "p50")
		for n := 1.0; n <= high; n++ {
			add(n, a.Format(n))
		}
	case a.Log && high/low >= 4:
		mantissas, stride := logSteps(math.Log10(high/low), room)
		for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power += stride {
			for _, m := range mantissas {
				v := a.rounder(m * math.Pow(10, power))
				add(v, a.tickLabel(v, v))
			}
		}
	default:
		step := a.step((high - low) / room)
		if math.Floor(high/step)-math.Ceil(low/step) < 1 { // one tick alone gives no scale
			room *= 2
			step = a.step((high - low) / room)
		}
		for i, first := 0.0, math.Ceil(low/step-1e-9); i <= room+1; i++ {
			v := (first + i) * step
			add(v, a.tickLabel(v, step))
		}
	}
	return ticks
}

func logSteps(decades, room float64) (mantissas []float64, stride float64) {
	switch {
	case decades*3 <= room:
		return []float64{1, 2, 5}, 1
	case decades*2 <= room || decades < 1.5:
		return []float64{1, 3}, 1
	}
	return []float64{1}, math.Ceil(decades / (room + 1))
}

// longLatency is the milliseconds from which figure.Span writes minutes and hours.
const longLatency = 100_000

// rounder moves a log axis's tick to a round number of minutes or hours, where its label has those.
func (a *Axis) rounder(v float64) float64 {
	if a.Unit != Millis || v < longLatency {
		return v
	}
	return 1000 * clockStep(0.85*v/1000)
}

// clockStep is the round number of seconds, minutes, hours or days that is at least so many seconds.
func clockStep(seconds float64) float64 {
	for _, s := range [...]float64{15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200} {
		if s >= seconds {
			return s
		}
	}
	return 86400 * math.Ceil(seconds/86400)
}

// step is the round distance between ticks that is at least rough.
func (a *Axis) step(rough float64) float64 {
	if a.Unit == Seconds && rough > 10 {
		return clockStep(rough)
	}
	if a.Unit == Millis && rough > 20_000 {
		return 1000 * clockStep(rough/1000)
	}
	if a.Unit == Count {
		rough = max(rough, 1)
	}
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, m := range [...]float64{1, 2, 5} {
		if m*power >= rough {
			return m * power
		}
	}
	return 10 * power
}

// tickLabel writes a round value as briefly as the distance between ticks allows.
func (a *Axis) tickLabel(v, step float64) string {
	in := func(unit float64) string {
		return figure.Trimmed(v/unit, max(0, int(math.Ceil(-math.Log10(step/unit)-1e-9))))
	}
	switch size := math.Abs(v); {
	case a.Unit == Seconds:
		return figure.Clock(v, min(6, max(0, int(math.Ceil(-math.Log10(step)-1e-9)))))
	case size == 0:
		return "0"
	case a.Unit == Share:
		return in(0.01) + "%"
	case a.Unit == Millis && size >= longLatency && step >= 1000:
		return a.Format(v)
	case a.Unit == Millis && size >= 1000:
		return in(1000) + " s"
	case a.Unit == Millis:
		return in(1) + " ms"
	case size >= 1e6:
		return in(1e6) + "M" + a.Suffix
	case size >= 1000:
		return in(1000) + "k" + a.Suffix
	}
	return in(1) + a.Suffix
}
