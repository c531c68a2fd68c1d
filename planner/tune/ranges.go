package tune

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/engine"
	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// standardRanges are what a search tries unless told otherwise. Each holds the
// value that the scenario starts from.
func standardRanges(tr *trace.Trace, used *scenario.Scenario, classes []scenario.Class) []Range {
	var ranges []Range
	add := func(knob string, values ...string) { ranges = append(ranges, withValue(knob, values, get(used, knob))) }
	if used.Engine != engine.Orca {
		add(budgetKnob, budgets(tr, used)...)
		add(floorKnob, "0", "25%", "50%", "75%")
	}
	add(seqsKnob, "8", "16", "32", "64", "128", "192", "256", "512", "1024")
	if used.NumSpeculativeTokens > 0 {
		add(draftsKnob, "0", "1", "2", "3", "5", "7")
	}
	if used.Engine != engine.Orca {
		add(capKnob, "0", "12.5%", "25%", "50%", "75%")
		if used.EnableChunkedPrefill == engine.Off {
			add("enable_chunked_prefill", "true")
		}
	}
	if used.EnableMixedChunk == engine.Off {
		add("enable_mixed_chunk", "true")
	}
	add(admissionKnob, string(engine.AdmitChunk), string(engine.AdmitPrompt), string(engine.AdmitEstimate))
	add(watermarkKnob, "0", "0.02", "0.05", "0.1")

	// Turning requests away is tried only where an SLO allows some of it.
	switch everyone := search.MayReject(used.SLOs, ""); {
	case everyone:
		add(queueKnob, "0", "8", "16", "32", "64", "128", "256", "512", "1024")
	case used.MaxNumQueuedReqs > 0:
		add(queueKnob, "0")
	}
	if limit := used.Target("", scenario.TTFT); limit > 0 && search.MayReject(used.SLOs, "") {
		add(deadlineKnob, deadlines(limit)...)
		return ranges
	} else if used.AdmitTTFT > 0 {
		add(deadlineKnob, "0")
	}
	for _, class := range classes {
		if limit := used.Target(class.Name, scenario.TTFT); limit > 0 && search.MayReject(used.SLOs, class.Name) {
			add(class.Name+":"+deadlineKnob, deadlines(limit)...)
		}
	}
	return ranges
}

func budgets(tr *trace.Trace, used *scenario.Scenario) []string {
	values := []string{"128", "256", "384", "512", "768", "1024", "1536", "2048", "4096", "8192", "16384"}
	if whole := 1 << bits.Len(uint(search.LongestPrompt(tr))); used.EnableChunkedPrefill == engine.Off && whole > 16384 {
		values = append(values, strconv.Itoa(whole))
	}
	return values
}

// deadlines are values of admit_ttft for a TTFT limit. Predictions err, so most lie below it.
func deadlines(limit time.Duration) []string {
	values := []string{"0"}
	for _, percent := range []time.Duration{30, 50, 70, 85, 100} {
		values = append(values, (limit / 100 * percent).Round(time.Microsecond).String())
	}
	return values
}

// withValue returns a range that also has one more value, in its place among those written like it.
// Plain numbers come before shares.
func withValue(knob string, values []string, value string) Range {
	if !slices.Contains(values, value) {
		amount, _, _ := parseAmount(value)
		at := slices.IndexFunc(values, func(v string) bool {
			other, _, ok := parseAmount(v)
			if isShare(v) != isShare(value) {
				return isShare(v)
			}
			return !ok || amount < other
		})
		if at < 0 {
			at = len(values)
		}
		values = slices.Insert(slices.Clone(values), at, value)
	}
	return Range{Knob: knob, Values: values}
}

func isShare(value string) bool { return strings.HasSuffix(value, "%") }
