package searches

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// weighed is a trial under limits of 1000 ms for TTFT and 100 ms for ITL.
func weighed(ttft, itl float64, changes int) tune.Trial {
	t := tune.Trial{Changes: changes}
	t.TTFT.P99, t.ITL.P99 = result.Latency(ttft*1e6), result.Latency(itl*1e6)
	t.Usage = trial.Usage(max(ttft/1000, itl/100))
	t.Met = t.Usage <= 1
	return t
}

func TestTheFrontiersRowsAreNearTheSLOsAndDiffer(t *testing.T) {
	r := &tune.Report{Trials: []tune.Trial{
		weighed(900, 95, 1),
		weighed(899, 95, 3),    // the leader again, with idle knobs
		weighed(1199, 70, 3),   // on the frontier by a hair
		weighed(1200, 70, 1),   // and so this stands for it
		weighed(700, 150, 1),   // further from the SLOs
		weighed(1500, 140, 1),  // beaten on both
		weighed(400_000, 9, 1), // on the frontier, and of no use
		weighed(600, 700, 0),
	}}
	if got := NearFrontier(r, 10); !slices.Equal(got, []int{3, 0, 4}) {
		t.Errorf("rows %v", got)
	}
	if got := NearFrontier(r, 2); !slices.Equal(got, []int{3, 0}) {
		t.Errorf("two rows are %v", got)
	}
}

func TestAWinnerSaysWhatDeploysIt(t *testing.T) {
	// None of these trials records its support, like those of the first stored searches.
	for knobs, words := range map[string]string{
		"{max_num_seqs: 64}":                  "Stock flags",
		"{prefill_floor: 64}":                 "plug-in",
		"{prefill_floor: 64, engine: sglang}": "cannot be deployed",
	} {
		r := &tune.Report{Trials: []tune.Trial{weighed(900, 95, 1)}}
		r.Best = &trial.Pick{Score: r.Trials[0].Score}
		if err := r.Trials[0].Scenario.Apply("test", "", []byte(knobs)); err != nil {
			t.Fatal(err)
		}
		if got := TuneHeadline(r); !strings.Contains(got, words) {
			t.Errorf("%s: %s", knobs, got)
		}
	}
}

func TestHoldingUpToALoadOwnsUpToLighterMisses(t *testing.T) {
	met := trial.Score{Met: true}
	c := &capacity.Curve{Points: []capacity.Point{{Load: 0.5, Score: met}, {Load: 0.8}, {Load: 1, Score: met}, {Load: 2}}}
	c.Highest = &c.Points[2]
	if got := Holds(c); !strings.HasSuffix(got, "though it misses the SLOs at 0.8×") {
		t.Error(got)
	}
}

func TestTheClosestSettingSaysIfStockFlagsCannotDeployIt(t *testing.T) {
	r := &tune.Report{Trials: []tune.Trial{weighed(2000, 95, 1)}}
	if r.Trials[0].Support = trial.Unsupported; !strings.Contains(TuneHeadline(r), "cannot be deployed") {
		t.Error(TuneHeadline(r))
	}
}

func TestACheckThatMeetsItsTTFTDoesNotShowNever(t *testing.T) {
	// Everyone's p99 counts the rejected, which the SLO's does not where another SLO allows them.
	slo := scenario.SLO{Metric: scenario.TTFT, Percentile: 99, Limit: 2 * time.Second}
	score := trial.Score{Met: true, SLOs: []result.Verdict{{SLO: slo, Met: true, Value: new(1500.0)}}}
	score.TTFT.P99 = result.Never
	if cells := Checks([]trial.Check{{Score: score}}, Room).Rows[0].Cells; cells[1] != "1.50 s" {
		t.Error(cells)
	}
}

func TestALayoutNamesTheChunksThatItTurnsOn(t *testing.T) {
	f := &capacity.Fleet{Shape: capacity.Shape{TensorParallel: 1, KVType: "auto"}, Replicas: 2}
	if f.Scenario.EnableMixedChunk = engine.On; Layout(f) != "2 replicas of 1 GPU, mixed chunks" {
		t.Error(Layout(f))
	}
}

func TestTablesShowTPOTWhereOnlyThatHasAnSLO(t *testing.T) {
	score := trial.Score{SLOs: []result.Verdict{{SLO: scenario.SLO{Metric: scenario.TPOT, Percentile: 99}}}}
	score.SLOs[0].Value = new(1000.0)
	score.ITL.P99, score.TPOT.P99 = result.Latency(3*time.Second), result.Latency(time.Second)
	checks := Checks([]trial.Check{{Score: score}}, Room)
	curve := Points(&capacity.Curve{Points: []capacity.Point{{Score: score}}}, Room)
	if got := fmt.Sprint(checks, curve); strings.Count(got, "TPOT p99") != 2 || strings.Count(got, "1.00 s") != 2 {
		t.Error(got)
	}
}
