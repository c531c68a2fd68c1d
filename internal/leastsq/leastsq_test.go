package leastsq

import (
	"context"
	"errors"
	"math"
	"testing"
)

// line is y = 3 + 2t, with one point in ten far off, and a third parameter that plays no part.
func line() *Problem {
	return &Problem{Spread: []float64{10, 10, 1}, Step: 0.01, Rounds: 30, Residuals: func(x []float64) ([]Residual, error) {
		r := make([]Residual, 100)
		for i := range r {
			t := float64(i) / 50
			y := 3 + 2*t
			if i%10 == 0 {
				y += 50
			}
			r[i] = Residual{Value: x[0] + x[1]*t - y, Noise: 0.02, Weight: 1}
		}
		return r, nil
	}}
}

func TestOutliersAndIdleParameters(t *testing.T) {
	x, err := line().Solve(t.Context(), []float64{0, 0, 0.5})
	if err != nil || math.Abs(x[0]-3) > 0.05 || math.Abs(x[1]-2) > 0.05 || math.Abs(x[2]) > 0.05 {
		t.Errorf("got %v, %v; want 3, 2 and 0", x, err)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := line().Solve(ctx, make([]float64, 3)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
