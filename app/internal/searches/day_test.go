package searches

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func TestAMissingExportGivesItsOwnReason(t *testing.T) {
	for want, r := range map[string]*capacity.Report{
		"Too short.":    {NoDay: "Too short."},
		"was stopped":   {Outcome: trial.Outcome{Stopped: true}},
		"One replica.":  {Day: &capacity.Day{NoSchedule: "One replica.", NoAutoscaler: "One replica."}},
		"no such fleet": {},
	} {
		for _, export := range DayExports(r) {
			if export.Encode != nil || !strings.Contains(export.Missing, want) {
				t.Errorf("--%s: %q lacks %q", export.Flag, export.Missing, want)
			}
		}
	}
}

func TestACapacityOfAHandfulOfSessionsIsFlagged(t *testing.T) {
	for count, want := range map[int64]bool{2: true, 200: false} {
		p := &capacity.Point{Load: 0.5, Users: 0.5, Score: trial.Score{Sessions: &result.SessionFigures{Count: count}}}
		if words := Holds(&capacity.Curve{Highest: p}); strings.Contains(words, "too few") != want {
			t.Errorf("it %s", words)
		}
	}
}

func TestAnExportThatMissedItsCheckCarriesAWarning(t *testing.T) {
	slo, err := scenario.ParseSLO("ttft.p95=3s")
	if err != nil {
		t.Fatal(err)
	}
	verdict := result.Verdict{SLO: slo, Value: new(3500.0), Window: new(result.Latency(time.Hour))}
	missed := &trial.Score{SLOs: []result.Verdict{verdict}}
	for _, unseen := range []*trial.Score{missed, {Met: true}} {
		way := &capacity.Scaling{Score: trial.Score{Met: true}, Unseen: unseen, ScaledObject: "kind: ScaledObject\n"}
		way.Scenario.ReplicaSchedule = strings.Repeat("1,", 23) + "2"
		day := &capacity.Day{Fixed: new(capacity.Scaling), Schedule: way, Autoscaler: way}
		for _, export := range DayExports(&capacity.Report{Day: day}) {
			data, err := export.Encode("x.yaml")
			warns := strings.HasPrefix(string(data), "# Warning: ") && strings.Contains(export.Warning, "from 1:00:00")
			if err != nil || warns == unseen.Met {
				t.Errorf("--%s: %v, %q:\n%s", export.Flag, err, export.Warning, data)
			}
			if data, _ = export.Encode("x.json"); export.Flag != "keda-out" && !json.Valid(data) {
				t.Errorf("--%s as JSON:\n%s", export.Flag, data)
			}
		}
	}
}

func TestACurveShowsThePercentileThatIsBoundedAndNoRowsOfNever(t *testing.T) {
	slo, err := scenario.ParseSLO("ttft.p95=5s")
	if err != nil {
		t.Fatal(err)
	}
	p := capacity.Point{Load: 4.36, Users: 4.36}
	p.Met, p.SLOs = true, []result.Verdict{{SLO: slo, Met: true, Value: new(2700.0)}}
	c := &capacity.Curve{Highest: &p, Points: []capacity.Point{p}, OnOtherSeeds: 4.09}
	if rows := Points(c, Room).Rows; !slices.Contains(rows[0].Cells, "2.70 s") {
		t.Errorf("the row is %q", rows[0].Cells)
	}
	words := Holds(c) + HoldsBasis(c)
	if !strings.Contains(words, "4.3× the users") || !strings.Contains(words, "; 4× holds") {
		t.Errorf("it %s", words)
	}
	if c.Points[0].Usage = trial.Usage(math.Inf(1)); len(Points(c, Room).Rows) > 0 {
		t.Errorf("the rows are %v", Points(c, Room).Rows)
	}
}
