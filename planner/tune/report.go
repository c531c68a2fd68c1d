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

	// unranked marks the report of a search that is still running. A finished one keeps the order it was stored in.
	unranked bool
}

// Trial is one setting and how it did.
type Trial struct {
	Values  []string `json:"values"`  // that it used, for each of the report's Ranges
	At      []int    `json:"at"`      // the same as indices into their values
	Changes int      `json:"changes"` // how many knobs it moves from the start
	trial.Score
	Scenario scenario.Scenario `json:"scenario"`

	Support     trial.Support `json:"support,omitempty"` // what deploys it; empty in searches that were stored without it
	GPUs        int           `json:"gpus,omitempty"`
	CostPerHour float64       `json:"cost_per_hour,omitempty"` // at the catalogue's example price, if it has one
}

// rank returns the indices of some trials in the order of search.Rank. start may be nil.
func rank(trials []Trial, start *Trial) []int {
	// Full ties go to the larger KV pool, and never to the replay that ended first.
	tied := indices(len(trials))
	slices.SortFunc(tied, func(i, j int) int {
		return cmp.Or(cmp.Compare(trials[j].KVTokens, trials[i].KVTokens), slices.Compare(trials[i].At, trials[j].At))
	})
	var before *trial.Score
	if start != nil {
		before = &start.Score
	}
	priced := !slices.ContainsFunc(trials, func(t Trial) bool { return t.CostPerHour == 0 })
	standings, met := make([]search.Standing, len(trials)), 0
	for n, i := range tied {
		t := &trials[i]
		s := search.StandingOf(&t.Score, before)
		s.Support, s.GPUs, s.Usage, s.Change = t.Support, t.GPUs, t.strain(), float64(t.Changes)
		if priced {
			s.Cost = t.CostPerHour
		}
		if t.Met {
			// Each knob must earn its own gain. Judged together, three could be turned for what one is not worth.
			hurdle := math.Pow(search.Noise, s.Change) * math.Pow(perDoubling, t.doublingsFrom(start))
			s.Usage, s.Change = 0, min(max(s.Usage, 1e-9), 1e9)*hurdle
			met++
		}
		standings[n] = s
	}
	order := search.Rank(standings)
	for place, n := range order {
		order[place] = tied[n]
	}
	// A percentile overlooks a few requests that time out, but no room is worth them.
	slices.SortStableFunc(order[:met], func(i, j int) int { return cmp.Compare(trials[i].Lost, trials[j].Lost) })
	return order
}

// perDoubling is the gain that each doubling or halving of a knob must earn, so that of two values which do alike
// the one nearer the start wins.
const perDoubling = 1.01

// doublingsFrom is how far the trial's amounts lie from those of start, which may be nil.
func (t *Trial) doublingsFrom(start *Trial) (sum float64) {
	if start == nil {
		return 0
	}
	from := settingOf(start)
	for axis, amount := range settingOf(t) {
		if amount > 0 && from[axis] > 0 {
			sum += math.Abs(math.Log2(amount / from[axis]))
		}
	}
	return sum
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// strain is the usage of the tightest SLO. Where none of them would notice a
// queue, a chat's TTFT stands in among the settings that meet them, or the winner
// would serve one request at a time.
func (t *Trial) strain() float64 {
	if t.Met && !t.boundsWaiting() {
		return max(float64(t.Usage), t.chatUsage())
	}
	return float64(t.Usage)
}

func (t *Trial) boundsWaiting() bool {
	return slices.ContainsFunc(t.SLOs, func(v result.Verdict) bool { return search.BoundsWaiting([]scenario.SLO{v.SLO}) })
}

func (t *Trial) chatUsage() float64 {
	return t.TTFT.P99.OrNever().Ms() / result.Latency(trial.ChatTTFT).Ms()
}

// order lists the trials' indices, the best first.
func (r *Report) order() []int {
	if r.unranked {
		return rank(r.Trials, r.Start)
	}
	return indices(len(r.Trials))
}

// Leader is the index of the best trial so far, or -1 with none.
func (r *Report) Leader() int {
	if len(r.Trials) == 0 {
		return -1
	}
	return r.order()[0]
}

// Measure is one axis of the frontier.
type Measure struct {
	SLO     scenario.SLO // its Limit is 0 where no SLO bounds the measure
	verdict int
}

// Measures returns the frontier's axes: the SLOs on the first token and on the
// later ones that are tightest at the start, or else everyone's p99.
// Drafts lengthen ITL while they speed a stream up, so settings that differ in them are compared by TPOT.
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
	if slices.ContainsFunc(r.Ranges, Range.isDrafts) {
		return choose(scenario.TTFT), choose(scenario.TPOT, scenario.ITL)
	}
	return choose(scenario.TTFT), choose(scenario.ITL, scenario.TPOT)
}

// Of is a trial's figure in milliseconds: +Inf for never, and NaN with nothing to measure.
func (m Measure) Of(t *Trial) float64 {
	switch {
	case m.verdict < 0 && m.SLO.Metric == scenario.TTFT:
		return t.TTFT.P99.OrNever().Ms()
	case m.verdict < 0 && m.SLO.Metric == scenario.TPOT:
		return t.TPOT.P99.Ms()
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
	for _, i := range r.order() {
		t := &r.Trials[i]
		if t.Shed == 0 && !slices.ContainsFunc(t.SLOs, overRejects) && ttft.Of(t)+itl.Of(t) < math.Inf(1) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := &r.Trials[i], &r.Trials[j]
		return cmp.Or(cmp.Compare(itl.Of(a), itl.Of(b)), cmp.Compare(ttft.Of(a), ttft.Of(b)))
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

// Heat maps the first two ranges, which in a standard search are the budget and the floor. Of the values
// between the grid's it shows only the leader's, and a cell holds only trials with exactly its values.
func (r *Report) Heat() Heat {
	order := r.order()
	axes := [2]Range{1: {Values: []string{""}}}
	for axis, full := range r.Ranges[:min(2, len(r.Ranges))] {
		axes[axis] = Range{Knob: full.Knob, Values: full.grid()}
		if len(order) > 0 {
			axes[axis] = withValue(full.Knob, full.grid(), full.Values[r.Trials[order[0]].At[axis]])
		}
	}
	h := Heat{Columns: axes[0], Rows: axes[1]}
	for range h.Rows.Values {
		h.Cells = append(h.Cells, slices.Repeat([]int{-1}, len(h.Columns.Values)))
	}
	// Among misses a cell shows the narrowest. The ranking would put a wide miss of an SLO that the start also misses
	// before a narrow one of an SLO that it meets.
	if len(order) > 0 {
		slices.SortStableFunc(order[1:], func(i, j int) int {
			a, b := &r.Trials[i], &r.Trials[j]
			return cmp.Or(cmp.Compare(a.Shed, b.Shed), cmp.Compare(max(a.Usage, 1), max(b.Usage, 1)))
		})
	}
	for _, i := range order {
		var at [2]int
		for axis, index := range r.Trials[i].At[:min(2, len(r.Ranges))] {
			at[axis] = slices.Index(axes[axis].Values, r.Ranges[axis].Values[index])
		}
		if column, row := at[0], at[1]; column >= 0 && row >= 0 && h.Cells[row][column] < 0 {
			h.Cells[row][column] = i
		}
	}
	return h
}
