package describe

import (
	"fmt"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Fleet says how a fleet's size moved and what it took, or nothing if it kept its size.
func Fleet(s *result.Summary) string {
	f := s.Fleet
	if f == nil || s.GPUHours == nil {
		return ""
	}
	return fmt.Sprintf("%d to %d replicas serving, %s paid for on average, %s GPU-hours",
		f.FewestServing, f.MostServing, figure.Number(f.MeanPaid), figure.Number(*s.GPUHours))
}

// Windows says in how many windows the SLOs were missed, or nothing if they were judged over the whole run only.
func Windows(s *result.Summary) string {
	w := s.Windows
	if w == nil {
		return ""
	}
	words := fmt.Sprintf("%s of %s of %s missed an SLO.",
		figure.Count(w.Missed), figure.Plural(w.Count, "window"), figure.Span(time.Duration(w.Length)))
	for _, slo := range w.WholeRunOnly {
		words += " " + slo.String() + " could not be judged by window."
	}
	if !w.Enforced {
		return words + " The verdicts are for the whole run, since slo_window is not set."
	}
	return words + " Each verdict is that of its worst window, or of the whole run if that is worse."
}

// Observed is a verdict's value, with its window if it is from one.
func Observed(v *result.Verdict) string {
	if v.Window == nil {
		return v.Observed()
	}
	return v.Observed() + " in the window from " + figure.Moment(time.Duration(*v.Window))
}
