package searches

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func pointsNamed(c *chart.Chart, name string) (points chart.Points, layer int) {
	for i, l := range c.Layers {
		if p, ok := l.(chart.Points); ok && p.Name == name {
			return p, i
		}
	}
	return points, -1
}

func TestEveryMarkOfCostIsWhatItsFleetReplaysTo(t *testing.T) {
	for spares := range 2 {
		t.Run(figure.Plural(spares, "spare"), func(t *testing.T) { replayMarks(t, spares) })
	}
}

// replayMarks plans with so many spare replicas, which are paid for and serve nothing.
func replayMarks(t *testing.T, spares int) {
	tr := &trace.Trace{Name: "chats"}
	for i := range int32(120) {
		at := time.Duration(i) * 25 * time.Millisecond
		tr.Requests = append(tr.Requests, trace.NewRequest(at, 200+i*397%3000, 5+i%20))
	}
	slo := scenario.SLO{Metric: scenario.TTFT, Percentile: 95, Limit: 400 * time.Millisecond}
	o := capacity.Options{
		GPUs: []string{"h100", "l40s"}, TensorParallel: []int{1, 2}, KVTypes: []string{"auto"}, Growth: []float64{2},
		Hold: []string{"max_num_batched_tokens", "router"}, Prices: []capacity.Price{{PerHour: 2}},
	}
	o.Spare = spares > 0
	s := scenario.Scenario{SLOs: []scenario.SLO{slo}}
	found, err := RunPlan(t.Context(), tr, s, o, func(Search, trial.Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	wait, _ := Costs(found)
	for _, name := range []string{"meets", "misses", "the plan"} {
		points, layer := pointsNamed(wait.Chart, name)
		if len(points.Points) == 0 {
			t.Errorf("nothing is marked %q", name)
		}
		for i, at := range points.Points {
			run, err := replay.Run(t.Context(), tr, *wait.At(chart.Hit{Layer: layer, Index: i}), replay.Options{})
			if err != nil {
				t.Fatal(err)
			}
			v, paid := run.Summary.SLOs[0], run.Setup.GPUs()+spares*run.Setup.Deployment.GPUs()
			if prefill := run.Setup.Prefill; prefill != nil {
				paid += spares * prefill.Deployment.GPUs()
			}
			if at.X != float64(2*paid) || at.Y != *v.Value || v.Met == (name == "misses") {
				t.Errorf("%s is marked at %v, and replays to %s on %d GPUs",
					points.About(i).Title, at, v.Observed(), run.Setup.GPUs())
			}
		}
	}
}

func TestWithoutAPriceGPUsStandForTheCost(t *testing.T) {
	f := &capacity.Fleet{GPUs: 6, Score: weighed(900, 95, 0).Score}
	layouts := []capacity.Layout{{Fleet: f}, {Shape: capacity.Shape{GPU: "l4"}}}
	old := Search{Plan: &capacity.Report{Fleet: f, Layouts: layouts}}
	wait, _ := Costs(old)
	if met, _ := pointsNamed(wait.Chart, "meets"); !slices.Equal(met.Points, []chart.XY{{X: 6, Y: 900}}) {
		t.Errorf("the marks are at %v", met.Points)
	}
	note := CostNote(old)
	if !strings.Contains(note, "No price is known") || !strings.Contains(note, "the 1 without a mark") {
		t.Error(note)
	}
}

func TestAMarkSaysWhereItsFigureIsNotOfOnePassOfItsFleet(t *testing.T) {
	for words, change := range map[string]func(*capacity.Fleet){
		"spare":             func(f *capacity.Fleet) { f.Spare = true },
		"busiest hours":     func(f *capacity.Fleet) { f.Score.Excerpt = true },
		"the traffic lasts": func(f *capacity.Fleet) { f.Score.Prolonged = true },
	} {
		s := Search{Plan: new(capacity.Report), Misses: []capacity.Fleet{{GPUs: 2, Score: weighed(1900, 95, 0).Score}}}
		plain := CostNote(s)
		change(&s.Misses[0])
		wait, _ := Costs(s)
		missed, _ := pointsNamed(wait.Chart, "misses")
		if title := missed.About(0).Title; !strings.Contains(title, words) {
			t.Errorf("the hover text does not say %q: %s", words, title)
		}
		if note := CostNote(s); !strings.Contains(note, words) || strings.Contains(plain, words) {
			t.Errorf("with %q the note is %q, and without it %q", words, note, plain)
		}
	}
}

func TestASearchNamesItsGPUsAsTheToolbarDoes(t *testing.T) {
	for want, s := range map[string]scenario.Scenario{
		"llama-3.1-8b on 2–6 × h100": {ReplicaSchedule: "3,2,6"},
		"llama-3.1-70b on 1 × h100":  {Model: scenario.Source{Name: "llama-3.1-70b"}},
	} {
		if got := Served(s, Tune); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestACurveByWindowPlotsTheFigureThatWasJudged(t *testing.T) {
	slo := scenario.SLO{Metric: scenario.TTFT, Percentile: 99, Limit: time.Second}
	curve := new(capacity.Curve)
	for i, worst := range []float64{800, 3000} {
		score := weighed(200, 20, 0).Score // the whole run is well within the limit
		score.Windows, score.SLOs = new(trial.Windows), []result.Verdict{{SLO: slo, Met: worst < 1000, Value: &worst}}
		curve.Points = append(curve.Points, capacity.Point{Load: float64(i + 1), Score: score})
	}
	curve.Highest = &curve.Points[0]
	line, _ := Latency(curve, scenario.TTFT, 1).Chart.Layers[1].(chart.Line)
	if line.Name != "p99, worst window" || !slices.Equal(line.Points, []chart.XY{{X: 1, Y: 800}, {X: 2, Y: 3000}}) {
		t.Errorf("%s is %v", line.Name, line.Points)
	}
}

func TestTheHeatMapIsGreenOnlyWhereTheSLOsAreMet(t *testing.T) {
	r := &tune.Report{Ranges: []tune.Range{{Knob: "max_num_seqs", Values: []string{"1", "2", "3", "4"}}}}
	for i, ttft := range []float64{950, 1200, 3500, 500} {
		r.Trials = append(r.Trials, weighed(ttft, 10, 1))
		r.Trials[i].At, r.Trials[i].Values = []int{i}, r.Ranges[0].Values[i:i+1]
	}
	r.Trials[3].Met, r.Trials[3].Behind = false, true
	for _, theme := range []*chart.Theme{chart.Light(), chart.Dark()} {
		picture := Heat(r).Chart.Render(chart.Style{Density: 1, Theme: theme})
		_, top, _, _, _ := picture.Area()
		for column, tried := range r.Trials {
			x := picture.PixelOf(float64(column))
			if c := picture.Image.RGBAAt(int(x), int(top)+10); (c.G > c.R) != tried.Met {
				t.Errorf("%s is painted %v", Room(&tried.Score), c)
			}
			hit, _ := picture.Probe(x, top+10)
			if hit.Rows[0] != (chart.Row{Name: "Max seqs", Value: tried.Values[0]}) {
				t.Errorf("its hover text is %v", hit.Reading)
			}
		}
	}
}

func TestNotesInTheWindowNameNoFlags(t *testing.T) {
	const note = "Under --load 2, give replica_startup for class my_class; --slo-window 0 pools them."
	if got := WithLabels(note); strings.Contains(got, "--") || strings.Count(got, "_") != 1 {
		t.Error(got)
	}
}
