package searches

import (
	"fmt"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
)

// GPUSpan is a plan's range of GPUs in short, as in "3 to 6" or "3 or more". It is empty for a plan without one.
func GPUSpan(r *capacity.Report) string {
	switch span := r.GPURange; {
	case span == nil:
		return ""
	case span.High == nil:
		return figure.Count(span.Low) + " or more"
	case *span.High == span.Low:
		return figure.Count(span.Low)
	default:
		return figure.Count(span.Low) + " to " + figure.Count(*span.High)
	}
}

// GPUDoubt is GPURange in a few words, to stand under the plan's GPUs.
func GPUDoubt(r *capacity.Report) string {
	switch span, e := r.GPURange, r.ExpectedError; {
	case span == nil:
		return ""
	case e == nil || !e.Checked:
		return "roughly " + GPUSpan(r)
	case span.High != nil && *span.High == span.Low:
		return fmt.Sprintf("same if %g%% slower", span.StepErrorPercent)
	}
	return "could be " + GPUSpan(r)
}

// GPURange says what the plan takes if the estimate is off. It is empty for a plan without a range.
func GPURange(r *capacity.Report) string {
	span := r.GPURange
	if span == nil {
		return ""
	}
	takes := GPUSpan(r) + " GPUs"
	switch {
	case span.High == nil:
		takes = figure.Plural(span.Low, "GPU") + " if faster, and no such fleet meets the SLOs if slower"
	case *span.High == span.Low:
		takes = figure.Plural(span.Low, "GPU") + " either way"
	}
	words := fmt.Sprintf("If steps are %g%% faster or slower, it takes %s.", span.StepErrorPercent, takes)
	if e := r.ExpectedError; e == nil || !e.Checked {
		words += " That error is borrowed from other kinds of deployment, and the truth may be worse."
	}
	if len(r.Layouts) > 1 && (span.Low > 1 || span.High == nil || *span.High > 1) {
		words += " The range keeps the winner's layout while that will do; another might then cost less."
	}
	return words
}

// Speculation says what drafts might bring to a plan that has none, and how to find out. It may be empty.
func Speculation(r *capacity.Report) string {
	f := r.Speculation
	if f == nil {
		return ""
	}
	c := f.Scenario.WithDefaults(false)
	words := "With " + describe.Drafts(&c)
	if length := f.Scenario.AcceptanceLength; length > 0 {
		words += fmt.Sprintf(" and an acceptance length of %g", length)
	}
	words += fmt.Sprintf(", %s (%s) would meet the SLOs", f.Hardware(), f.Parallelism())
	if f.CostPerHour > 0 {
		words += " for " + figure.Money(f.CostPerHour) + " an hour"
	}
	words += ". The plan does not count on that. Measure a drafter on your traffic, and plan with " +
		"its num_speculative_tokens and acceptance_length"
	if c.SpeculativeMethod == engine.EAGLE {
		words += ", and with speculative_method mtp if the model has an MTP layer"
	}
	return words + "."
}

// HostKV says what host memory might save a plan that has none. It may be empty.
func HostKV(r *capacity.Report) string {
	f := r.HostKV
	if f == nil {
		return ""
	}
	words := fmt.Sprintf("The GPUs cannot keep all the prefixes that this traffic comes back to. With a "+
		"kv_offloading_size of %g GiB, %s (%s) would meet the SLOs",
		f.Scenario.KVOffloadingSize, f.Hardware(), f.Parallelism())
	if r.Fleet != nil && r.Fleet.GPUs > f.GPUs {
		words += ", which saves " + figure.Plural(r.Fleet.GPUs-f.GPUs, "GPU")
	}
	return words + ". The plan does not count on that, since KV in host memory has not been checked against a " +
		"measurement. Give kv_offloading_size to plan with it."
}

// NotSearched lists in a sentence what a plan left out. It is empty for one that was stored without that list.
func NotSearched(r *capacity.Report) string {
	if len(r.NotSearched) == 0 {
		return ""
	}
	return "Not searched: " + strings.Join(r.NotSearched, "; ") + "."
}
