package incident

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tailroom/internal/percentile"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// The quantities that are compared. E2E is used only where there is no TTFT, so that no time counts twice.
const (
	ttft = iota
	tpot
	e2e
	quantities
)

func metrics() [quantities]scenario.Metric {
	return [...]scenario.Metric{scenario.TTFT, scenario.TPOT, scenario.E2E}
}

// Misfit is how far a replay is from a log in TTFT, TPOT and E2E: the mean size of the logarithm
// of their ratio, over groups of like requests. It is NaN for a latency that was not compared.
type Misfit [quantities]float64

// negligible is a misfit that is as good as none.
const negligible = 0.01

// score is lower for a better fit. Each latency counts by the ratio of two misfits and not by
// their difference, or TTFT, which is far noisier, would drown what TPOT has to say.
func (m Misfit) score() float64 {
	var sum, n float64
	for _, off := range m {
		if !math.IsNaN(off) {
			sum, n = sum+math.Log(off+negligible), n+1
		}
	}
	return sum / n
}

// within reports whether no latency is further off than its limit.
func (m Misfit) within(limit Misfit) bool {
	for q, off := range m {
		if off > limit[q] {
			return false
		}
	}
	return true
}

// A real engine's single requests cannot be foretold: which step or replica one meets is chance.
// So requests are compared in cells of neighbours, by arrival, by prompt length and by output length.
const (
	cellSize      = 12
	mostTimeCells = 120
	lengthCells   = 8
	fewestTimed   = 48
)

type sample struct {
	id   int
	time float64 // its logarithm
}

// cell is some samples, by index, and its share of a quantity's misfit.
type cell struct {
	members []int
	weight  float64
}

// target is a log that replays are held against.
type target struct {
	*log
	samples [quantities][]sample
	cells   [quantities][]cell
}

func logOf(d time.Duration) float64 { return math.Log(float64(max(d, 100*time.Microsecond))) }

func newTarget(l *log) *target {
	t := &target{log: l}
	if l.lo >= l.hi {
		return t
	}
	// A log is cut from longer traffic. Its first requests met others that it does not hold, and so did its last
	// streams.
	last, margin := l.Requests[len(l.Requests)-1], (l.hi-l.lo)/10
	from := max(l.lo, min(l.index(l.Requests[0].Arrival+l.lifetime()), l.lo+margin))
	ends := func(r *trace.Request) time.Duration { return r.Arrival + max(0, r.E2E) }
	horizon := max(last.Arrival+last.TTFT, percentileOf(l.Requests[from:l.hi], 75, ends))
	for id := from; id < l.hi; id++ {
		r := &l.Requests[id]
		if r.TTFT != trace.None {
			t.samples[ttft] = append(t.samples[ttft], sample{id, logOf(r.TTFT)})
		}
		switch {
		case r.E2E == trace.None || ends(r) > horizon:
		case r.TTFT == trace.None:
			t.samples[e2e] = append(t.samples[e2e], sample{id, logOf(r.E2E)})
		case r.Output > 1 && r.E2E > r.TTFT:
			t.samples[tpot] = append(t.samples[tpot], sample{id, logOf((r.E2E - r.TTFT) / time.Duration(r.Output-1))})
		}
	}
	for q, samples := range t.samples {
		if len(samples) < fewestTimed {
			t.samples[q] = nil
			continue
		}
		t.divide(q, 0.5, mostTimeCells, func(*trace.Request) int32 { return 0 })
		t.divide(q, 0.25, lengthCells, inputOf)
		t.divide(q, 0.25, lengthCells, func(r *trace.Request) int32 { return r.Output })
	}
	return t
}

// divide ranks a quantity's samples by a key, and then by arrival, and cuts them into equal cells.
func (t *target) divide(q int, weight float64, most int, key func(*trace.Request) int32) {
	samples := t.samples[q]
	order := make([]int, len(samples))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(key(&t.Requests[samples[a].id]), key(&t.Requests[samples[b].id]))
	})
	n := min(most, len(order)/cellSize)
	for i := range n {
		t.cells[q] = append(t.cells[q], cell{order[i*len(order)/n : (i+1)*len(order)/n], weight / float64(n)})
	}
}

func (t *target) empty() bool {
	return !slices.ContainsFunc(t.samples[:], func(s []sample) bool { return len(s) > 0 })
}

// fit is a replay held against a target.
type fit struct {
	Misfit
	cells   [quantities][]float64 // the mean errors; above 0 where the replay is slower
	weights [quantities][]float64
	bias    [quantities]float64
}

// errors are the logarithms of a replay's latencies over the log's, sample by sample.
func (t *target) errors(run *result.Run) (errors [quantities][]float64) {
	const neverServed = 3 // about twenty times too slow: far off, yet finite
	for q, metric := range metrics() {
		for _, s := range t.samples[q] {
			off := float64(neverServed)
			if replayed := run.Requests[s.id].Latency(metric); replayed.Known() {
				off = logOf(time.Duration(replayed)) - s.time
			}
			errors[q] = append(errors[q], off)
		}
	}
	return errors
}

func (t *target) compare(run *result.Run) *fit {
	f, errors := &fit{}, t.errors(run)
	for q := range quantities {
		if len(t.cells[q]) == 0 {
			f.Misfit[q] = math.NaN()
		}
		for _, c := range t.cells[q] {
			var mean float64
			for _, i := range c.members {
				mean += errors[q][i] / float64(len(c.members))
			}
			f.cells[q], f.weights[q] = append(f.cells[q], mean), append(f.weights[q], c.weight)
			f.Misfit[q] += c.weight * math.Abs(mean)
			f.bias[q] += c.weight * mean
		}
	}
	return f
}

// tooSlow reports whether the replay is on the whole slower than the log.
func (f *fit) tooSlow() bool { return f.bias[ttft]+f.bias[tpot]+f.bias[e2e] > 0 }

// backlog is how long the log's first requests waited for earlier ones that it does not hold, or 0. A replay starts
// from an empty queue, so it serves them at once. A queue that had gone before the requests in question does not count.
func (l *log) backlog(run *result.Run) time.Duration {
	const noticed, times = time.Second, 4
	var waits []time.Duration
	for id, r := range l.Requests[:min(l.lo+cellSize, len(l.Requests))] {
		replayed := run.Requests[id].TTFT()
		if r.TTFT == trace.None || !replayed.Known() {
			continue
		}
		if len(waits) == 0 && r.TTFT < times*time.Duration(replayed) {
			return 0
		}
		waits = append(waits, r.TTFT-time.Duration(replayed))
	}
	if len(waits) == 0 || slices.Min(waits) < noticed {
		return 0
	}
	return slices.Min(waits)
}

// trouble is the range of requests in which a replay falls furthest short of the log.
func (t *target) trouble(run *result.Run) (lo, hi int) {
	short, errors := make([]float64, t.hi), t.errors(run)
	for q, samples := range t.samples {
		for i, s := range samples {
			short[s.id] -= errors[q][i]
		}
	}
	// A request belongs if it is worse than a third of what a bad stretch reaches.
	var means []float64
	for part := range slices.Chunk(short[t.lo:], max(cellSize, (t.hi-t.lo)/20)) {
		var sum float64
		for _, v := range part {
			sum += v
		}
		means = append(means, sum/float64(len(part)))
	}
	toll := max(0, percentile.Upper(means, 90)) / 3
	var sum, best float64
	start, lo, hi := t.lo, t.lo, t.hi
	for id := t.lo; id < t.hi; id++ {
		if sum <= 0 {
			sum, start = 0, id
		}
		sum += short[id] - toll
		if sum > best {
			best, lo, hi = sum, start, id+1
		}
	}
	return lo, hi
}
