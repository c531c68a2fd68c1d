package generate

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// Process is a way of spacing arrivals.
type Process string

// The arrival processes.
const (
	Poisson  Process = "poisson"  // independent arrivals at Rate
	Gamma    Process = "gamma"    // at Rate, with gaps that vary by CV
	Constant Process = "constant" // evenly spaced at Rate
	Burst    Process = "burst"    // Size at a time, Every so often
	Ramp     Process = "ramp"     // Poisson, going from Rate at the start to ToRate at the end
)

// Arrivals says when a class's requests come. Without Process, the fields that
// are set pick it, and with none set the whole Count comes at the class's start.
type Arrivals struct {
	Process Process       `yaml:"process,omitempty"`
	Rate    float64       `yaml:"rate,omitempty"` // a second
	CV      float64       `yaml:"cv,omitempty"`   // sd over mean of the gaps; 1 is Poisson, more is burstier
	ToRate  float64       `yaml:"to_rate,omitempty"`
	Size    int           `yaml:"size,omitempty"`
	Every   time.Duration `yaml:"every,omitempty"`
	Over    time.Duration `yaml:"over,omitempty"` // each burst is spread evenly over this long
}

// Kind returns Process, or what the other fields imply when it is empty.
func (a Arrivals) Kind() Process {
	switch {
	case a.Process != "":
		return a.Process
	case a.CV != 0:
		return Gamma
	case a.ToRate != 0:
		return Ramp
	case a.Rate != 0:
		return Poisson
	}
	return Burst
}

const fastestRate = 1e6

func (a Arrivals) check(c *Class) error {
	kind := a.Kind()
	var used Arrivals
	var needs string
	ok := a.Rate > 0 && a.Rate <= fastestRate
	switch kind {
	case Poisson, Constant:
		used, needs = Arrivals{Rate: a.Rate}, "a rate above 0 (at most a million a second)"
	case Gamma:
		used, needs = Arrivals{Rate: a.Rate, CV: a.CV}, "a rate above 0 and a cv between 0.01 and 20"
		ok = ok && within(a.CV, 0.01, 20)
	case Ramp:
		used, needs = Arrivals{Rate: a.Rate, ToRate: a.ToRate}, "a rate and a to_rate, not both 0, and an end or duration"
		ok = within(a.Rate, 0, fastestRate) && within(a.ToRate, 0, fastestRate) && a.Rate+a.ToRate > 0 && c.End > 0
	case Burst:
		used, needs = Arrivals{Size: a.Size, Every: a.Every, Over: a.Over}, "a count, or a size and an every that is no shorter than over"
		once := a.Every == 0 && a.Size >= 0 && (a.Size == 0) != (c.Count == 0)
		ok = a.Over >= 0 && a.Over <= longest && (once || a.Size > 0 && a.Every > 0 && a.Every >= a.Over && a.Every <= longest)
	default:
		return fmt.Errorf("unknown arrival process %q; use poisson, gamma, constant, burst or ramp", kind)
	}
	used.Process = a.Process
	switch {
	case !ok && a == Arrivals{}:
		return errors.New("give it arrivals, such as {rate: 5}, or a count to send at once")
	case !ok:
		return fmt.Errorf("%s arrivals need %s", kind, needs)
	case used != a:
		return fmt.Errorf("%s arrivals take only %s", kind, needs)
	case math.IsInf(a.expected(c), 1):
		return errors.New("it never stops: give it a count or an end, or the recipe a duration")
	}
	return nil
}

func (a Arrivals) expected(c *Class) float64 {
	seconds := math.Inf(1)
	if c.End > 0 {
		seconds = (c.End - c.Start).Seconds()
	}
	var n float64
	switch kind := a.Kind(); {
	case kind == Burst && a.Every == 0:
		n = float64(cmp.Or(a.Size, c.Count))
	case kind == Burst:
		n = float64(a.Size) * math.Ceil(seconds/a.Every.Seconds())
	case kind == Ramp:
		n = (a.Rate + a.ToRate) / 2 * seconds
	default:
		n = a.Rate * seconds
	}
	if c.Count > 0 {
		return min(n, float64(c.Count))
	}
	return n
}

// times yields a class's arrivals, to the microsecond.
func (a Arrivals) times(c *Class, rng *rand.Rand) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		next := a.clock(c, rng)
		span := (cmp.Or(c.End, c.Start+longest) - c.Start).Seconds()
		for i := 0; c.Count == 0 || i < c.Count; i++ {
			seconds := next(i)
			if !(seconds < span) || !yield(c.Start+time.Duration(math.Round(seconds*1e6))*time.Microsecond) {
				return
			}
		}
	}
}

// clock returns a function giving the seconds from the class's start to each
// arrival in turn, and infinity or NaN once there are no more.
func (a Arrivals) clock(c *Class, rng *rand.Rand) func(i int) float64 {
	sum := 0.0
	switch a.Kind() {
	case Constant:
		return func(i int) float64 { return float64(i) / a.Rate }
	case Gamma:
		shape := 1 / (a.CV * a.CV)
		gaps := distuv.Gamma{Alpha: shape, Beta: shape, Src: rng}
		return func(int) float64 { sum += gaps.Rand(); return sum / a.Rate }
	case Burst:
		size := cmp.Or(a.Size, c.Count)
		return func(i int) float64 {
			if a.Every == 0 && i >= size {
				return math.Inf(1)
			}
			return float64(i/size)*a.Every.Seconds() + float64(i%size)/float64(size)*a.Over.Seconds()
		}
	case Ramp:
		// Solve rate·t + slope·t²/2 = sum, in the form that holds for a slope of 0.
		slope := (a.ToRate - a.Rate) / (c.End - c.Start).Seconds()
		return func(int) float64 {
			sum += rng.ExpFloat64()
			return 2 * sum / (a.Rate + math.Sqrt(a.Rate*a.Rate+2*slope*sum))
		}
	}
	return func(int) float64 { sum += rng.ExpFloat64(); return sum / a.Rate }
}
