package chart

import "testing"

func TestTwoChartsShareTheScaleOfTheTaller(t *testing.T) {
	upTo := func(top float64) *Chart { return &Chart{Layers: []Layer{Line{Points: []XY{{0, 0}, {1, top}}}}} }
	low, high := upTo(100), upTo(500)
	low.ShareScales(upTo(500))
	high.ShareScales(upTo(100))
	if low.Y.Max != high.Y.Max || low.Y.Max < 500 {
		t.Errorf("the axes end at %g and %g", low.Y.Max, high.Y.Max)
	}
}
