package searches

import (
	"slices"
	"strings"
	"testing"

	"tailroom/engine/steptime"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
)

func TestRoomThatTheErrorCouldUseUpSaysSo(t *testing.T) {
	for ttft, isThin := range map[float64]bool{999: true, 880: true, 860: false} {
		r := &tune.Report{Trials: []tune.Trial{weighed(ttft, 10, 1)}}
		r.Best = &trial.Pick{Score: r.Trials[0].Score}
		r.ExpectedError = &steptime.ExpectedError{Checked: true, TPOTPercent: 10, TTFTPercent: 13}
		if got := TuneHeadline(r); strings.Contains(got, "within the expected error of ±10–13%") != isThin {
			t.Error(got)
		}
	}
}

func TestASettingsVerdictLeadsItsRow(t *testing.T) {
	r := &tune.Report{Trials: []tune.Trial{weighed(500, 10, 1), weighed(2000, 10, 1)}}
	got := ResultsFirst(r, []int{0, 1})
	met, missed := got.Rows[0], got.Rows[1]
	if got.Columns[0].Title != "SLOs" || !slices.Equal(met.Cells[:2], []string{"50% room", "500 ms"}) ||
		met.Change(0).Missed || !missed.Change(0).Missed || missed.Missed {
		t.Errorf("%s%+v", got, got.Rows)
	}
}

func TestALayoutThatMissesHasARowApartFromThoseWithoutAMark(t *testing.T) {
	shape := func(tensor int) capacity.Shape { return capacity.Shape{GPU: "h100", TensorParallel: tensor} }
	s := Search{
		Plan: &capacity.Report{Layouts: []capacity.Layout{
			{Shape: shape(8), Verdict: "no cheaper"}, {Shape: shape(2), Verdict: "no cheaper"},
			{Shape: shape(4), Verdict: "no cheaper"},
		}},
		Misses: []capacity.Fleet{{Shape: shape(2), GPUs: 2, Score: weighed(2000, 10, 0).Score}},
	}
	got := Weighed(s)
	if len(got.Rows) != 2 || !got.Rows[0].Change(1).Missed || !strings.HasSuffix(got.Rows[1].Cell(0), ": 2 layouts") {
		t.Error(got)
	}
}
