package slos

import (
	"fmt"
	"testing"

	"tailroom/replay/scenario"
)

func TestAnSLOIsSaidInWordsAndSurvivesItsDraft(t *testing.T) {
	for written, want := range map[string]string{
		"ttft.p99=1.25s":      "99% of requests get their first token within 1.25 s.",
		"long:itl.max=250ms":  "All the gaps between the tokens of long requests last at most 250 ms.",
		"a=b:e2e.p99.9=30.5s": "99.9% of a=b requests get their last token within 30.5 s.",
		"rejected=2.5%":       "At most 2.5% of requests are rejected.",
		"throughput=2000":     "Together, requests get at least 2000 output tokens a second.",
	} {
		slo, err := scenario.ParseSLO(written)
		if err != nil || Sentence(slo) != want {
			t.Errorf("%s says %q (%v)", written, Sentence(slo), err)
		}
		if back, err := DraftOf(slo).SLO(); err != nil || back != slo {
			t.Errorf("%s comes back as %v (%v)", written, back, err)
		}
	}
}

func TestALimitCannotBringAnotherSubject(t *testing.T) {
	if slo, err := (Draft{Metric: scenario.TTFT, Percentile: 99, Limit: "long:itl.p50=1s"}).SLO(); err == nil {
		t.Errorf("it gave %v", slo)
	}
}

func TestAListIsSeparatedByCommasOrSpaces(t *testing.T) {
	for _, typed := range []string{"ttft.p99=2s itl.p99=30ms", "ttft p99 < 2 s, p99 itl under 30ms,"} {
		if list, err := ParseList(typed, "a"); err != nil || fmt.Sprint(list) != "[a:ttft.p99=2s a:itl.p99=30ms]" {
			t.Errorf("%q is %v (%v)", typed, list, err)
		}
	}
}

func TestAListLosesNoSLOAndTakesNoneOfAnotherClass(t *testing.T) {
	for _, typed := range []string{"ttft p99 < 2s a: itl p99 < 30ms", "b:ttft.p99=2s"} {
		if list, err := ParseList(typed, "a"); err == nil {
			t.Errorf("%q is %v", typed, list)
		}
	}
}
