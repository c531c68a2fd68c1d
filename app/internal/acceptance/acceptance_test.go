package acceptance

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func replayed(t *testing.T, knobs string) (*trace.Trace, *result.Run) {
	t.Helper()
	tr := &trace.Trace{}
	for i := range 50 {
		tr.Requests = append(tr.Requests, trace.NewRequest(time.Duration(i)*time.Millisecond, 20, 300))
	}
	var s scenario.Scenario
	if err := s.Apply("test", "", []byte("{step_ms: 30, "+knobs+"}")); err != nil {
		t.Fatal(err)
	}
	run, err := replay.Run(t.Context(), tr, s, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return tr, run
}

// A step of 30 ms gives a TPOT of 12 ms at an acceptance length of 2.49, 10.2 ms at 2.94 and 8.8 ms at 3.39.
func TestTheVerdictMovesWithAcceptance(t *testing.T) {
	const knobs = "num_speculative_tokens: 3, slo: [tpot.p50=11ms, itl.p99=1s]"
	tr, run := replayed(t, knobs)
	found, err := Around(t.Context(), tr, run, nil)
	if err != nil {
		t.Fatal(err)
	}
	line := found.Line()
	if !strings.Contains(line, "2.49 / 2.94 / 3.39") || !strings.HasSuffix(line, "SLOs missed / met / met.") {
		t.Error(line)
	}
	_, low := replayed(t, knobs+", acceptance_length: 2.49")
	if want := pointOf(low); !reflect.DeepEqual(found[0], want) || !found[1].ThisRun {
		t.Errorf("got %+v, where a whole replay at 2.49 gives %+v", found, want)
	}
}

func TestTheEndsArePossibleAndLieAroundTheAssumption(t *testing.T) {
	for drafts := 1; drafts <= 64; drafts++ {
		eagle := ends(&engine.Config{NumSpeculativeTokens: drafts})
		usual := engine.UsualAcceptanceLength(drafts)
		if eagle[0] >= usual || eagle[1] <= usual || eagle[1] > float64(drafts+1) {
			t.Errorf("%d drafts: %v around %v", drafts, eagle, usual)
		}
		ngram := ends(&engine.Config{NumSpeculativeTokens: drafts, SpeculativeMethod: engine.NGram})
		if ngram[0] < 1 || ngram[0] > 1.2 {
			t.Errorf("%d n-gram drafts: the low end is %v", drafts, ngram[0])
		}
	}
}

func TestARunWithoutDraftsHasNoRange(t *testing.T) {
	tr, run := replayed(t, "seed: 1")
	if _, err := Around(t.Context(), tr, run, nil); err == nil || !strings.Contains(err.Error(), "no drafts") {
		t.Error(err)
	}
}
