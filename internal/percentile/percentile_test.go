package percentile

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestRankIsExact(t *testing.T) {
	for _, c := range []struct {
		p           float64
		count, want int64
	}{
		{0, 10, 1},
		{50, 1, 1},
		{7, 100, 7}, // 0.07 × 100 is above 7 in floating point
		{99.9, 1000, 999},
		{99.9, 1001, 1000},
		{100, math.MaxInt64, math.MaxInt64},
	} {
		if got := Rank(c.p, c.count); got != c.want {
			t.Errorf("p%g of %d is at rank %d, want %d", c.p, c.count, got, c.want)
		}
	}
}

func TestOfAndUpperDifferOnlyBetweenTwoSamples(t *testing.T) {
	for count := 1; count <= 40; count++ {
		for p := 0; p <= 100; p++ {
			upper := min(p*count/100, count-1)
			lower := upper
			if p*count%100 == 0 && p > 0 && p < 100 {
				lower--
			}
			if got := Of(rand.Perm(count), float64(p)); got != lower {
				t.Errorf("p%d of %d values is %d, want %d", p, count, got, lower)
			}
			if got := Upper(rand.Perm(count), float64(p)); got != upper {
				t.Errorf("the upper p%d of %d values is %d, want %d", p, count, got, upper)
			}
		}
	}
}
