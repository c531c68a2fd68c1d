package home

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"tailroom/app/internal/sweep"
	"tailroom/app/internal/ui/bench"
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
	return []float64{
		0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1,
		1.05, 1.1, 1.2, 1.3, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 12, 16, 20,
	}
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

// sliderConfig is the engine's knobs as the sliders stand, with the defaults of those that are unset.
func sliderConfig(b *bench.Bench, given *scenario.Scenario) engine.Config {
	now := cmp.Or(usedKnobs(b), given).Config
	now.MaxNumBatchedTokens = cmp.Or(given.MaxNumBatchedTokens, now.MaxNumBatchedTokens)
	now.MaxNumSeqs = cmp.Or(given.MaxNumSeqs, now.MaxNumSeqs)
	now.NumSpeculativeTokens, now.StepTimeTarget = given.NumSpeculativeTokens, given.StepTimeTarget
	return now
}

// idleFloor is the floor up to which none has an effect. Under a step-time target any floor may have one.
func idleFloor(now *engine.Config) int {
	if now.StepTimeTarget > 0 {
		return 0
	}
	return now.FreeFloor()
}

// withSlider gives a control a slider that passes over the values that would be refused.
func withSlider(b *bench.Bench, control *kit.Knob) *kit.Knob {
	name, slider := control.Name(), control.WithSlider().Slider
	var under scenario.Scenario
	refused := map[float64]bool{} // a drag asks about the same stops again and again
	slider.Refuses = func(value float64) bool {
		if now := b.Scenario(); !sweep.Holds(name, &under, &now) {
			under = now
			clear(refused)
		}
		if _, known := refused[value]; !known {
			refused[value] = refusalAt(b, name, value) != nil
		}
		return refused[value]
	}
	return control
}

func refusalAt(b *bench.Bench, knob string, value float64) error {
	_, err := sweep.At(b.Scenario(), knob, value)
	return err
}

// explainStop says in the status bar why a slider's stop is refused, or what else there is to know of it.
func explainStop(b *bench.Bench, control *kit.Knob, stop int) {
	if stop == kit.NoStop {
		return
	}
	name, value := control.Name(), control.Slider.Stops()[stop]
	if err := refusalAt(b, name, value); err != nil {
		b.Help("Refused: " + kit.KnobWords(err.Error()))
		return
	}
	b.Help(cmp.Or(sliderNote(b, name, value), kit.KnobHelp(Knob(name))))
}

// placeSlider sets a slider's range and value, and returns a mark for a value that changes nothing.
func placeSlider(b *bench.Bench, control *kit.Knob, given *scenario.Scenario) (mark string) {
	now := sliderConfig(b, given)
	switch slider := control.Slider; control.Name() {
	case knobBudget:
		slider.Set(doublings(64, 32768), float64(now.MaxNumBatchedTokens), 0)
	case knobSeqs:
		slider.Set(doublings(4, 2048), float64(now.MaxNumSeqs), 0)
	case knobLoad:
		slider.Set(loadStops(), cmp.Or(given.Load, 1), 0)
		if given.Concurrency > 0 {
			return "×, closed loop"
		}
	default:
		stops := floorStops(now.MaxNumBatchedTokens, now.NumSpeculativeTokens)
		slider.Set(stops, float64(given.PrefillFloor), float64(idleFloor(&now)))
		if given.PrefillFloor > 0 && given.PrefillFloor <= idleFloor(&now) {
			return "tokens, no effect"
		}
	}
	return ""
}

// sliderNote is what there is to know of a slider's value besides its figures, or "".
func sliderNote(b *bench.Bench, knob string, value float64) string {
	given := b.Scenario()
	switch {
	case knob == knobLoad && given.Concurrency > 0:
		return "Concurrency is set, so clients decide the arrivals."
	case knob == knobFloor:
		return floorNote(new(sliderConfig(b, &given)), int(value))
	}
	return ""
}

// floorNote explains the floor's shaded range, or why drafts have left none.
func floorNote(now *engine.Config, floor int) string {
	free, drafts := idleFloor(now), now.NumSpeculativeTokens
	switch {
	case free > 0 && floor <= free && drafts > 0:
		return fmt.Sprintf("No effect up to %s (shaded), which a prompt with a slot gets beside the drafts.",
			figure.Count(free))
	case free > 0 && floor <= free:
		return fmt.Sprintf("No effect up to %s (shaded), which a prompt with a slot gets anyway.", figure.Count(free))
	case now.FreeFloor() == 0 && drafts > 0 && now.MaxNumBatchedTokens > 0 && now.Engine != engine.SGLang:
		return fmt.Sprintf("At %s each, %s can take the whole budget with slots free.",
			figure.Plural(drafts, "draft"), figure.Plural((now.MaxNumBatchedTokens+drafts)/(1+drafts), "stream"))
	}
	return ""
}
