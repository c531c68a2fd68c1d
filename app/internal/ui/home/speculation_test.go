package home

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/uitest"
)

func turn(t *testing.T, w *uitest.Window, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if err := w.Bench.SetKnob(name, value); err != nil {
			t.Fatal(err)
		}
	}
	w.Settle()
}

func TestDraftsShowOnlyInRunsThatHaveThem(t *testing.T) {
	w, s := open(t)
	legend := func() string { return viewTitled(t, w, "Tokens per iteration").Picture().Chart.InWords() }
	if strings.Contains(w.Text()+legend(), "draft") || strings.Contains(w.Text(), "TPOT p99") {
		t.Errorf("a run without drafts speaks of them: %s %s", w.Text(), legend())
	}
	turn(t, w, "num_speculative_tokens=3", "max_num_batched_tokens=512", "max_num_seqs=64", "prefill_floor=16")
	hoverOver(s, knobFloor, 16)
	shows(t, w, "3 EAGLE drafts a step, acceptance length 2.94 (assumed)", "No effect up to 260", "TPOT p99")
	if !strings.Contains(legend(), "wasted drafts, accepted drafts, decode, prefill") {
		t.Error(legend())
	}
	w.Until("the range", func() bool { return strings.Contains(w.Text(), "At acceptance length 2.49 / 2.94 / 3.39") })

	turn(t, w, "max_num_seqs=256", "acceptance_length=2")
	shows(t, w, "acceptance length 2,", "128 streams")
	if strings.Contains(w.Text(), "At acceptance length") || strings.Contains(w.Text(), "(assumed)") {
		t.Errorf("a length that was given is taken for an assumption: %s", w.Text())
	}
}

func TestTheAcceptanceLengthFollowsTheDrafts(t *testing.T) {
	w, _ := open(t)
	turn(t, w, "num_speculative_tokens=3", "acceptance_length=2.94")
	for _, step := range []struct {
		drafts string
		want   float64
	}{{"1", 1.87}, {"0", 1.87}, {"1", 1.87}, {"3", 2.93}, {"0", 2.93}, {"1", 0}} {
		turn(t, w, "num_speculative_tokens="+step.drafts)
		got := w.Bench.Scenario().AcceptanceLength
		if got < step.want-0.015 || got > step.want+0.015 || w.Bench.Problem() != nil {
			t.Errorf("%s drafts: %v, want about %v; %v", step.drafts, got, step.want, w.Bench.Problem())
		}
	}
}

func TestAGivenPoolFollowsTheDraftModel(t *testing.T) {
	w, _ := open(t)
	turn(t, w, "model=llama-3.1-8b", "num_gpu_blocks_override=13545")
	for _, step := range []struct {
		drafts string
		blocks int
	}{{"3", 12765}, {"1", 12765}, {"0", 13545}} {
		turn(t, w, "num_speculative_tokens="+step.drafts)
		if got := w.Bench.Scenario().NumGPUBlocksOverride; got != step.blocks {
			t.Errorf("%s drafts: %d blocks", step.drafts, got)
		}
	}
}
