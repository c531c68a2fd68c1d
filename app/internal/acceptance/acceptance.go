// Package acceptance says how an estimate moves with the drafts' acceptance length, which is seldom known well.
package acceptance

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tailroom/engine"
	"tailroom/internal/drafters"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Point is the answer at one acceptance length.
type Point struct {
	Length  float64        `json:"acceptance_length"`
	ThisRun bool           `json:"this_run"`
	TTFTP99 result.Latency `json:"ttft_p99_ms"`
	TPOTP50 result.Latency `json:"tpot_p50_ms"`
	TPOTP99 result.Latency `json:"tpot_p99_ms"`
	SLOMet  *bool          `json:"slo_met"` // nil without SLOs
	Missed  []string       `json:"slos_missed"`
}

// Range is the answer at several acceptance lengths, the lowest first.
type Range []Point

// Check says why a replay has no acceptance length to vary, if it has none.
func Check(tr *trace.Trace, s *scenario.Scenario) error {
	switch {
	case s.NumSpeculativeTokens == 0:
		return errors.New("there are no drafts; set num_speculative_tokens")
	case s.TakesRealTime():
		return errors.New("a measured run has the engine's own acceptance")
	case tr.ListsAcceptance():
		return errors.New("the trace lists every request's accepted_drafts")
	}
	return nil
}

// Around replays a run's trace at a low and a high acceptance length, and sets the run among them.
// It takes one core, so that it can go on behind other work. progress, which may be nil, follows each replay.
func Around(ctx context.Context, tr *trace.Trace, run *result.Run, progress func(ended, offered int)) (Range, error) {
	if err := Check(tr, &run.Setup.Given); err != nil {
		return nil, err
	}
	own := pointOf(run)
	own.ThisRun = true
	points := Range{own}
	for _, length := range ends(&run.Setup.Used.Config) {
		if length == own.Length {
			continue
		}
		s := run.Setup.Given.Clone()
		s.AcceptanceLength = length
		other, err := replay.Run(ctx, tr, s, replay.Options{SkipSteps: true, Progress: progress})
		if err != nil {
			return nil, err
		}
		points = append(points, pointOf(other))
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Length, b.Length) })
	return points, nil
}

// ends carries the worst and the best drafter to an engine's number of drafts.
func ends(used *engine.Config) [2]float64 {
	var lengths [2]float64
	lengths[0], lengths[1] = drafters.Range(used.HasDraftModel())
	for i, length := range lengths {
		drafter := engine.Config{NumSpeculativeTokens: drafters.Drafts, AcceptanceLength: length}
		lengths[i] = drafter.AcceptanceLengthWith(used.NumSpeculativeTokens)
	}
	return lengths
}

func pointOf(run *result.Run) Point {
	s := &run.Summary
	p := Point{
		Length: run.Setup.Used.AcceptanceLength, TTFTP99: s.TTFT.P99, TPOTP50: s.TPOT.P50, TPOTP99: s.TPOT.P99,
		SLOMet: s.SLOMet, Missed: []string{},
	}
	for _, v := range s.SLOs {
		if !v.Met {
			p.Missed = append(p.Missed, v.SLO.String())
		}
	}
	return p
}
