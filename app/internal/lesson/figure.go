package lesson

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tailroom/app/internal/text"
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
	read  func(run *result.Run, class int) figure
}

// figure is a value, +Inf for never and NaN for absent, and how it is written.
type figure struct {
	value float64
	text  string
}

func latency(l result.Latency) figure { return figure{l.Ms(), l.String()} }
func count(n int64) figure            { return figure{float64(n), text.Count(n)} }
func number(v float64) figure         { return figure{v, text.Number(v)} }
func share(v float64) figure          { return figure{v, text.Percent(v)} }

func optional[T any](value *T, write func(T) figure) figure {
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
	for _, find := range []func(string) func(*result.Run, int) figure{latencyFigure, classFigure, runFigure, knobFigure} {
		if r.read = find(name); r.read != nil {
			return r, nil
		}
	}
	return r, fmt.Errorf("%q is not a figure, such as ttft.p99, throughput or preemptions, nor a knob", name)
}

// latencyFigure reads METRIC[.served].pNN, .max or .mean.
func latencyFigure(name string) func(*result.Run, int) figure {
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
	return func(run *result.Run, class int) figure {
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

func classFigure(name string) func(*result.Run, int) figure {
	ofOffered := func(n int64, f *result.Figures) figure {
		return share(float64(n) / float64(max(1, f.Requests.Offered)))
	}
	read, ok := map[string]func(*result.Figures) figure{
		"offered":    func(f *result.Figures) figure { return count(f.Requests.Offered) },
		"completed":  func(f *result.Figures) figure { return ofOffered(f.Requests.Completed, f) },
		"rejected":   func(f *result.Figures) figure { return ofOffered(f.Requests.Rejected, f) },
		"timed_out":  func(f *result.Figures) figure { return ofOffered(f.Requests.TimedOut, f) },
		"never":      func(f *result.Figures) figure { return ofOffered(f.TTFT.Never, f) },
		"throughput": func(f *result.Figures) figure { return number(f.OutputTokensPerS) },
		"goodput":    func(f *result.Figures) figure { return number(f.GoodputPerS) },
		"speed":      func(f *result.Figures) figure { return number(1000 / f.TPOT.P50.Ms()) },
	}[name]
	if !ok {
		return nil
	}
	return func(run *result.Run, class int) figure {
		if class == result.Everyone {
			return read(&run.Summary.Figures)
		}
		figures := run.Summary.Classes[run.Classes[class]]
		return read(&figures)
	}
}

func runFigure(name string) func(*result.Run, int) figure {
	read, ok := map[string]func(*result.Summary) figure{
		"preemptions": func(s *result.Summary) figure { return optional(s.Preemptions, count) },
		"recomputed":  func(s *result.Summary) figure { return optional(s.RecomputedTokens, count) },
		"kv_tokens":   func(s *result.Summary) figure { return optional(s.KVTokens, count) },
		"headroom":    func(s *result.Summary) figure { return optional(s.LowestHeadroom, share) },
		"hit_rate":    func(s *result.Summary) figure { return optional(s.PrefixHitRate, share) },
	}[name]
	if !ok {
		return nil
	}
	return func(run *result.Run, _ int) figure { return read(&run.Summary) }
}

func knobFigure(name string) func(*result.Run, int) figure {
	k, err := scenario.Lookup(name)
	if err != nil {
		return nil
	}
	return func(run *result.Run, _ int) figure {
		written := cmp.Or(k.Get(&run.Setup.Used), "0")
		value, err := strconv.ParseFloat(written, 64)
		switch {
		case err != nil:
			return figure{math.NaN(), written}
		case k.Kind == scenario.KindInt:
			return count(int64(value))
		}
		return figure{value, written}
	}
}
