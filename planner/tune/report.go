package tune

import (
	"cmp"
	"math"
	"slices"

	"tailroom/planner/internal/search"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Report is what a search found. It survives a JSON round trip.
type Report struct {
	trial.Outcome

	// Checks replay the winner on traffic that the search did not see.
	Checks []trial.Check `json:"checks"`

	Ranges     []Range `json:"ranges"`
	Exhaustive bool    `json:"exhaustive"` // every combination was replayed
	// Start is the scenario as it was given. It is nil if that cannot run.
	Start *Trial `json:"start"`
	// Trials are the settings that were weighed: in a finished report, the best first.
	Trials []Trial `json:"trials"`
}

// Trial is one setting and how it did.
type Trial struct {
	Values  []string `json:"values"`  // that it used, for each of the report's Ranges
	At      []int    `json:"at"`      // the same as indices into their values
	Changes int      `json:"changes"` // how many knobs it moves from the start
	trial.Score
	Scenario scenario.Scenario `json:"scenario"`
}

// rank orders trials, the best first. Nothing that sheds requests comes before
// something that does not. Then come those that meet the SLOs, by the room they
// leave. Gains of under a hundredth are not worth another changed knob or less KV.
func rank(a, b *Trial) int {
	aWorst, aMean := a.strain()
	bWorst, bMean := b.strain()
	lost := 0
	if a.Met || math.IsInf(aWorst, 0) && math.IsInf(bWorst, 0) {
		lost = cmp.Compare(a.Lost, b.Lost)
	}
	return cmp.Or(
		cmp.Compare(a.Shed, b.Shed), before(a.Met, b.Met), lost,
		cmp.Compare(grade(aWorst, 1.01), grade(bWorst, 1.01)), cmp.Compare(grade(aMean, 1.03), grade(bMean, 1.03)),
		cmp.Compare(a.Changes, b.Changes), cmp.Compare(b.KVTokens, a.KVTokens), cmp.Compare(aWorst, bWorst), slices.Compare(a.At, b.At))
}

func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// grade cuts usages into bands that each span a ratio.
func grade(usage, ratio float64) float64 { return math.Ceil(math.Log(usage) / math.Log(ratio)) }

// strain is the highest and the mean usage of the SLOs. Where none of them would
// notice a queue, a chat's TTFT stands in among the settings that meet them, or
// the winner would serve one request at a time.
func (t *Trial) strain() (worst, mean float64) {
	const never = 1e6
	watched := false
	for i := range t.SLOs {
		v := &t.SLOs[i]
		worst, mean = max(worst, v.Usage()), mean+min(v.Usage(), never)/float64(len(t.SLOs))
		watched = watched || search.BoundsWaiting([]scenario.SLO{v.SLO})
	}
	if t.Met && !watched {
		worst = max(worst, millis(t.TTFT.P99)/result.Latency(trial.ChatTTFT).Ms())
	}
	return worst, mean
}

// millis reads a percentile of everyone offered, for which JSON has lost the difference between never and absent.
func millis(l result.Latency) float64 {
	if !l.Known() {
		return math.Inf(1)
	}
	return l.Ms()
}

// Leader is the index of the best trial so far, or -1 with none.
func (r *Report) Leader() int {
	leader := -1
	for i := range r.Trials {
		if leader < 0 || rank(&r.Trials[i], &r.Trials[leader]) < 0 {
			leader = i
		}
	}
	return leader
}

// Measure is one axis of the frontier.
type Measure struct {
	SLO     scenario.SLO // its Limit is 0 where no SLO bounds the measure
	verdict int
}

// Measures returns the frontier's axes: the SLOs on the first token and on the
// later ones that are tightest at the start, or else everyone's p99.
func (r *Report) Measures() (ttft, itl Measure) {
	choose := func(metrics ...scenario.Metric) Measure {
		m := Measure{SLO: scenario.SLO{Metric: metrics[0], Percentile: 99}, verdict: -1}
		for i, slo := range r.SLOs {
			if slices.Contains(metrics, slo.Metric) && (m.verdict < 0 || r.Start != nil && r.Start.SLOs[i].Usage() > r.Start.SLOs[m.verdict].Usage()) {
				m = Measure{SLO: slo, verdict: i}
			}
		}
		return m
	}
	return choose(scenario.TTFT), choose(scenario.ITL, scenario.TPOT)
}

// Of is a trial's figure in milliseconds: +Inf for never, and NaN with nothing to measure.
func (m Measure) Of(t *Trial) float64 {
	switch {
	case m.verdict < 0 && m.SLO.Metric == scenario.TTFT:
		return millis(t.TTFT.P99)
	case m.verdict < 0:
		return t.ITL.P99.Ms()
	case t.SLOs[m.verdict].Value != nil:
		return *t.SLOs[m.verdict].Value
	case t.SLOs[m.verdict].Met:
		return math.NaN()
	}
	return math.Inf(1)
}

// Frontier lists the trials that no other beats on both Measures, as indices in
// order of rising ITL. Those that shed requests or allow too many rejections are left out.
func (r *Report) Frontier() []int {
	ttft, itl := r.Measures()
	var order []int
	for i := range r.Trials {
		t := &r.Trials[i]
		overRejects := slices.ContainsFunc(t.SLOs, func(v result.Verdict) bool { return v.SLO.Metric == scenario.Rejected && !v.Met })
		if t.Shed == 0 && !overRejects && ttft.Of(t)+itl.Of(t) < math.Inf(1) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &r.Trials[i], &r.Trials[j]
		return cmp.Or(cmp.Compare(itl.Of(a), itl.Of(b)), cmp.Compare(ttft.Of(a), ttft.Of(b)), rank(a, b))
	})
	frontier, lowest := []int{}, math.Inf(1)
	for _, i := range order {
		if wait := ttft.Of(&r.Trials[i]); wait < lowest {
			frontier, lowest = append(frontier, i), wait
		}
	}
	return frontier
}

// Heat is the best trial for each pair of values of two knobs.
type Heat struct {
	Columns Range   `json:"columns"`
	Rows    Range   `json:"rows"`  // with one range there is one row, and no knob
	Cells   [][]int `json:"cells"` // by row, then column: an index into Trials, or -1
}

// Heat maps the first two ranges, which in a standard search are the budget and the floor.
func (r *Report) Heat() Heat {
	h := Heat{Columns: r.Ranges[0], Rows: Range{Values: []string{""}}}
	if len(r.Ranges) > 1 {
		h.Rows = r.Ranges[1]
	}
	for range h.Rows.Values {
		h.Cells = append(h.Cells, slices.Repeat([]int{-1}, len(h.Columns.Values)))
	}
	for i := range r.Trials {
		t, row := &r.Trials[i], 0
		if len(t.At) > 1 {
			row = t.At[1]
		}
		if cell := &h.Cells[row][t.At[0]]; *cell < 0 || rank(t, &r.Trials[*cell]) < 0 {
			*cell = i
		}
	}
	return h
}
