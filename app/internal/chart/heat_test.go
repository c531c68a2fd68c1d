package chart

import "testing"

func TestACellOfANarrowHeatMapKeepsItsFigure(t *testing.T) {
	p, _ := screen().complete().painter(newRaster(10, 10, Light().Background), 1)
	h := Heat{Scale: Axis{Suffix: "×"}, Values: [][]float64{{0.78, 0.9, 12}}}
	for width, want := range map[float64]string{40: "0.78× 0.9× 12×", 30: "0.78 0.9 12", 20: ".78 .9 12"} {
		write := h.wording(p, width)
		_, fits := fitValue(p, box{right: width, top: 20}, write(0.78))
		if got := write(0.78) + " " + write(0.9) + " " + write(12); !fits || got != want {
			t.Errorf("cells %g wide hold %q: %v", width, got, fits)
		}
	}
}
