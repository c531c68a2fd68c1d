package tune

import (
	"slices"
	"strings"
	"testing"

	"tailroom/planner/internal/searchtest"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
)

func TestAGivenAcceptanceIsCarriedToEachNumberOfDrafts(t *testing.T) {
	const knobs = "num_speculative_tokens: 3, speculative_method: mtp, acceptance_length: 2.4, " +
		"max_num_seqs: 32, slo: [ttft.p95=2s, tpot.p95=12ms]"
	tr, given := searchtest.Traffic(t, 10, 20), searchtest.Knobs(t, knobs)
	r := mustRun(t, tr, knobs, Options{Trials: 80})
	searchtest.Reproduces(t, tr, r.Best)
	searchtest.SurvivesJSON(t, r)
	tried := map[int]bool{}
	for _, weighed := range r.Trials {
		s := weighed.Scenario
		tried[s.NumSpeculativeTokens] = true
		length, method := given.AcceptanceLengthWith(s.NumSpeculativeTokens), given.SpeculativeMethod
		if s.NumSpeculativeTokens == 0 {
			length, method = 0, ""
		}
		if s.AcceptanceLength != length || s.SpeculativeMethod != method {
			t.Errorf("%d drafts by %q, with an acceptance length of %g",
				s.NumSpeculativeTokens, s.SpeculativeMethod, s.AcceptanceLength)
		}
		if used := s.WithDefaults(true); used.PrefillFloor > 0 && used.PrefillFloor <= used.FreeFloor() {
			t.Errorf("a floor that does nothing was replayed: %v", weighed.Values)
		}
	}
	if !tried[0] || !tried[1] || !tried[7] {
		t.Errorf("tried %v", tried)
	}
	if slices.ContainsFunc(r.Checks, isOfDrafter) {
		t.Error("an acceptance length that was given is doubted")
	}
}

func isOfDrafter(c trial.Check) bool { return strings.HasSuffix(c.Name, "_drafter") }

func TestDraftsAreNotMarkedDownForTheirLongerGaps(t *testing.T) {
	tr := searchtest.Traffic(t, 10, 20)
	o := Options{Sweep: true, Ranges: ranges(t, "num_speculative_tokens=0,3")}
	r := mustRun(t, tr, "slo: [ttft.p95=5s, tpot.p50=20ms]", o)
	with, without := &r.Trials[0], &r.Trials[1]
	if with.Values[0] != "3" || with.ITL.P50 <= without.ITL.P50 {
		t.Fatalf("%v leads, with an ITL of %s against %s", with.Values, with.ITL.P50, without.ITL.P50)
	}
	checks := slices.DeleteFunc(r.Checks, func(c trial.Check) bool { return !isOfDrafter(c) })
	if len(checks) != 2 || checks[0].Score.Usage <= with.Usage || checks[1].Score.Usage >= with.Usage {
		t.Errorf("the winner %v, and its checks %+v", with.Score, checks)
	}
	for _, knobs := range []string{"", "slo: [e2e.p95=5s]"} {
		r = mustRun(t, tr, knobs, o)
		_, pace := r.Measures()
		if pace.SLO.Metric != scenario.TPOT || !(pace.Of(&r.Trials[0]) > 0) {
			t.Errorf("%q: settings are compared by %s", knobs, pace.SLO)
		}
	}
}

func TestAdviceToDropDraftsSaysWhatABetterDrafterWouldDo(t *testing.T) {
	o := Options{Sweep: true, Ranges: ranges(t, "num_speculative_tokens=0,7")}
	r := mustRun(t, searchtest.Traffic(t, 10, 20), "num_speculative_tokens: 7, slo: [ttft.p95=5s, itl.p50=20ms]", o)
	notes := strings.Join(r.Notes, " ")
	if r.Best.Setup.Used.NumSpeculativeTokens != 0 || !strings.Contains(notes, "a better drafter") {
		t.Errorf("%v leads: %s", r.Trials[0].Values, notes)
	}
}

func TestDraftsAreSearchedOnlyWhereTheyMayMove(t *testing.T) {
	tr := searchtest.Traffic(t, 5, 5)
	for knobs, hold := range map[string][]string{
		"":                          nil,
		"num_speculative_tokens: 2": {draftsKnob},
		"num_speculative_tokens: 2, acceptance_length: 2": {acceptanceKnob},
	} {
		if r := mustRun(t, tr, knobs, Options{Trials: 4, Hold: hold}); slices.ContainsFunc(r.Ranges, Range.isDrafts) {
			t.Errorf("%q, holding %v: drafts were searched", knobs, hold)
		}
	}
}

func TestAPoolThatIsHeldDoesNotFollowTheDrafter(t *testing.T) {
	const knobs = "num_speculative_tokens: 3, num_gpu_blocks_override: 12765, slo: [tpot.p50=20ms]"
	for hold, withNGram := range map[string]int{seqsKnob: 13545, poolKnob: 12765} {
		o := Options{Sweep: true, Ranges: ranges(t, "speculative_method=eagle,ngram"), Hold: []string{hold}}
		r := mustRun(t, searchtest.Traffic(t, 10, 20), knobs, o)
		for _, weighed := range r.Trials {
			want := map[string]int{"eagle": 12765, "ngram": withNGram}[weighed.Values[0]]
			if got := weighed.Scenario.NumGPUBlocksOverride; got != want {
				t.Errorf("holding %s, %s has %d blocks", hold, weighed.Values, got)
			}
		}
		if len(r.Trials) != 2 || !slices.Contains(r.Notes, sameAcceptanceNote) {
			t.Errorf("%d trials, with %q", len(r.Trials), r.Notes)
		}
	}
}
