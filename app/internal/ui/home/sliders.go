package home

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"tailroom/app/internal/ui/kit"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

const (
	knobBudget = "max_num_batched_tokens"
	knobFloor  = "prefill_floor"
	knobSeqs   = "max_num_seqs"
	knobLoad   = "load"
)

// SliderKnobs names the knobs that have sliders.
func SliderKnobs() []string { return []string{knobBudget, knobFloor, knobSeqs, knobLoad} }

// doublings are whole numbers from low to high, four to each doubling.
func doublings(low, high float64) []float64 {
	var stops []float64
	for base := low; base < high; base *= 2 {
		for quarter := range 4 {
			stops = append(stops, math.Round(base*(1+float64(quarter)/4)))
		}
	}
	return append(slices.Compact(stops), high)
}

func loadStops() []float64 {
	return []float64{0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1, 1.05, 1.1, 1.2, 1.3, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 12, 16, 20}
}

// floorStops go in round steps from 0 to the most that leaves room for one stream and its drafts.
func floorStops(budget, drafts int) []float64 {
	step := math.Exp2(math.Ceil(math.Log2(max(1, float64(budget)/32))))
	var stops []float64
	for floor := 0.0; floor == 0 || floor < float64(budget-drafts); floor += step {
		stops = append(stops, floor)
	}
	return stops
}

// placeSlider sets a slider's range and value, and returns what to say under it.
func placeSlider(control *kit.Knob, given, used *scenario.Scenario) (note string) {
	if used == nil {
		used = given
	}
	now := used.Config
	now.MaxNumBatchedTokens, now.MaxNumSeqs = cmp.Or(given.MaxNumBatchedTokens, now.MaxNumBatchedTokens), cmp.Or(given.MaxNumSeqs, now.MaxNumSeqs)
	now.NumSpeculativeTokens = given.NumSpeculativeTokens
	switch slider := control.Slider; control.Name() {
	case knobBudget:
		slider.Set(doublings(64, 32768), float64(now.MaxNumBatchedTokens), 0)
	case knobSeqs:
		slider.Set(doublings(4, 2048), float64(now.MaxNumSeqs), 0)
	case knobLoad:
		slider.Set(loadStops(), cmp.Or(given.Load, 1), 0)
		if given.Concurrency > 0 {
			return "Concurrency is set, so clients decide the arrivals."
		}
	default:
		stops := floorStops(now.MaxNumBatchedTokens, now.NumSpeculativeTokens)
		slider.Set(stops, float64(given.PrefillFloor), float64(now.FreeFloor()))
		return floorNote(&now, given.PrefillFloor)
	}
	return ""
}

// floorNote explains the floor's shaded range, or why drafts have left none. With drafts it
// says one or the other at any floor, so that the sliders below stay put during a drag.
func floorNote(now *engine.Config, floor int) string {
	free, drafts := now.FreeFloor(), now.NumSpeculativeTokens
	switch {
	case free > 0 && drafts > 0:
		return fmt.Sprintf("No effect up to %s (shaded), which a prompt with a slot gets beside the drafts.",
			figure.Count(free))
	case floor > 0 && floor <= free:
		return fmt.Sprintf("No effect up to %s (shaded), which a prompt with a slot gets anyway.", figure.Count(free))
	case free == 0 && drafts > 0 && now.MaxNumBatchedTokens > 0 && now.Engine != engine.SGLang:
		return fmt.Sprintf("At %s each, %s can take the whole budget with slots free.",
			figure.Plural(drafts, "draft"), figure.Plural((now.MaxNumBatchedTokens+drafts)/(1+drafts), "stream"))
	}
	return ""
}
