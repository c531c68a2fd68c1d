// Package sweep replays a trace along the stops of sliders, one knob at a time, to show where the SLOs are met.
//
// A verdict belongs to its own stop alone. Verdicts are not always monotone, so nothing is inferred for the stops
// between two that agree. Which stops are replayed depends on the work that they take, and never on a clock.
package sweep

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"tailroom/app/internal/workbench"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Verdict is what a slider gives at one stop.
type Verdict uint8

// The verdicts.
const (
	NotReplayed Verdict = iota
	Met
	Missed
	Refused
)

// Answer is a verdict with its reasons.
type Answer struct {
	Verdict Verdict
	SLOs    []result.Verdict // of a stop that was replayed
	Refusal error
}

// Track is a slider's stops, in rising order, with what is known of each.
type Track struct {
	Knob    string
	Values  []float64
	Answers []Answer // one for each value, or none before a sweep
}

// At resolves the knobs that moving a slider to a value gives. The error is why they are refused.
func At(s scenario.Scenario, knob string, value float64) (*scenario.Setup, error) {
	s = s.Clone()
	if err := workbench.SetKnobIn(&s, knob, strconv.FormatFloat(value, 'f', -1, 64)); err != nil {
		return nil, err
	}
	return scenario.Resolve(s)
}

// Holds reports whether the track of a knob is the same under two scenarios, as it is when only that knob differs.
func Holds(knob string, before, after *scenario.Scenario) bool {
	diffs := scenario.Diff(before, after)
	return len(diffs) == 0 || len(diffs) == 1 && diffs[0].Name == knob
}

// closeness is 1 for a replay that is just at the limit of its tightest SLO, and falls towards 0 on either side.
func (a *Answer) closeness() float64 {
	if len(a.SLOs) == 0 {
		return 0
	}
	tightest := slices.MaxFunc(a.SLOs, func(x, y result.Verdict) int { return cmp.Compare(x.Usage(), y.Usage()) })
	return math.Min(tightest.Usage(), 1/tightest.Usage())
}

// coarseStride spaces the stops of the first pass.
const coarseStride = 6

// coarse lists the stops of the first pass that lack an answer: every few, both ends of each stretch that is not
// refused, and the first at or above the slider's value.
func (t *Track) coarse(value float64) (stops []int) {
	isOutside := func(i int) bool { return i < 0 || i == len(t.Answers) || t.Answers[i].Verdict == Refused }
	thumb, _ := slices.BinarySearch(t.Values, value)
	for i, a := range t.Answers {
		if a.Verdict == NotReplayed && (i%coarseStride == 0 || i == thumb || isOutside(i-1) || isOutside(i+1)) {
			stops = append(stops, i)
		}
	}
	return stops
}

// gap is two stops with answers that have only stops without between them.
type gap struct{ low, high int }

func (g gap) middle() int { return (g.low + g.high) / 2 }

func (t *Track) gaps() (gaps []gap) {
	low := -1
	for i, a := range t.Answers {
		if a.Verdict == NotReplayed {
			continue
		}
		if low >= 0 && i > low+1 {
			gaps = append(gaps, gap{low, i})
		}
		low = i
	}
	return gaps
}

// boundaries lists the middle of each gap across which the verdict changes, or the reason for a miss does.
func (t *Track) boundaries() (stops []int) {
	for _, g := range t.gaps() {
		low, high := &t.Answers[g.low], &t.Answers[g.high]
		if low.Verdict != high.Verdict || low.Verdict == Missed && !low.sharesAMiss(high) {
			stops = append(stops, g.middle())
		}
	}
	return stops
}

// sharesAMiss reports whether some SLO is missed in both answers. If none is, a stop between them may well meet all.
func (a *Answer) sharesAMiss(other *Answer) bool {
	for i := range min(len(a.SLOs), len(other.SLOs)) {
		if !a.SLOs[i].Met && !other.SLOs[i].Met {
			return true
		}
	}
	return false
}

// Unsettled counts the stops that may yet meet the SLOs, on a track that has missed them wherever it was replayed.
// It is 0 for any other track.
func (t *Track) Unsettled() int {
	var count [Refused + 1]int
	for _, a := range t.Answers {
		count[a.Verdict]++
	}
	if count[Met] > 0 || count[Missed] == 0 {
		return 0
	}
	return count[NotReplayed]
}

// likeliestSurprise is the middle of the gap that is likeliest to hide another verdict: a wide one near a limit.
func (t *Track) likeliestSurprise() (stop int, found bool) {
	gaps := t.gaps()
	if len(gaps) == 0 {
		return 0, false
	}
	doubt := func(g gap) float64 {
		const least = 0.2 // so that width still counts far from any limit
		return float64(g.high-g.low-1) * (least + max(t.Answers[g.low].closeness(), t.Answers[g.high].closeness()))
	}
	return slices.MaxFunc(gaps, func(x, y gap) int { return cmp.Compare(doubt(x), doubt(y)) }).middle(), true
}
