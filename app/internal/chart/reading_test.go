package chart

import (
	"slices"
	"testing"
	"time"

	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func layerNamed[L Layer](t *testing.T, c *Chart, name string) (none L) {
	t.Helper()
	for _, layer := range c.Layers {
		isNamed := slices.ContainsFunc(layer.keys(Ink), func(k key) bool { return k.name == name })
		if l, ok := layer.(L); ok && isNamed {
			return l
		}
	}
	t.Fatalf("%s has no layer named %q", c.Title, name)
	return none
}

func scaleTop(c *Chart) float64 { return c.Render(screen()).frame.y.Max }

func TestTheFloorIsDrawnAtItsValueOverPrefillFromZero(t *testing.T) {
	c := Of(replayed(t, "prefill_floor", "32")).Allocation(View{})
	if floor := layerNamed[Rule](t, c, "floor 32"); floor.At != 32 {
		t.Errorf("a floor of 32 is drawn at %v", floor.At)
	}
	prefill := layerNamed[Area](t, c, "prefill").Blocks
	if len(prefill) == 0 || slices.ContainsFunc(prefill, func(b Block) bool { return b.Low != 0 }) {
		t.Errorf("prefill does not stand on the axis: %v", prefill)
	}
}

func TestTheLargestStepsDoNotFillTheChart(t *testing.T) {
	c := Of(replayed(t)).Allocation(View{Bins: 20}).Without(Hidden{"prefill": true, "decode": true, "budget": true})
	p, ink := c.Render(screen()), Light().tint(Muted, 0.95)
	left, top, right, bottom, _ := p.Area()
	inked := 0.0
	for y := int(top); y < int(bottom); y++ {
		for x := int(left); x < int(right); x++ {
			if at := p.Image.RGBAAt(x, y); at.R == ink.R && at.B == ink.B {
				inked++
			}
		}
	}
	if thickness := inked / (right - left); thickness < 1 || thickness > 3 {
		t.Errorf("the largest steps are %.1f pixels thick", thickness)
	}
}

func TestThePinnedRunSharesTheScalesOfTheWaits(t *testing.T) {
	slow, cured := Of(replayed(t, "load", "3")), Of(replayed(t, "load", "3", "max_num_batched_tokens", "4096"))
	same := cured.complete(View{})
	for _, build := range []func(*Run, View) *Chart{(*Run).Waiting, (*Run).Queue} {
		c, alone, before := cured.Against(slow, "pinned", build, View{}), build(cured, View{}), build(slow, same)
		both, own, pinned := scaleTop(c), scaleTop(alone), scaleTop(before)
		if !layerNamed[Line](t, c, "pinned").Dashed || both < 0.9*pinned || own > pinned/2 {
			t.Errorf("%s reaches %v; alone %v, and the pinned run %v", c.Title, both, own, pinned)
		}
		if _, counts := extents(before.Backdrop); c.Right.Max < 0.9*counts.high {
			t.Errorf("the right axis reaches %v, and the pinned run had %v waiting", c.Right.Max, counts.high)
		}
		if got := scaleTop(c.Without(Hidden{"pinned": true})); got != scaleTop(alone) {
			t.Errorf("without the pinned run %s reaches %v, want %v", c.Title, got, scaleTop(alone))
		}
	}
	fleet := Of(replayed(t, "replicas", "2"))
	one := View{Replica: 2}
	if len(fleet.Against(slow, "pinned", (*Run).Waiting, one).Layers) != len(fleet.Waiting(one).Layers) {
		t.Error("one replica is compared with the whole of another fleet")
	}
}

func TestAnSLOsMarkGivesItsVerdict(t *testing.T) {
	judged := func(knobs ...string) *result.Run {
		run := replayed(t, knobs...)
		run.Setup.Used.SLOs = []scenario.SLO{
			{Metric: scenario.TTFT, Percentile: 50, Limit: time.Minute},
			{Metric: scenario.TTFT, Class: scenario.LongClass, Percentile: 95, Limit: 200 * time.Millisecond},
		}
		run.Summarize(nil)
		return run
	}
	slow, fast := judged(), judged("max_num_batched_tokens", "8192")
	both := Tails(scenario.TTFT, scenario.LongClass, Named{"slow", slow}, Named{"fast", fast})
	marks := slices.Concat(
		layerNamed[sloMarks](t, Of(slow).Tail(scenario.TTFT, nil), sloKey), layerNamed[sloMarks](t, both, sloKey))
	for i, want := range []sloMark{
		{color: Met, label: "all p50 met"}, {color: Missed, label: "long p95 missed"},
		{color: Ink, label: "long p95 limit"},
	} {
		if got := marks[i]; got.color != want.color || got.label != want.label {
			t.Errorf("mark %d is %q in colour %d, want %q in %d", i, got.label, got.color, want.label, want.color)
		}
	}
}

func TestHidingASeriesLowersWhatIsStackedOnIt(t *testing.T) {
	c := Of(replayed(t)).Allocation(View{})
	less := c.Without(Hidden{"prefill": true, "largest step": true, "budget": true})
	before, after := layerNamed[Area](t, c, "decode").Blocks, layerNamed[Area](t, less, "decode").Blocks
	for i, b := range before {
		if after[i].Low != 0 || after[i].High != b.High-b.Low {
			t.Fatalf("%+v became %+v", b, after[i])
		}
	}
	if scaleTop(less) > scaleTop(c)/2 || len(less.legend()) != len(c.legend()) {
		t.Errorf("the scale went from %v to %v, with %d keys", scaleTop(c), scaleTop(less), len(less.legend()))
	}
}

func TestAClassTakesItsPinnedCurveAlong(t *testing.T) {
	c := Of(replayed(t)).Tail(scenario.TTFT, Of(replayed(t, "load", "2"))).Without(Hidden{scenario.LongClass: true})
	var drawn, read []string
	for _, l := range c.Layers {
		if line := l.(Line); len(line.Points) > 0 {
			drawn = append(drawn, line.Name)
		}
	}
	for _, row := range c.Describe(1, 0).Rows {
		read = append(read, row.Name)
	}
	if want := []string{"short", "short, pinned"}; !slices.Equal(drawn, want) || !slices.Equal(read, want) {
		t.Errorf("%q are drawn, and the hover has %q", drawn, read)
	}
}

func TestTheOverviewShowsWhereTheZoomIsAndMovesNothing(t *testing.T) {
	c, style := &Chart{Title: "t", X: View{From: 75 * time.Second, To: 100 * time.Second}.Axis()}, screen()
	_, _, _, wantBottom, _ := c.Render(style).Area()
	style.Whole = View{To: 100 * time.Second}
	p := c.Render(style)
	left, _, right, bottom, _ := p.Area()
	for share, shown := range map[float64]bool{0.1: false, 0.73: false, 0.77: true, 0.99: true} {
		ink := p.Image.RGBAAt(int(left+share*(right-left)), int(style.Height)-3)
		if (ink.R == Light().Text.R) != shown {
			t.Errorf("%v of the way along, the strip is %v", share, ink)
		}
	}
	if bottom != wantBottom {
		t.Errorf("the plot's foot moved from %v to %v", wantBottom, bottom)
	}
}

func TestATitleSpellsOutItsAbbreviation(t *testing.T) {
	for metric, want := range map[scenario.Metric]string{
		scenario.TTFT: "time to first token", scenario.ITL: "gap between tokens",
		scenario.TPOT: "time per output token",
	} {
		if got := Tail(metric).Render(screen()).Spots(OnTitle)[0].Hint.Title; got != want {
			t.Errorf("%s is explained as %q", metric, got)
		}
	}
}
