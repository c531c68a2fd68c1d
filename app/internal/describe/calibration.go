package describe

import (
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/engine/steptime"
	"tailroom/internal/figure"
	"tailroom/planner/calibrate"
)

// Source says what a profile was fitted to.
func Source(p *steptime.Profile) string {
	names := text.Shorten(strings.Join(p.Source.Names, ", "), 100)
	return fmt.Sprintf("%s, %s: %s", p.Source.Kind, figure.Plural(p.Source.Samples, "sample"), names)
}

// Range says how large the batches were that a profile saw.
func Range(r steptime.Range) string {
	return fmt.Sprintf("up to %s with %s tokens of context, and %s",
		figure.Plural(r.Decodes, "decode"), figure.Count(r.DecodeContext),
		figure.Plural(r.PrefillTokens, "prefill token"))
}

// HeldOut lists a profile's errors: the quantity, its samples, and the median error before and after.
func HeldOut(p *steptime.Profile) [][]string {
	var rows [][]string
	for _, h := range p.HeldOut {
		before, after := fmt.Sprintf("%.1f%%", h.BeforePercent), fmt.Sprintf("%.1f%%", h.AfterPercent)
		rows = append(rows, []string{h.What, figure.Count(h.Samples), before, after})
	}
	return rows
}

// NoGain says so if a profile is no better than the built-in model on held-out samples, and is otherwise empty.
func NoGain(p *steptime.Profile) string {
	if len(p.HeldOut) == 0 || slices.ContainsFunc(p.HeldOut, func(h steptime.HeldOut) bool { return h.AfterPercent < h.BeforePercent }) {
		return ""
	}
	return "The built-in model predicts this measurement as well as the profile does."
}

// WorstError is the largest of a profile's held-out errors, with a mark if the profile is poor.
func WorstError(p *steptime.Profile) string {
	worst := figure.Absent
	if len(p.HeldOut) > 0 {
		worst = fmt.Sprintf("%.1f%%", p.Worst().AfterPercent)
	}
	if p.Poor() != "" {
		return "poor fit, " + worst
	}
	return worst
}

// PoorFit says why a profile is poor, and is otherwise empty.
func PoorFit(p *steptime.Profile) string {
	if p.Poor() == "" {
		return ""
	}
	return "This is a poor fit: " + p.Poor() + "."
}

// ThinNote explains the mark that Points puts on some percentiles.
const ThinNote = "* fewer than ten samples lie above this percentile"

// Points lists a comparison: each point's name, the measurement, the prediction and the error.
func Points(c *calibrate.Comparison) (rows [][]string, anyThin bool) {
	names := []string{"p50", "p90", "p95", "p99", "mean"}
	for i, p := range []calibrate.Point{c.P50, c.P90, c.P95, c.P99, c.Mean} {
		name, off := names[i], figure.Absent
		if p.Thin {
			name, anyThin = name+"*", true
		}
		if p.ErrorPercent != nil {
			off = fmt.Sprintf("%+.1f%%", *p.ErrorPercent)
		}
		rows = append(rows, []string{name, p.Measured.String(), p.Predicted.String(), off})
	}
	return rows, anyThin
}

// Scatter says how many samples a comparison has, and how far off a single prediction usually is.
func Scatter(c *calibrate.Comparison) string {
	if c.MedianErrorPercent == nil {
		return figure.Plural(c.Count, "sample")
	}
	return fmt.Sprintf("%s, median error %.1f%%", figure.Plural(c.Count, "sample"), *c.MedianErrorPercent)
}
