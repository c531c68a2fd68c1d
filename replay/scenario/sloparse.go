package scenario

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tailroom/internal/lazy"
)

// ParseSLO reads an SLO as String writes it, or as people do: "ttft p99 < 2s", "p99 TTFT <= 2 s",
// "throughput at least 2000 tokens/s". A figure that is exactly at its limit meets it, however the
// comparison is spelled. The error is an *Error.
func ParseSLO(text string) (SLO, error) {
	slo, err := parseSLO(text)
	if err != nil {
		return SLO{}, refuse(keySLO, "slo %q: %v", text, err)
	}
	return slo, nil
}

var (
	// sloComparison has a group for the spellings of an upper bound, and one for those of a lower bound.
	sloComparison = lazy.Regexp(`(?i)(<=?|≤|\b(?:under|below|within|at most)\b)|(>=?|≥|\b(?:over|above|at least)\b)|=`)
	sloRateUnit   = lazy.Regexp(`(?i)\s*tok(ens)?/s$`)
	sloTimeUnit   = lazy.Regexp(`(?i)^([\d.]+)\s*(?:(msec|millisecond)|(sec|second)|(min|minute))s?$`)
)

func parseSLO(text string) (slo SLO, err error) {
	if at := strings.LastIndex(text, ":"); at >= 0 {
		slo.Class, text = strings.TrimSpace(text[:at]), text[at+1:]
	}
	found := sloComparison().FindAllStringSubmatchIndex(text, 2)
	if len(found) != 1 {
		return slo, errors.New("write one objective at a time, as ttft.p99=2s, long:rejected=5% or throughput=2000")
	}
	at := found[0]
	subject, bound := strings.TrimSpace(text[:at[0]]), strings.TrimSpace(text[at[1]:])
	if slo.Metric, slo.Percentile, err = parseSubject(subject); err != nil {
		return slo, err
	}
	switch isUpper, isLower := at[2] >= 0, at[4] >= 0; {
	case slo.Metric == Throughput && isUpper:
		err = errors.New("more throughput is better, so its SLO is a lower bound; write >= or =")
	case slo.Metric == Throughput:
		slo.Amount, err = parseThroughput(bound)
	case isLower:
		err = fmt.Errorf("a lower %s is better, so its SLO is an upper bound; write <= or =", slo.Metric.noun())
	case slo.Metric.IsLatency():
		slo.Limit, err = parseLimit(bound)
	default:
		slo.Amount, err = parseAllowance(bound)
	}
	return slo, err
}

func (m Metric) noun() string {
	if m.IsLatency() {
		return "latency"
	}
	return "share of " + string(m) + " requests"
}

// parseSubject reads ttft.p99, ttft p99, p99 ttft or p99_ttft, or a metric that has no percentile.
func parseSubject(subject string) (Metric, float64, error) {
	lower := strings.ToLower(subject)
	if slices.Contains([]Metric{Rejected, Cancelled, Throughput}, Metric(lower)) {
		return Metric(lower), 0, nil
	}
	name, percentile, _ := strings.Cut(lower, ".")
	words := strings.FieldsFunc(lower, func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' })
	switch {
	case Metric(name).IsLatency():
	case len(words) == 2 && Metric(words[0]).IsLatency():
		name, percentile = words[0], words[1]
	case len(words) == 2 && Metric(words[1]).IsLatency():
		name, percentile = words[1], words[0]
	default:
		return "", 0, fmt.Errorf("%q is not ttft, itl, tpot, e2e or session with a percentile, "+
			"nor rejected, cancelled or throughput; a class goes in front with a colon, as in long:ttft.p99", subject)
	}
	p, err := parsePercentile(percentile)
	return Metric(name), p, err
}

func parsePercentile(text string) (float64, error) {
	switch text {
	case "max":
		return 100, nil
	case "median":
		return 50, nil
	}
	number, ok := strings.CutPrefix(text, "p")
	p, err := strconv.ParseFloat(number, 64)
	if inRange := p > 0 && p <= 100; !ok || err != nil || !inRange {
		return 0, errors.New("a latency needs a percentile, such as p50, p99.9 or max")
	}
	return p, nil
}

func parseLimit(bound string) (time.Duration, error) {
	if parts := sloTimeUnit().FindStringSubmatch(bound); parts != nil {
		unit := slices.IndexFunc(parts[2:], func(word string) bool { return word != "" })
		bound = parts[1] + []string{"ms", "s", "m"}[unit]
	}
	limit, err := parseDuration(bound)
	if err == nil && limit == 0 {
		err = errors.New("the limit must be above 0")
	}
	return limit, err
}

func parseThroughput(bound string) (float64, error) {
	rate, err := strconv.ParseFloat(sloRateUnit().ReplaceAllString(bound, ""), 64)
	if err != nil || !(rate > 0) || math.IsInf(rate, 0) {
		return 0, errors.New("throughput is a positive number of output tokens a second")
	}
	return rate, nil
}

func parseAllowance(bound string) (float64, error) {
	number, isPercent := strings.CutSuffix(bound, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := percent >= 0 && percent <= 100; err != nil || !inRange || (!isPercent && percent != 0) {
		return 0, errors.New("write the share as a percentage from 0% to 100%")
	}
	return percent, nil
}
