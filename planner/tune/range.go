package tune

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
)

// Range is a knob with the values to try for it.
type Range struct {
	// Knob is a scenario key, or CLASS:KEY for a setting of one class.
	Knob string `json:"knob"`
	// Values are as a scenario file has them. "default" leaves the knob unset, and
	// the floor and the chunk cap may be a percentage of the budget.
	Values []string `json:"values"`
	// Between counts the last of Values, which the search added between the others.
	Between int `json:"between,omitempty"`
}

// grid is the values that the search started with.
func (r Range) grid() []string { return r.Values[:len(r.Values)-r.Between] }

// The knobs that the search knows by name.
const (
	budgetKnob = "max_num_batched_tokens"
	floorKnob  = "prefill_floor"
	seqsKnob   = "max_num_seqs"
	capKnob    = "long_prefill_token_threshold"

	admissionKnob = "kv_admission"
	watermarkKnob = "watermark"
	deadlineKnob  = "admit_ttft"
	queueKnob     = "max_num_queued_reqs"

	draftsKnob     = "num_speculative_tokens"
	acceptanceKnob = "acceptance_length"
	methodKnob     = "speculative_method"
	poolKnob       = "num_gpu_blocks_override"
)

const unset = "default"

// ParseRange reads KNOB=VALUES, where VALUES lists, with commas between them,
// single values and runs such as 0..512+128 or 256..4096x2. A run with no step
// doubles. The error is a *scenario.Error.
func ParseRange(text string) (Range, error) {
	knob, list, ok := strings.Cut(text, "=")
	if !ok || strings.TrimSpace(list) == "" {
		return Range{}, search.Refuse("%q gives no values; write it as max-num-seqs=64,128 or max-num-batched-tokens=256..4096x2", text)
	}
	r := Range{Knob: strings.TrimSpace(knob)}
	for item := range strings.SplitSeq(list, ",") {
		values, err := expand(strings.TrimSpace(item))
		if err != nil {
			return Range{}, search.Refuse("%s: %v", r.Knob, err)
		}
		r.Values = append(r.Values, values...)
	}
	return r.checked()
}

// expand lists the values of a run, or returns a single value as it is.
func expand(item string) ([]string, error) {
	first, rest, isRun := strings.Cut(item, "..")
	if !isRun || strings.ContainsAny(item, `/\`) {
		return []string{item}, nil
	}
	last, stepText, adds := strings.Cut(rest, "+")
	if !adds {
		var stepped bool
		if last, stepText, stepped = strings.Cut(rest, "x"); !stepped {
			stepText = "2"
		}
	}
	from, _, okFrom := parseAmount(first)
	to, write, okTo := parseAmount(last)
	step, _, okStep := parseAmount(stepText)
	var steps float64
	switch {
	case !okFrom || !okTo || !okStep:
		return nil, fmt.Errorf("cannot read the run %q; write it as 0..512+128 or 256..4096x2", item)
	case to < from:
		return nil, fmt.Errorf("the run %q ends below its start", item)
	case adds && step > 0:
		steps = (to - from) / step
	case !adds && step > 1 && from > 0:
		steps = math.Log(to/from) / math.Log(step)
	default:
		return nil, fmt.Errorf("the run %q would never end; add a step above 0, or multiply a start above 0 by more than 1", item)
	}
	count := math.Floor(steps+1e-9) + 1
	if count > search.MostReplays {
		return nil, fmt.Errorf("the run %q has %.0f values, and at most %d can be replayed", item, count, search.MostReplays)
	}
	values := make([]string, int(count))
	for i := range values {
		if adds {
			values[i] = write(from + float64(i)*step)
		} else {
			values[i] = write(from * math.Pow(step, float64(i)))
		}
	}
	return values, nil
}

// parseAmount reads a number, a percentage or a duration, and returns the way to write more of its kind.
func parseAmount(text string) (amount float64, write func(float64) string, ok bool) {
	number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%")
	if v, err := strconv.ParseFloat(number, 64); err == nil {
		return v, func(v float64) string {
			written := strconv.FormatFloat(math.Round(v*1e9)/1e9, 'f', -1, 64)
			if isShare {
				written += "%"
			}
			return written
		}, !math.IsNaN(v) && !math.IsInf(v, 0)
	}
	d, err := time.ParseDuration(number)
	return float64(d), func(v float64) string { return time.Duration(v).String() }, err == nil
}

// checked returns the range with its knob spelt as a key and each value once, or the first fault in it.
func (r Range) checked() (Range, error) {
	knob, err := keyOf(r.Knob)
	if err != nil {
		return r, err
	}
	out := Range{Knob: knob}
	for _, value := range r.Values {
		if value == "" {
			return r, search.Refuse("%s: a value is empty; write %s to leave the knob unset", knob, unset)
		}
		const anyBudget = 1024
		if err := set(&scenario.Scenario{}, knob, ofBudget(knob, value, anyBudget)); err != nil {
			return r, err
		}
		if !slices.Contains(out.Values, value) {
			out.Values = append(out.Values, value)
		}
	}
	if len(out.Values) == 0 {
		return r, search.Refuse("%s has no values to try", knob)
	}
	return out, nil
}

// splitKnob takes CLASS:KEY apart. The class of a plain knob is empty.
func splitKnob(knob string) (class, key string) {
	at := strings.LastIndex(knob, ":")
	return knob[:max(at, 0)], knob[at+1:]
}

func keyOf(knob string) (string, error) {
	class, key := splitKnob(knob)
	if class != "" {
		return class + ":" + strings.ReplaceAll(key, "-", "_"), new(scenario.Class).Set(key, "")
	}
	k, err := scenario.Lookup(key)
	if err != nil {
		return "", err
	}
	return k.Name, nil
}

// ofBudget turns a floor or chunk cap that is a percentage into tokens.
func ofBudget(knob, value string, budget int) string {
	number, isShare := strings.CutSuffix(value, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if inRange := percent >= 0 && percent <= 100; !isShare || err != nil || !inRange || (knob != floorKnob && knob != capKnob) {
		return value
	}
	return strconv.Itoa(int(percent * float64(budget) / 100))
}

func classIndex(s *scenario.Scenario, name string) int {
	return slices.IndexFunc(s.Classes, func(c scenario.Class) bool { return c.Name == name })
}

// set changes a knob of a scenario that shares nothing, listing the knob's class if need be.
func set(s *scenario.Scenario, knob, value string) error {
	if value == unset {
		value = ""
	}
	class, key := splitKnob(knob)
	if class == "" {
		return s.Set(key, value)
	}
	if classIndex(s, class) < 0 {
		s.Classes = append(s.Classes, scenario.Class{Name: class})
	}
	return s.Classes[classIndex(s, class)].Set(key, value)
}

// get returns a knob's value, and 0 for one that is off.
func get(s *scenario.Scenario, knob string) (value string) {
	class, key := splitKnob(knob)
	if k, err := scenario.Lookup(key); class == "" && err == nil {
		if value = k.Get(s); value == "" && k.Set(&scenario.Scenario{}, "0") != nil {
			return unset
		}
	} else if i := classIndex(s, class); i >= 0 {
		value = s.Classes[i].Get(key)
	}
	if value == "" {
		return "0"
	}
	return value
}

// Label is the knob's short name, as a control or a column has it.
func (r Range) Label() string {
	class, key := splitKnob(r.Knob)
	if k, err := scenario.Lookup(key); err == nil {
		key = k.Label
	}
	if class != "" {
		return key + " (" + class + ")"
	}
	return key
}
