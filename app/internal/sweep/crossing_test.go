package sweep

import (
	"testing"

	"tailroom/replay/result"
)

func TestTheLeastSweepFindsOneMetStopBetweenMissesOfDifferentSLOs(t *testing.T) {
	for only := range 31 {
		track := steps("load", 1, 1, 31)
		track.Answers = make([]Answer, len(track.Values))
		for stops := track.coarse(0); len(stops) > 0; stops = track.boundaries() {
			for _, i := range stops {
				track.Answers[i] = Answer{Verdict: Missed, SLOs: []result.Verdict{{Met: i >= only}, {Met: i <= only}}}
				if i == only {
					track.Answers[i].Verdict = Met
				}
			}
		}
		if track.Answers[only].Verdict != Met || track.Unsettled() != 0 {
			t.Errorf("stop %d alone meets both, and the track is %s", only, verdicts(track))
		}
	}
}

func TestATrackOfLikeMissesCountsWhatItLeftUntried(t *testing.T) {
	request := Request{
		Scenario: knobs(t, "slo: [ttft.p99=1ms, itl.p99=1s]"), Tracks: []Track{steps("load", 1, 0.1, 13)}, Allowance: 1,
	}
	track := run(t, New(traffic(t)), request)[0]
	if got := verdicts(track); got != "x.....x.....x" || track.Unsettled() != 10 {
		t.Errorf("%s has %d unsettled stops", got, track.Unsettled())
	}
}
