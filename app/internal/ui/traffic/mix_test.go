package traffic

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/trace"
)

// everySecond has a request of one class each second, from the fifth.
func everySecond(t *testing.T, class string, requests int) *trace.Trace {
	t.Helper()
	var b trace.Builder
	for i := range requests {
		r := trace.Request{
			Arrival: time.Duration(5+i) * time.Second, Input: int32(1 + i), Output: 1,
			Cancel: trace.None, TTFT: trace.None, E2E: trace.None,
		}
		if err := b.Add(r, trace.Extra{Class: class}); err != nil {
			t.Fatal(err)
		}
	}
	tr := b.Build()
	tr.Name = class
	return tr
}

func TestAMixKeepsItsRatioAndEachRequestsTime(t *testing.T) {
	traces := [2]*trace.Trace{everySecond(t, "a", 300), everySecond(t, "b", 200)}
	for _, c := range []struct {
		blend blend
		a, b  int
		name  string
	}{
		{blend{}, 300, 200, "a + b"},
		{blend{offset: 90 * time.Second}, 300, 200, "a + b (the second from 1:30)"},
		{blend{ratio: [2]float64{6, 1}, offset: time.Minute}, 300, 50, "a + b (6:1, the second from 1:00)"},
		{blend{ratio: [2]float64{1, 20}}, 10, 200, "a + b (1:20)"},
	} {
		mixed, err := c.blend.mix(traces, 0)
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for _, r := range mixed.Requests {
			class, want := mixed.ClassOf(&r), time.Duration(r.Input-1)*time.Second
			if counts[class]++; class == "b" {
				want += c.blend.offset
			}
			if r.Arrival != want {
				t.Fatalf("%s: request %d of %s arrives at %v, want %v", c.name, r.Input, class, r.Arrival, want)
			}
		}
		if counts["a"] != c.a || counts["b"] != c.b || mixed.Name != c.name {
			t.Errorf("%s has %v, want %d and %d in %s", mixed.Name, counts, c.a, c.b, c.name)
		}
	}
}

func TestARatioNeedsTwoPositiveNumbers(t *testing.T) {
	for _, typed := range []string{"3", "3:", "0:1", "-1:2", "a:b", "1:2:3"} {
		if ratio, err := parseRatio(typed); err == nil {
			t.Errorf("%q is %v", typed, ratio)
		}
	}
}

func (h *harness) dropAMinute() {
	log := "time_s,input,output\n"
	for i := range 60 {
		log += fmt.Sprintf("%d,10,2\n", i)
	}
	h.drop("log.csv", log)
	h.holds(60)
}

func TestTheFieldsFollowAnUndo(t *testing.T) {
	h := newHarness(t)
	h.dropAMinute()
	c := h.s.choice
	c.from.OnCommit("10")
	h.holds(50)
	c.to.OnCommit("0:30")
	h.holds(20)
	h.Bench.OpenFiles(uitest.TraceFile(t))
	h.holds(300)
	for _, want := range []struct {
		requests int
		from, to string
	}{{20, "0:10", "0:30"}, {50, "0:10", ""}, {60, "", ""}} {
		h.Bench.Undo()
		if h.holds(want.requests); c.from.Text != want.from || c.to.Text != want.to || len(h.s.whole.Requests) != 60 {
			t.Errorf("%d requests are from %q to %q", want.requests, c.from.Text, c.to.Text)
		}
	}
	if !h.enabled("Columns…") {
		t.Error("the file's columns can no longer be changed")
	}
}

func TestFiguresAreDimmedBesideEditedTimes(t *testing.T) {
	h := newHarness(t)
	h.dropAMinute()
	h.Canvas().Focus(h.s.choice.to)
	h.s.choice.to.SetText("20")
	h.shows("not in use yet")
	h.Submit("20")
	h.holds(20)
	h.Until("the veil lifts", func() bool { return h.s.overview.veil.Label() == "" })
}

func TestGenerateAsksBeforeItReplacesACutOrAMix(t *testing.T) {
	h := newHarness(t)
	h.dropAMinute()
	generate := func() {
		h.drop("mine.yaml", "classes: [{count: 37, arrivals: {rate: 9}, input: 111, output: 5}]")
		h.shows("37 requests over")
		h.Press("Generate")
	}
	h.s.choice.to.OnCommit("20")
	h.holds(20)
	generate()
	h.shows("is a cut that you made")
	h.Press("Cancel")
	h.Press("Cancel")
	h.holds(20)

	askToMix(h.Bench, everySecond(t, "b", 100), false)
	h.Submit("2:1")
	h.holds(30)
	generate()
	h.shows("is a mix that you made")
	h.Press("Replace it")
	h.holds(37)

	generate()
	isQuestion := func(t *kit.Text) bool { return strings.HasPrefix(t.Text, "Replace") }
	if slices.ContainsFunc(uitest.All[*kit.Text](h.Window), isQuestion) {
		t.Error("it asks about traffic that was only generated")
	}
}
