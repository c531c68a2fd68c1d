package lesson

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// stage names one of a lesson's replays.
type stage string

const (
	start    stage = "start"
	trial    stage = "trial"
	solution stage = "solution"
	yours    stage = "yours" // the learner's latest
)

// reference is a figure of one replay, written as in "start long:ttft.p99".
type reference struct {
	stage stage
	class string
	read  func(run *result.Run, class int) reading
}

// reading is a value, +Inf for never and NaN for absent, and how it is written.
type reading struct {
	value float64
	text  string
}

func latency(l result.Latency) reading { return reading{l.Ms(), l.String()} }
func count(n int64) reading            { return reading{float64(n), figure.Count(n)} }
func number(v float64) reading         { return reading{v, figure.Number(v)} }
func share(v float64) reading          { return reading{v, figure.Percent(v)} }

func optional[T any](value *T, write func(T) reading) reading {
	if value == nil {
		return latency(result.Absent)
	}
	return write(*value)
}

func parseReference(written string) (r reference, err error) {
	which, name, _ := strings.Cut(strings.TrimSpace(written), " ")
	if r.stage = stage(which); !slices.Contains([]stage{start, trial, solution, yours}, r.stage) {
		return r, fmt.Errorf("%q does not begin with start, trial, solution or yours, as in \"start long:ttft.p99\"", written)
	}
	name = strings.TrimSpace(name)
	if at := strings.LastIndex(name, ":"); at >= 0 {
		r.class, name = name[:at], name[at+1:]
	}
	for _, find := range []func(string) func(*result.Run, int) reading{latencyFigure, classFigure, runFigure, knobFigure} {
		if r.read = find(name); r.read != nil {
			return r, nil
		}
	}
	return r, fmt.Errorf("%q is not a figure, such as ttft.p99, throughput or preemptions, nor a knob", name)
}

// latencyFigure reads METRIC[.served].pNN, .max or .mean.
func latencyFigure(name string) func(*result.Run, int) reading {
	head, point, _ := strings.Cut(name, ".")
	point, servedOnly := strings.CutPrefix(point, "served.")
	if point == "max" {
		point = "p100"
	}
	digits, isPercentile := strings.CutPrefix(point, "p")
	percentile, err := strconv.ParseFloat(digits, 64)
	metric := scenario.Metric(head)
	if !metric.IsLatency() || point != "mean" && (!isPercentile || err != nil || !(percentile > 0 && percentile <= 100)) {
		return nil
	}
	return func(run *result.Run, class int) reading {
		d := run.Distribution(metric, class)
		switch {
		case point == "mean":
			return latency(d.Mean())
		case servedOnly:
			d = d.Served()
		}
		return latency(d.At(percentile))
	}
}

func classFigure(name string) func(*result.Run, int) reading {
	ofOffered := func(n int64, f *result.Figures) reading {
		return share(float64(n) / float64(max(1, f.Requests.Offered)))
	}
	read, ok := map[string]func(*result.Figures) reading{
		"offered":    func(f *result.Figures) reading { return count(f.Requests.Offered) },
		"completed":  func(f *result.Figures) reading { return ofOffered(f.Requests.Completed, f) },
		"rejected":   func(f *result.Figures) reading { return ofOffered(f.Requests.Rejected, f) },
		"timed_out":  func(f *result.Figures) reading { return ofOffered(f.Requests.TimedOut, f) },
		"never":      func(f *result.Figures) reading { return ofOffered(f.TTFT.Never, f) },
		"throughput": func(f *result.Figures) reading { return number(f.OutputTokensPerS) },
		"goodput":    func(f *result.Figures) reading { return number(f.GoodputPerS) },
		"speed":      func(f *result.Figures) reading { return number(1000 / f.TPOT.P50.Ms()) },
	}[name]
	if !ok {
		return nil
	}
	return func(run *result.Run, class int) reading {
		if class == result.Everyone {
			return read(&run.Summary.Figures)
		}
		figures := run.Summary.Classes[run.Classes[class]]
		return read(&figures)
	}
}

func runFigure(name string) func(*result.Run, int) reading {
	read, ok := map[string]func(*result.Summary) reading{
		"preemptions": func(s *result.Summary) reading { return optional(s.Preemptions, count) },
		"recomputed":  func(s *result.Summary) reading { return optional(s.RecomputedTokens, count) },
		"kv_tokens":   func(s *result.Summary) reading { return optional(s.KVTokens, count) },
		"headroom":    func(s *result.Summary) reading { return optional(s.LowestHeadroom, share) },
		"hit_rate":    func(s *result.Summary) reading { return optional(s.PrefixHitRate, share) },
	}[name]
	if !ok {
		return nil
	}
	return func(run *result.Run, _ int) reading { return read(&run.Summary) }
}

func knobFigure(name string) func(*result.Run, int) reading {
	k, err := scenario.Lookup(name)
	if err != nil {
		return nil
	}
	return func(run *result.Run, _ int) reading {
		written := cmp.Or(k.Get(&run.Setup.Used), "0")
		if d, err := figure.ParseTime(written); err == nil && k.Kind == scenario.KindDuration && d > 0 {
			return reading{math.NaN(), figure.Span(d)}
		}
		value, err := strconv.ParseFloat(written, 64)
		switch {
		case err != nil:
			return reading{math.NaN(), written}
		case k.Kind == scenario.KindInt:
			return count(int64(value))
		}
		return reading{value, written}
	}
}
