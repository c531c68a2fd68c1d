package generate

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailroom/replay/trace"
)

func generated(t *testing.T, text string) *trace.Trace {
	t.Helper()
	r, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	tr, err := r.Generate(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v ± %v", what, got, want, tolerance)
	}
}

func TestArrivalProcesses(t *testing.T) {
	class := func(arrivals string) *trace.Trace {
		return generated(t, "classes: [{start: 10s, end: 1010s, input: 1, output: 1, arrivals: "+arrivals+"}]")
	}
	for arrivals, cv := range map[string]float64{"{rate: 20}": 1, "{rate: 20, cv: 2}": 2, "{rate: 20, cv: 0.3}": 0.3, "{process: constant, rate: 20}": 0} {
		tr := class(arrivals)
		s := tr.Stats()
		near(t, arrivals+" rate", s.Rate(), 20, 1)
		near(t, arrivals+" cv", s.Burstiness, cv, 0.05*cv+1e-3)
		if first := tr.Requests[0].Arrival; first < 10*time.Second || first+s.Duration >= 1010*time.Second {
			t.Errorf("%s runs from %v for %v", arrivals, first, s.Duration)
		}
	}
	for arrivals, firstHalf := range map[string]float64{"{rate: 0, to_rate: 40}": 5000, "{process: ramp, rate: 40}": 15000} {
		tr := class(arrivals)
		near(t, arrivals+" count", float64(len(tr.Requests)), 20000, 500)
		near(t, arrivals+" halfway", tr.Requests[int(firstHalf)].Arrival.Seconds(), 510, 15)
	}
	bursts := class("{size: 4, every: 100s, over: 2s}").Requests
	if len(bursts) != 40 || bursts[3].Arrival != 11500*time.Millisecond || bursts[4].Arrival != 110*time.Second {
		t.Errorf("bursts begin %+v", bursts[:5])
	}
}

func TestLengthDistributions(t *testing.T) {
	for length, want := range map[string][3]float64{ // mean, median, p90
		"700":                                {700, 700, 700},
		"{min: 1, max: 1000}":                {500, 500, 900},
		"{dist: normal, mean: 900, sd: 100}": {900, 900, 1028},
		"{mean: 1000, sd: 1000}":             {1000, 707, 2056},
		"{dist: exponential, mean: 500}":     {500, 347, 1151},
	} {
		d := generated(t, "classes: [{count: 20000, output: 1, input: "+length+"}]").Stats().Input
		for i, got := range []float64{d.Mean, d.Percentile(50), d.Percentile(90)} {
			near(t, length, got, want[i], 0.03*want[i])
		}
	}
	s := generated(t, "classes: [{count: 999, max_tokens: 50, input: {mean: 90, sd: 90, min: 80, max: 99}, output: {min: 1, max: 99}}]").Stats()
	if s.Input.Percentile(0) != 80 || s.Input.Percentile(100) != 99 || s.Output.Percentile(100) != 50 {
		t.Errorf("bounds are not kept: %+v", s)
	}
}

func TestPrefixesTurnsAndPatience(t *testing.T) {
	s := generated(t, "classes: [{count: 1000, prefix: {tokens: 96, groups: 3}, input: 4, output: 1}]").Stats()
	near(t, "reuse", s.ReusableShare, 997*96/1e5, 1e-9)

	const twoClasses = "classes: [{count: 1, prefix: {tokens: 64NAME}, input: 36, output: 1}, {count: 1, prefix: {tokens: 64NAME}, input: 36, output: 1}]"
	near(t, "reuse between classes", generated(t, strings.ReplaceAll(twoClasses, "NAME", "")).Stats().ReusableShare, 0, 0)
	near(t, "reuse under one name", generated(t, strings.ReplaceAll(twoClasses, "NAME", ", name: x")).Stats().ReusableShare, 0.32, 1e-9)

	talk := generated(t, "classes: [{count: 1, turns: {count: 9, gap: 1s, max_context: 1000}, input: 100, output: 200}]")
	if r := talk.Requests; len(r) != 3 || r[1].Input != 400 || r[2].Input != 700 || r[1].Arrival < 500*time.Millisecond {
		t.Errorf("the turns are %+v", r)
	}
	near(t, "reuse between turns", talk.Stats().ReusableShare, 500.0/1200, 1e-9)

	impatient := 0.0
	for _, r := range generated(t, "classes: [{count: 4000, priority: 0, patience: {after: 10s, spread: 0.5, share: 0.25}, input: 1, output: 1}]").Requests {
		if r.Cancel != trace.None {
			impatient++
			near(t, "patience", (r.Cancel - r.Arrival).Seconds(), 10, 5)
		}
		if !r.HasPriority {
			t.Fatal("a priority of 0 was lost")
		}
	}
	near(t, "impatient clients", impatient, 1000, 100)
}

func TestTheSeedAloneDecidesAndPartsAreIndependent(t *testing.T) {
	const recipe = "seed: 1\nclasses: [{count: 50, arrivals: {rate: 5}, input: {min: 1, max: 99}, output: {min: 1, max: 99}}]"
	base := generated(t, recipe)
	if generated(t, recipe).Digest() != base.Digest() || generated(t, strings.Replace(recipe, "seed: 1", "seed: 2", 1)).Digest() == base.Digest() {
		t.Error("the traffic does not follow the seed")
	}
	for i, r := range generated(t, strings.Replace(recipe, "input: {min: 1, max: 99}", "input: 5", 1)).Requests {
		if r.Arrival != base.Requests[i].Arrival || r.Output != base.Requests[i].Output {
			t.Fatal("changing the inputs changed something else")
		}
	}
}

func TestStandardRecipesSurviveBeingWritten(t *testing.T) {
	for _, name := range StandardNames() {
		r, err := Standard(name)
		if err != nil {
			t.Fatal(err)
		}
		text, err := r.YAML()
		again, parseErr := Parse(text)
		if err := errors.Join(err, parseErr); err != nil || !cmp.Equal(r, again) || r.Description == "" {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
		if n := len(generated(t, string(text)).Requests); (n == 1) != (name == "one-request") {
			t.Errorf("%s has %d requests", name, n)
		}
	}
}

func TestBadRecipesSayWhatIsWrong(t *testing.T) {
	class := func(keys string) string { return "classes:\n- {name: a, input: 1, output: 1, " + keys + "}" }
	for text, want := range map[string]string{
		"":                                    "empty",
		"seed: 1":                             "no classes",
		"clases: []":                          `line 1: unknown key "clases"; did you mean "classes"?`,
		class("count: many"):                  `line 2: expected a whole number, not "many"`,
		class("count: 1, start: 5"):           "line 2: expected a duration",
		class("arrivals: {rat: 1}"):           `did you mean "rate"`,
		class("arrivals: {rate: 1}"):          `class "a": it never stops`,
		class("arrivals: {rate: .nan}"):       "need a rate",
		class("arrivals: {process: zipf}"):    "unknown arrival process",
		class("arrivals: {rate: 1, size: 2}"): "take only",
		class("count: 60000000"):              "the limit is 50 million",
		class("count: 1, start: 2s, end: 1s"): "not after its start",
		class("count: 1, lengths: x.csv"):     "either lengths",

		"classes: [{count: 1, output: 1}]":                          "class 1: input: give a number",
		"classes: [{count: 1, output: 1, input: {men: 1}}]":         `did you mean "mean"`,
		"classes: [{count: 1, output: 1, input: 17000000}]":         "16 million",
		"classes: [{count: 1, output: 1, input: {min: 5, max: 1}}]": "above max",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestGeneratingCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := Recipe{Classes: []Class{{Count: 40_000_000, Input: Length{Mean: 1}, Output: Length{Mean: 1}}}}
	if _, err := r.Generate(ctx, Options{Progress: func(float64) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzRecipe(f *testing.F) {
	f.Add("seed: 3\nduration: 9s\nclasses:\n- {name: a, arrivals: {rate: 2, cv: 3}, input: {mean: 9, sd: 2}, output: {min: 1, max: 5}, prefix: {tokens: 32, groups: 2, skew: 1}}\n" +
		"- {count: 3, arrivals: {size: 2, every: 1s, over: 1s}, input: 5, output: 5, turns: {count: 2, gap: 1s}, patience: {after: 1s, share: 0.5}}\n" +
		"- {arrivals: {rate: 1, to_rate: 3}, input: {dist: exponential, mean: 4}, output: 1, max_tokens: 4, priority: 1}")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse([]byte(text))
		if err != nil || r.ExpectedRequests() > 200 {
			return
		}
		if tr, err := r.Generate(t.Context(), Options{}); err == nil {
			data, _ := tr.MarshalBinary()
			if err := new(trace.Trace).UnmarshalBinary(data); err != nil {
				t.Errorf("the trace is unsound: %v", err)
			}
		}
	})
}
