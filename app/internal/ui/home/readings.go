package home

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// reading is what one of the headline figures says.
type reading struct {
	value, note    string
	tone, noteTone kit.Tone
}

// percentile is one of those that have a headline figure.
type percentile int

const (
	p50 percentile = 50
	p95 percentile = 95
	p99 percentile = 99
)

func (p percentile) String() string { return fmt.Sprintf("p%d", int(p)) }

func (p percentile) of(all *result.Percentiles) result.Latency {
	switch p {
	case p50:
		return all.P50
	case p95:
		return all.P95
	default:
		return all.P99
	}
}

// The notes that several figures have.
const (
	unchanged = "no change"
	wholeRun  = "whole run"
)

// scopeInWords says whose figures show, and what they are compared with.
func scopeInWords(scope *excerpt.Scope) string {
	now, before := scope.Summaries()
	requests := figure.Plural(now.Requests.Offered, "request")
	words, against := "Whole run: "+requests+".", " Changes are from the pinned run."
	if scope.Part != nil {
		words = fmt.Sprintf("Zoomed: the %s that arrived from %s.", requests, scope.Range())
		against = " Changes are from the same range of the pinned run."
		if pinned := scope.PinnedPart; pinned != nil && pinned.Followed {
			against = " Changes are from the same requests in the pinned run."
		}
	}
	switch {
	case before != nil:
		words += against
	case scope.WholePinned != nil:
		words += " The pinned run has other traffic, so no changes show."
	}
	return words
}

func readLatency(scope *excerpt.Scope, metric scenario.Metric, p percentile) reading {
	now, before := scope.SummariesFor(metric)
	tail := now.Tail(metric)
	value := p.of(&tail.Percentiles)
	r := reading{value: value.String(), tone: toneIf(value == result.Never, kit.Missed)}
	switch {
	case scope.Part != nil && !scope.Narrows(metric):
		r.note, r.tone = wholeRun, kit.Muted
	case before != nil:
		r.note = latencyChange(p.of(&before.Tail(metric).Percentiles), value)
	case value == result.Never:
		r.note = "served: " + p.of(&tail.Served).String()
	case tail.IsThin(p.String()):
		r.note = "few samples"
	default:
		r.note = slowestClass(now, metric, p)
	}
	return r
}

// slowestClass names the class that is clearly worse off than everyone at a percentile, if one is.
func slowestClass(s *result.Summary, metric scenario.Metric, p percentile) (note string) {
	worst := p.of(&s.Tail(metric).Percentiles)
	worst += worst / 10
	for _, name := range slices.Sorted(maps.Keys(s.Classes)) {
		class := s.Classes[name]
		if value := p.of(&class.Tail(metric).Percentiles); value > worst {
			worst, note = value, name+": "+value.String()
		}
	}
	return note
}

func toneIf(condition bool, tone kit.Tone) kit.Tone {
	if condition {
		return tone
	}
	return kit.Plain
}

// latencyChange writes how a latency has moved.
func latencyChange(was, is result.Latency) string {
	switch ratio := is.Ms() / was.Ms(); {
	case was == is || math.Abs(ratio-1) < 0.005:
		return unchanged
	case was == result.Absent || is == result.Absent:
		return "was " + was.String()
	case !was.Known() || !is.Known() || was == 0:
		return movedFrom(was.String(), is.Ms()-was.Ms())
	case ratio >= 2:
		return "↑ " + figure.Compact(math.Round(ratio*10)/10) + "×"
	case ratio > 1:
		return fmt.Sprintf("↑ %.0f%%", 100*(ratio-1))
	default:
		return fmt.Sprintf("↓ %.0f%%", min(100*(1-ratio), 99))
	}
}

// movedFrom writes the earlier value of a figure that has risen by some amount.
func movedFrom(value string, rise float64) string {
	switch {
	case rise > 0:
		return "↑ from " + value
	case rise < 0:
		return "↓ from " + value
	}
	return unchanged
}

func readNever(now, before *result.Summary) reading {
	never := now.TTFT.Never
	r := reading{value: figure.Count(never), tone: toneIf(never > 0, kit.Missed)}
	r.note = "of " + figure.Count(now.Requests.Offered)
	if before != nil {
		r.note = movedFrom(figure.Count(before.TTFT.Never), float64(never-before.TTFT.Never))
	}
	return r
}

func readHeadroom(now, before *result.Summary) reading {
	if now.LowestHeadroom == nil {
		return reading{value: figure.Absent, note: "not seen"}
	}
	r := reading{value: figure.Percent(*now.LowestHeadroom), note: "at its lowest"}
	switch {
	case before != nil && before.LowestHeadroom != nil:
		rise := math.Round(1000 * (*now.LowestHeadroom - *before.LowestHeadroom))
		r.note = movedFrom(figure.Percent(*before.LowestHeadroom), rise)
	case now.Preemptions != nil && *now.Preemptions > 0:
		r.note, r.noteTone = figure.Count(*now.Preemptions)+" preempted", kit.Warn
	}
	return r
}

func missed(s *result.Summary) (subjects []string) {
	for _, v := range s.SLOs {
		if !v.Met {
			subjects = append(subjects, v.SLO.Subject())
		}
	}
	return subjects
}

func verdict(s *result.Summary) (string, kit.Tone) {
	switch count := len(missed(s)); {
	case s.SLOMet == nil:
		return "none", kit.Muted
	case count == 0:
		return "met", kit.Met
	default:
		return fmt.Sprintf("%d missed", count), kit.Missed
	}
}

func haveOneSLO(a, b result.Verdict) bool { return a.SLO == b.SLO }

// readSLOs is of the whole run whatever the zoom, since a range that meets an SLO has not kept it.
func readSLOs(scope *excerpt.Scope) (r reading) {
	now, before := scope.WholeSummaries()
	r.value, r.tone = verdict(now)
	switch subjects := missed(now); {
	case now.SLOMet == nil:
	case scope.Part != nil:
		r.note = wholeRun
	case before != nil && slices.EqualFunc(now.SLOs, before.SLOs, haveOneSLO):
		earlier, _ := verdict(before)
		r.note = "was " + earlier
		if slices.Equal(subjects, missed(before)) {
			r.note = unchanged
		}
	case len(subjects) == 1:
		r.note = subjects[0]
	case len(subjects) > 1:
		r.note = "of " + figure.Count(len(now.SLOs))
	}
	return r
}
