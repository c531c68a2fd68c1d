package chart

import "testing"

func TestACellOfANarrowHeatMapKeepsItsFigure(t *testing.T) {
	p, _ := screen().complete().painter(newRaster(10, 10, Light().Background), 1)
	h := Heat{Scale: Axis{Suffix: "×"}}
	for width, want := range map[float64]string{40: "0.78×", 30: "0.78", 20: ".78"} {
		if text, _, fits := h.fitValue(p, box{right: width, top: 20}, 0.78); !fits || text != want {
			t.Errorf("a cell %g wide holds %q: %v", width, text, fits)
		}
	}
}
