package hardware

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tailroom/engine/cuda"
	"tailroom/engine/deploy"
	"tailroom/internal/figure"
)

// CheckModel is the model for which the engine's speed targets are set.
const CheckModel = "llama-2-7b"

// Check is the engine's test of itself on a card.
type Check struct {
	Card     cuda.Card         `json:"gpu"`
	Numerics []cuda.Comparison `json:"numerics"`

	Model    string         `json:"model"`
	Ceilings *cuda.Ceilings `json:"ceilings"`
	Speeds   []cuda.Speed   `json:"speeds"`
	NotTimed string         `json:"not_timed,omitempty"` // why there are no speeds
}

func runCheck(ctx context.Context, model deploy.Model, stage func(string)) (*Check, error) {
	shape, err := cuda.ShapeOf(deploy.Deployment{Model: model})
	if err != nil {
		return nil, err
	}
	stage("Starting the engine")
	e, err := cuda.Start(ctx)
	if err != nil {
		return nil, err
	}
	defer e.Close()

	c := &Check{Card: e.Card(), Model: model.Name}
	stage("Checking numerics")
	if c.Numerics, err = e.CheckNumerics(); err != nil {
		return nil, err
	}
	switch {
	case len(c.Failures()) > 0:
		c.NotTimed = "An engine that computes wrongly is not worth timing."
	case c.Card.StandIn:
		c.NotTimed = "A stand-in's speed says nothing of a GPU."
	default:
		stage("Timing " + model.Name)
		ceilings, speeds, err := e.CheckSpeed(shape, 20*time.Second)
		if refusal := (*cuda.Refusal)(nil); errors.As(err, &refusal) {
			c.NotTimed = fmt.Sprintf("%s does not fit: %s. Choose a smaller model.", model.Name, refusal.Reason)
		} else if err != nil {
			return nil, err
		}
		c.Ceilings, c.Speeds = &ceilings, speeds
	}
	return c, nil
}

// Failures lists the comparisons that did not match the reference.
func (c *Check) Failures() (failed []cuda.Comparison) {
	for _, comparison := range c.Numerics {
		if !comparison.Passed() {
			failed = append(failed, comparison)
		}
	}
	return failed
}

// NumericsLine sums up the comparisons.
func (c *Check) NumericsLine() string {
	if failed := len(c.Failures()); failed > 0 {
		return fmt.Sprintf("%d of %d cases do not match the reference. Do not trust the cuda executor on this card.", failed, len(c.Numerics))
	}
	closest := 0.0
	for _, comparison := range c.Numerics {
		closest = max(closest, comparison.Error/comparison.Limit)
	}
	return fmt.Sprintf("All %d cases match the reference; the largest error is %s of its limit.", len(c.Numerics), figure.Percent(closest))
}

// CeilingsLine gives the card's measured ceilings. The check must have them.
func (c *Check) CeilingsLine() string {
	return fmt.Sprintf("The card copies %s GB/s, counting reads and writes, and cuBLAS multiplies bf16 at %s TFLOP/s.",
		figure.Count(int(c.Ceilings.CopyBytesPerSecond/1e9)), figure.Count(int(c.Ceilings.FLOPsPerSecond/1e12)))
}

// SpeedRows returns a header, and a row under it for each batch that was timed.
func (c *Check) SpeedRows() (header []string, rows [][]string) {
	for _, s := range c.Speeds {
		verdict := ""
		if target := max(s.BandwidthTarget, s.ComputeTarget); s.Missed() {
			verdict = "under " + figure.Percent(target)
		} else if target > 0 {
			verdict = "met"
		}
		bandwidth, compute := figure.Percent(s.BandwidthShare), figure.Percent(s.ComputeShare)
		rows = append(rows, []string{s.Batch, fmt.Sprintf("%.2f ms", s.Ms), bandwidth, compute, verdict})
	}
	return []string{"Batch", "Time", "Of copy bandwidth", "Of cuBLAS rate", "Target"}, rows
}
