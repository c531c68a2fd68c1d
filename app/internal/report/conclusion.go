package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// move is how one figure went from the baseline to another run.
type move struct {
	what    string
	was, is Cell
	size    float64 // the logarithm of the ratio, positive when the run is better
}

// neverSize weighs a move from or to never: as a thousandfold change.
const neverSize = 6.9

// moves lists the noticeable moves of a percentile of some latencies, class by class.
func (c *Comparison) moves(run int, name string, metrics ...scenario.Metric) []move {
	classes := c.classes
	// A class that only one of the two runs has cannot move, so its requests count only among everyone.
	inOne := func(class string) bool { return c.Runs[0].has(class) != c.Runs[run].has(class) }
	if len(classes) == 0 || slices.ContainsFunc(classes, inOne) {
		classes = append([]string{everyone}, classes...)
	}
	return c.movesOf(classes, run, name, metrics...)
}

func (c *Comparison) movesOf(classes []string, run int, name string, metrics ...scenario.Metric) (moves []move) {
	for _, class := range classes {
		for _, metric := range metrics {
			row := c.percentileRow(class, metric, name)
			m := move{what: row.Name, was: row.Cells[0], is: row.Cells[run]}
			if class != everyone {
				m.what = fmt.Sprintf("the %s of %s requests", row.Name, text.Shorten(class, 32))
			}
			if m.is.Verdict != "" {
				m.size = max(-neverSize, min(neverSize, math.Log(m.was.number()/m.is.number())))
				moves = append(moves, m)
			}
		}
	}
	return moves
}

// watchedMoves lists the moves of the percentiles on which the baseline has an SLO, among the requests
// that it is for.
func (c *Comparison) watchedMoves(run int) (watched []move) {
	for _, slo := range c.Runs[0].Result.Setup.Used.SLOs {
		name := strings.Replace(fmt.Sprintf("p%g", slo.Percentile), "p100", "max", 1)
		if !slo.Metric.IsLatency() || !slices.Contains(percentileNames(), name) {
			continue
		}
		class := slo.Class
		if len(c.classes) == 0 {
			class = everyone
		}
		watched = append(watched, c.movesOf([]string{class}, run, name, slo.Metric)...)
	}
	return watched
}

// extremes finds a run's largest gain and largest cost, looking first at the tails
// that have SLOs, then at the two that users feel, and then further. Either may be nil.
func (c *Comparison) extremes(run int) (gain, cost *move) {
	for _, moves := range [][]move{
		c.watchedMoves(run),
		c.moves(run, "p99", scenario.TTFT, scenario.ITL),
		slices.Concat(c.moves(run, "p99", scenario.TPOT, scenario.E2E), c.moves(run, "p50", c.latencyMetrics()...)),
	} {
		slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(b.size, a.size) })
		if n := len(moves); n > 0 {
			if gain == nil && moves[0].size > 0 {
				gain = &moves[0]
			}
			if cost == nil && moves[n-1].size < 0 {
				cost = &moves[n-1]
			}
		}
	}
	return gain, cost
}

func (m *move) String() string {
	words := fmt.Sprintf("%s from %s to %s", m.what, m.was.Text, m.is.Text)
	if m.is.Ratio != nil {
		words += " (" + m.is.Change + ")"
	}
	return words
}

func (r *Run) has(class string) bool { return r.Result.Summary.Classes[class].Requests.Offered > 0 }

func (r *Run) meetsSLOs() bool { return r.SLOMet != nil && *r.SLOMet }

func (r *Run) unservedShare() float64 {
	return float64(r.Result.Summary.Unexcused) / float64(max(r.Offered, 1))
}

// best picks among the runs after the baseline: one that is like it, then that meets
// its SLOs, then that leaves the fewest unserved, then whose tails gain most on balance.
func (c *Comparison) best() int {
	unless := func(good bool) float64 {
		if good {
			return 0
		}
		return 1
	}
	rank := func(run int) []float64 {
		r, balance := &c.Runs[run], 0.0
		for _, m := range c.moves(run, "p99", scenario.TTFT, scenario.ITL) {
			balance += m.size
		}
		return []float64{unless(c.sameRequests(run) && r.Timing == c.Runs[0].Timing), unless(r.meetsSLOs()), r.unservedShare(), -balance}
	}
	best := 1
	for run := 2; run < len(c.Runs); run++ {
		if slices.Compare(rank(run), rank(best)) < 0 {
			best = run
		}
	}
	return best
}

func quoted(title string) string { return "“" + title + "”" }

func (c *Comparison) conclude() string {
	run := c.best()
	base, other := &c.Runs[0], &c.Runs[run]
	sentence := fmt.Sprintf("Against %s, %s ", quoted(base.Title), quoted(other.Title)+c.changedSettings(run))
	if len(c.Runs) > FewestRuns {
		sentence = fmt.Sprintf("Of the %d runs set against %s, %s does best: it ", len(c.Runs)-1, quoted(base.Title), quoted(other.Title)+c.changedSettings(run))
	}
	switch gain, cost := c.extremes(run); {
	case gain != nil && cost != nil:
		sentence += fmt.Sprintf("cuts %v but raises %v", gain, cost)
	case gain != nil:
		sentence += fmt.Sprintf("cuts %v, and raises no p50 or p99 by 2%% or more", gain)
	case cost != nil:
		sentence += fmt.Sprintf("raises %v, and cuts no p50 or p99 by 2%% or more", cost)
	default:
		sentence += "moves no p50 or p99 by 2% or more"
	}
	clauses := slices.DeleteFunc([]string{sentence, completionClause(base, other), sloClause(base, other), c.caveat(run)}, func(s string) bool { return s == "" })
	return strings.Join(clauses, "; ") + "."
}

// changedSettings names a run's changes from the baseline, where they are few enough for a sentence.
func (c *Comparison) changedSettings(run int) string {
	const most, longest = 2, 24
	var changed []string
	for _, row := range c.Settings.Rows {
		if value := row.Cells[run].Text; value != row.Cells[0].Text {
			changed = append(changed, row.Name+" "+value)
			if len(changed) > most || len(value) > longest {
				return ""
			}
		}
	}
	if len(changed) == 0 {
		return ""
	}
	return " (" + strings.Join(changed, ", ") + ")"
}

func completionClause(base, other *Run) string {
	if base.Completed == base.Offered && other.Completed == other.Offered {
		return ""
	}
	return fmt.Sprintf("it completes %s of %s, against %s of %s",
		figure.Count(other.Completed), figure.Plural(other.Offered, "request"), figure.Count(base.Completed), figure.Count(base.Offered))
}

func sloClause(base, other *Run) string {
	switch {
	case base.SLOMet == nil || other.SLOMet == nil:
		return ""
	case base.meetsSLOs() && other.meetsSLOs():
		return "both meet their SLOs"
	case other.meetsSLOs():
		return "it meets its SLOs and the baseline does not"
	case base.meetsSLOs():
		return "it misses its SLOs and the baseline meets them"
	}
	return "neither meets its SLOs"
}

// caveat keeps the sentence honest when it is read alone.
func (c *Comparison) caveat(run int) string {
	switch base, other := &c.Runs[0], &c.Runs[run]; {
	case !c.sameRequests(run):
		return "the two had different traffic"
	case base.Timing != other.Timing:
		return fmt.Sprintf("its times are %s and the baseline's %s", other.Timing, base.Timing)
	case base.Timing == result.PoorlyCalibrated:
		return "all times are estimates under a profile that is a poor fit"
	case base.Timing == result.Estimated || base.Timing == result.Calibrated:
		return "all times are estimates"
	}
	return ""
}

func (c *Comparison) warnings() []string {
	warnings := []string{}
	// unlike names the baseline, and the runs that differ from it.
	unlike := func(format string, get func(*Run) string) {
		base := &c.Runs[0]
		each := []string{quoted(base.Title) + " " + get(base)}
		for _, r := range c.Runs {
			if get(&r) != get(base) {
				each = append(each, quoted(r.Title)+" "+get(&r))
			}
		}
		if len(each) > 1 {
			warnings = append(warnings, fmt.Sprintf(format, strings.Join(each, ", ")))
		}
	}
	unlike("The runs replay different traces (%s), so a change may come from the traffic and not from the settings.",
		func(r *Run) string {
			if base := &c.Runs[0]; r.Result.Trace.SameTraffic(base.Result.Trace) {
				r = base // recorded latencies are no part of the traffic
			}
			return fmt.Sprintf("has digest %.8s", r.Trace.Digest)
		})
	unlike("Their times come from different sources (%s), so a change may be the error of an estimate.", func(r *Run) string { return "is " + string(r.Timing) })
	unlike("They were offered different loads (%s).", func(r *Run) string {
		if used := &r.Result.Setup.Used; used.Concurrency > 0 {
			return "with " + figure.Plural(used.Concurrency, "client")
		}
		if users := describe.Users(&r.Result.Setup.Used); users != "" {
			return fmt.Sprintf("with %s at %g×", users, r.Result.Setup.Used.Load)
		}
		return fmt.Sprintf("at %g×", r.Result.Setup.Used.Load)
	})
	unlike("Different versions of Tailroom made them (%s).", func(r *Run) string { return "by " + r.Version })
	if differ(c.Runs, func(r *Run) string { return fmt.Sprint(r.Result.Setup.Used.SLOs) }) {
		warnings = append(warnings, "They have different SLOs, so their goodput is counted against different targets.")
	}
	if slices.ContainsFunc(c.Shifts, func(s Shift) bool { return s.reclassed }) {
		warnings = append(warnings, "They sort requests into classes differently, so a class does not hold the same requests in each.")
	}
	for _, r := range c.Runs {
		if r.Timing == result.PoorlyCalibrated {
			const poor = "%s was estimated under a profile that is a poor fit, so do not rely on its times."
			warnings = append(warnings, fmt.Sprintf(poor, quoted(r.Title)))
		}
		if n := r.Result.Summary.Requests.Unfinished - describe.NeverSent(&r.Result.Summary); n > 0 {
			warnings = append(warnings, fmt.Sprintf("%s stopped with %s unfinished.", quoted(r.Title), figure.Plural(n, "request")))
		}
	}
	return append(warnings, c.thinWarnings()...)
}

// thinWarnings names, for each class, the lowest percentile that has too few samples above it.
func (c *Comparison) thinWarnings() []string {
	const mostNamed = 4
	var thin []string
	for _, t := range c.Latencies {
		for _, name := range percentileNames() {
			if slices.ContainsFunc(t.Rows, func(r Row) bool { return strings.HasSuffix(r.Name, name) && Table{Rows: []Row{r}}.HasThin() }) {
				thin = append(thin, fmt.Sprintf("%s requests from %s up", text.Shorten(cmp.Or(t.Class, "all"), 32), name))
				break
			}
		}
	}
	if len(thin) == 0 {
		return nil
	}
	if len(thin) > mostNamed {
		thin = append(thin[:mostNamed], "and more")
	}
	return []string{fmt.Sprintf("There are too few samples for some percentiles (%s): fewer than ten rank above them, so a few requests decide their change.", strings.Join(thin, ", "))}
}
