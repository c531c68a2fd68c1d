package chart

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// column is one step, or the steps of one bin, of the replicas in view.
type column struct {
	from, to time.Duration
	result.Bin
	step                int     // the index of a single step, or -1
	lowest, highest     float64 // KV headroom, as a share of the pool
	fewest, mostDecodes int32   // streams decoding, summed over the replicas
}

func (c *column) block(low, high float64) Block {
	return Block{c.from.Seconds(), c.to.Seconds(), low, high}
}

// mean is a sum over the column's steps, for each of them.
func (c *column) mean(sum int64) float64 { return float64(sum) / float64(c.Steps) }

func (c *column) merge(b *result.Bin, blocks int) {
	lowest, highest := float64(b.MinFree)/float64(max(blocks, 1)), float64(b.MaxFree)/float64(max(blocks, 1))
	if c.Steps > 0 {
		lowest, highest = min(lowest, c.lowest), max(highest, c.highest)
	}
	c.lowest, c.highest = lowest, highest
	c.fewest, c.mostDecodes = c.fewest+b.MinDecodes, c.mostDecodes+b.MaxDecodes
	c.Merge(b)
}

func (c *column) title() string {
	switch {
	case c.step >= 0:
		return fmt.Sprintf("Step %s at %s", figure.Compact(float64(c.step)), figure.Instant(c.from))
	case c.Steps == 1:
		return "1 step at " + figure.Instant(c.from)
	}
	return fmt.Sprintf("%s steps from %s", figure.Compact(float64(c.Steps)), figure.Instant(c.from))
}

// steps returns the columns of a view in order of time. Idle time has none.
func (r *Run) steps(v View) []column {
	return r.columns.get(v, func() []column { return columnsOf(r.replicas(v), v) })
}

// mostDecoded bounds the steps that are decoded for one view of a fleet.
const mostDecoded = 1_500_000

func columnsOf(replicas []result.Replica, v View) []column {
	counts, total := make([]int, len(replicas)), 0
	for i := range replicas {
		counts[i] = replicas[i].Steps.Index(v.To) - replicas[i].Steps.Index(v.From)
		total += counts[i]
	}
	if len(replicas) == 1 && total <= v.Bins {
		return singleSteps(&replicas[0], v)
	}
	lanes := lanesOf(replicas)
	if total > mostDecoded {
		// Bins wider than the log's pages are answered from the pages' summaries.
		v.Bins = min(v.Bins, max(total/len(lanes)/1024, 100))
	}
	all := make([]column, v.Bins)
	for _, lane := range lanes {
		bins := make([]result.Bin, v.Bins)
		for _, i := range lane {
			if replicas[i].Up < v.To && replicas[i].Steps.Index(v.From) < replicas[i].Steps.Len() {
				for b, bin := range binsOf(replicas[i].Steps, v, counts[i]) {
					bins[b].Merge(&bin)
				}
			}
		}
		for b := range bins {
			if bins[b].Steps > 0 {
				all[b].merge(&bins[b], replicas[lane[0]].Blocks)
			}
		}
	}
	busy := all[:0]
	for b, c := range all {
		if c.Steps > 0 {
			c.from, c.to, c.step = v.edge(b), v.edge(b+1), -1
			busy = append(busy, c)
		}
	}
	return busy
}

// lanesOf groups the indexes of replicas that came one after another, so that their streams are not added together.
func lanesOf(replicas []result.Replica) (lanes [][]int) {
	for i := range replicas {
		free := slices.IndexFunc(lanes, func(lane []int) bool {
			last := &replicas[lane[len(lane)-1]]
			return last.Gone() <= replicas[i].Up && last.Blocks == replicas[i].Blocks
		})
		if free < 0 {
			free, lanes = len(lanes), append(lanes, nil)
		}
		lanes[free] = append(lanes[free], i)
	}
	return lanes
}

func singleSteps(replica *result.Replica, v View) []column {
	columns := []column{}
	for i, s := range replica.Steps.Between(v.From, v.To) {
		var bin result.Bin
		bin.Add(s)
		c := column{from: s.Start, to: s.End(), step: i}
		c.merge(&bin, replica.Blocks)
		columns = append(columns, c)
	}
	return columns
}

// binsOf bins a log so that a bin is empty only where the replica was idle.
func binsOf(log *result.StepLog, v View, steps int) []result.Bin {
	if steps > 64*v.Bins {
		bins := log.Bins(v.From, v.To, v.Bins)
		for b := 1; b < len(bins); b++ {
			if bins[b].Steps == 0 && bins[b-1].Steps > 0 {
				coverWithStepInFlight(log, &bins[b], v.edge(b))
			}
		}
		return bins
	}
	bins := make([]result.Bin, v.Bins)
	for _, s := range log.Between(v.From, v.To) {
		first, last := v.binAt(s.Start), v.binAt(s.End()-1)
		bins[first].Add(s)
		for b := first + 1; b < last || (b == last && s.Duration > v.edge(1)-v.From); b++ {
			bins[b].Add(carried(s))
		}
	}
	return bins
}

func coverWithStepInFlight(log *result.StepLog, bin *result.Bin, at time.Duration) {
	for _, s := range log.Between(at, at+1) {
		bin.Add(carried(s))
	}
}

// carried is a step as the later bins that it covers see it.
func carried(s *engine.Step) *engine.Step {
	later := *s
	later.Preemptions = 0
	return &later
}

// describeColumns gives the hover text of a chart of columns.
func describeColumns(columns []column, rows func(*column) []Row) func(x, y float64) Reading {
	return func(x, _ float64) Reading {
		t := moment(x)
		i := sort.Search(len(columns), func(i int) bool { return columns[i].to > t })
		if i == len(columns) || columns[i].from > t {
			return Reading{Title: "Idle at " + figure.Instant(t)}
		}
		return Reading{Title: columns[i].title(), Rows: rows(&columns[i])}
	}
}
