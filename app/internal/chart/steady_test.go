package chart

import (
	"strings"
	"testing"
	"time"

	"tailroom/replay/scenario"
)

func TestAPinDoesNotMoveThePlot(t *testing.T) {
	r := Of(replayed(t))
	for name, build := range map[string]func(pinned *Run) *Chart{
		"tail":     func(pinned *Run) *Chart { return r.Tail(scenario.TTFT, pinned) },
		"headroom": func(pinned *Run) *Chart { return r.Against(pinned, "pinned", (*Run).Headroom, View{}) },
	} {
		for width := 290.0; width < 600; width += 20 {
			style := Style{Width: width, Height: 150, Density: 1, Button: Maximise}
			_, alone, _, _, _ := build(nil).Render(style).Area()
			if _, pinned, _, _, _ := build(r).Render(style).Area(); pinned != alone {
				t.Errorf("a pin moves the top of a %s that is %v wide from %v to %v", name, width, alone, pinned)
			}
		}
	}
}

func TestRareLargeStepsDoNotFlattenTheUsualOnes(t *testing.T) {
	for budget, isCut := range map[string]bool{"128": false, "8192": true} {
		c := Of(replayed(t, "max_num_batched_tokens", budget)).Allocation(View{Bins: 16})
		_, y := extents(c.Layers)
		if words := c.InWords(); y.high > 500 || strings.Contains(words, "Scale cut; largest 5,0") != isCut {
			t.Errorf("at a budget of %s the axis reaches %v: %s", budget, y.high, words)
		}
	}
}

func TestASummarySaysThatItIsOfTheWholeRunOnlyUnderAZoom(t *testing.T) {
	r := Of(replayed(t))
	zoomed, whole := r.OfWhole(r.TTFTByLength(View{}), View{To: time.Second}), r.OfWhole(r.TTFTByLength(View{}), View{})
	if zoomed.Title != "TTFT against prompt length, whole run" || whole.Title != "TTFT against prompt length" {
		t.Errorf("the titles are %q and %q", zoomed.Title, whole.Title)
	}
}
