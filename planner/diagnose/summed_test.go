package diagnose

import (
	"testing"

	"tailroom/replay/result"
)

func TestTheSummaryGivesWhatRankingTheRequestsDoes(t *testing.T) {
	for _, knobs := range []string{"", "prefill_floor: 128", "max_num_batched_tokens: 8192"} {
		run := sampled(t, "starved-prompts", knobs).Run
		run.Setup.Used.SLOs = nil
		unsummed := *run
		unsummed.Summary.Requests, unsummed.Summary.Classes = result.Outcomes{}, nil
		quick, slow := viewOf(run, nil, 0, len(run.Requests)), viewOf(&unsummed, nil, 0, len(run.Requests))

		spared := 0
		for _, g := range quick.watched() {
			if got, want := quick.read(g), slow.read(g); got != want {
				t.Errorf("%q: %v reads %v from the summary and %v from the requests", knobs, g, got, want)
			}
			if quick.isPlainlyUsual(g) {
				spared++
				if s, is := slow.symptom(bound{g, slow.usual(g), ByDefault}); is {
					t.Errorf("%q: %v was passed over", knobs, s)
				}
			}
		}
		if spared == 0 {
			t.Errorf("%q: the summary spared no gauge", knobs)
		}
	}
}
