package chart

import (
	"image/color"
	"math"
	"testing"

	"tailroom/engine"
)

type matrix [3][3]float64

func (m matrix) times(v [3]float64) (product [3]float64) {
	for i, row := range m {
		product[i] = min(max(row[0]*v[0]+row[1]*v[1]+row[2]*v[2], 0), 1)
	}
	return product
}

// sights are the matrices of Machado, Oliveira and Fernandes (2009) at full severity, on linear RGB.
var sights = map[string]matrix{
	"full colour":  {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	"protanopia":   {{0.1523, 1.0526, -0.2049}, {0.1145, 0.7863, 0.0992}, {-0.0039, -0.0481, 1.052}},
	"deuteranopia": {{0.3673, 0.8606, -0.228}, {0.2801, 0.6725, 0.0474}, {-0.0118, 0.0429, 0.9689}},
	"tritanopia":   {{1.2555, -0.0767, -0.1788}, {-0.0784, 0.9308, 0.1476}, {0.0047, 0.6914, 0.3039}},
}

// lab is a colour in CIELAB, where a distance of about 2 can just be seen.
func lab(c color.NRGBA, sight matrix) (l, a, b float64) {
	var linear [3]float64
	for i, part := range [...]uint8{c.R, c.G, c.B} {
		linear[i] = math.Pow((float64(part)/255+0.055)/1.055, 2.4)
	}
	toXYZ := matrix{{0.4339, 0.3762, 0.1899}, {0.2126, 0.7152, 0.0722}, {0.0177, 0.1095, 0.8728}}
	xyz := toXYZ.times(sight.times(linear))
	x, y, z := math.Cbrt(xyz[0]), math.Cbrt(xyz[1]), math.Cbrt(xyz[2])
	return 116*y - 16, 500 * (x - y), 200 * (y - z)
}

func distance(one, other color.NRGBA, sight matrix) float64 {
	l1, a1, b1 := lab(one, sight)
	l2, a2, b2 := lab(other, sight)
	return math.Hypot(l1-l2, math.Hypot(a1-a2, b1-b2))
}

func TestColoursThatMeanOtherThingsAreNotGreenRedBlueOrOrange(t *testing.T) {
	others := []Color{KV, Preempted, WastedDraft}
	for i := range seriesColors {
		others = append(others, Series(i))
	}
	for cause := engine.CausePrefill + 1; cause < engine.NumCauses; cause++ {
		others = append(others, CauseColor(cause))
	}
	for _, theme := range []*Theme{Light(), Dark()} {
		for _, other := range others {
			for _, reserved := range []Color{Met, Missed, Decode, Prefill} {
				if d := distance(theme.Of(other), theme.Of(reserved), sights["full colour"]); d < 25 {
					t.Errorf("%v is only %.0f from %v", theme.Of(other), d, theme.Of(reserved))
				}
			}
		}
	}
}

func TestColoursOnOneChartStayApartForTheColourBlind(t *testing.T) {
	var series []Color
	for i := range seriesColors {
		series = append(series, Series(i))
	}
	causes := []Color{Decode}
	for cause := range engine.NumCauses {
		causes = append(causes, CauseColor(cause))
	}
	for _, set := range []struct {
		colors []Color
		least  float64
	}{{series[:2], 20}, {series, 10}, {causes, 10}, {[]Color{Prefill, Decode, AcceptedDraft, WastedDraft}, 10}} {
		for _, theme := range []*Theme{Light(), Dark()} {
			for name, sight := range sights {
				for i, one := range set.colors {
					for _, other := range set.colors[:i] {
						if d := distance(theme.Of(one), theme.Of(other), sight); d < set.least {
							t.Errorf("in %s, %v is only %.1f from %v", name, theme.Of(one), d, theme.Of(other))
						}
					}
				}
			}
		}
	}
}
