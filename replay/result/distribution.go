package result

import (
	"math"
	"math/bits"
	"slices"

	"tailroom/internal/percentile"
	"tailroom/replay/scenario"
)

// Distribution ranks the latencies of everyone offered. Those who were never
// served rank above all who were.
type Distribution struct {
	values []Latency // ascending
	ranks  []int64   // the highest rank of each value; nil when each stands once
	served int64
	never  int64
}

// NewDistribution ranks latencies, leaving out the Absent. It takes over the slice.
func NewDistribution(latencies []Latency) *Distribution { return rank(latencies, nil) }

// rank is NewDistribution with memory to sort in, if there is enough of it.
func rank(latencies, scratch []Latency) *Distribution {
	d := &Distribution{values: latencies[:0]}
	for _, l := range latencies {
		switch {
		case l == Never:
			d.never++
		case l >= 0:
			d.values = append(d.values, l)
		}
	}
	sortLatencies(d.values, scratch)
	d.served = int64(len(d.values))
	return d
}

// merged ranks the members of several distributions of single values together, in memory that holds them all.
func merged(parts []*Distribution, memory []Latency) *Distribution {
	d := &Distribution{}
	for _, part := range parts {
		d.served += part.served
		d.never += part.never
	}
	d.values = memory[:d.served]
	const fewParts = 4 // merging takes a pass for each, and sorting about as many
	if len(parts) > fewParts {
		d.values = d.values[:0]
		for _, part := range parts {
			d.values = append(d.values, part.values...)
		}
		sortLatencies(d.values, nil)
		return d
	}
	filled := 0
	for _, part := range parts {
		// From the back, so that what is already there is moved before it is overwritten.
		i := filled - 1
		for j, v := range slices.Backward(part.values) {
			for ; i >= 0 && d.values[i] > v; i-- {
				d.values[i+j+1] = d.values[i]
			}
			d.values[i+j+1] = v
		}
		filled += len(part.values)
	}
	return d
}

// Distribution ranks one latency of a class, or of Everyone. ITL pools every gap.
func (r *Run) Distribution(metric scenario.Metric, class int) *Distribution {
	if metric == scenario.SessionTime {
		return sessionTimes(r.Sessions(), class)
	}
	if metric == scenario.ITL {
		var pooled Histogram
		for c := range r.Gaps {
			if class == Everyone || c == class {
				pooled.Merge(&r.Gaps[c])
			}
		}
		return pooled.Distribution()
	}
	var latencies []Latency
	if class == Everyone {
		latencies = make([]Latency, 0, len(r.Requests))
	}
	for i := range r.Requests {
		if q := &r.Requests[i]; class == Everyone || int(q.Class) == class {
			latencies = append(latencies, q.Latency(metric))
		}
	}
	return NewDistribution(latencies)
}

// Count is how many are ranked, served or not.
func (d *Distribution) Count() int64 { return d.served + d.never }

// Never is how many were not served.
func (d *Distribution) Never() int64 { return d.never }

// Served is the same distribution without those who were not served.
func (d *Distribution) Served() *Distribution { return d.excusing(d.never) }

// excusing takes up to n of the never served out of the ranks.
func (d *Distribution) excusing(n int64) *Distribution {
	fewer := *d
	fewer.never -= min(n, d.never)
	return &fewer
}

// Rank returns the latency at a rank from 1 to Count.
func (d *Distribution) Rank(rank int64) Latency {
	switch {
	case rank < 1 || rank > d.Count():
		return Absent
	case rank > d.served:
		return Never
	case d.ranks == nil:
		return d.values[rank-1]
	}
	i, _ := slices.BinarySearch(d.ranks, rank)
	return d.values[i]
}

// RankOf is the nearest rank of a percentile from 0 to 100.
func (d *Distribution) RankOf(p float64) int64 { return percentile.Rank(p, d.Count()) }

// At returns a percentile from 0 to 100. It is Absent when nobody is ranked.
func (d *Distribution) At(p float64) Latency { return d.Rank(d.RankOf(p)) }

// Thin reports whether fewer than ten samples rank above a percentile.
func (d *Distribution) Thin(p float64) bool { return d.Count()-d.RankOf(p) < 10 }

// Mean is the mean over those who were served.
func (d *Distribution) Mean() Latency {
	if d.served == 0 {
		return Absent
	}
	sum, below := 0.0, int64(0)
	for i, v := range d.values {
		rank := int64(i + 1)
		if d.ranks != nil {
			rank = d.ranks[i]
		}
		sum += float64(float64(v) * float64(rank-below))
		below = rank
	}
	return Latency(math.Round(sum / float64(d.served)))
}

// sortLatencies is a radix sort, several times faster than slices.Sort on a trace's worth.
func sortLatencies(values, scratch []Latency) {
	const digitBits, digits = 11, 1 << 11
	if len(values) < digits {
		slices.Sort(values)
		return
	}
	from, to := values, slices.Grow(scratch[:0], len(values))[:len(values)]
	var counts [(64 + digitBits - 1) / digitBits][digits]int32
	passes := (bits.Len64(uint64(slices.Max(values))) + digitBits - 1) / digitBits
	for _, v := range values {
		for pass := range passes {
			counts[pass][v&(digits-1)]++
			v >>= digitBits
		}
	}
	for pass := range passes {
		next, shift := &counts[pass], pass*digitBits
		start := int32(0)
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, v := range from {
			digit := v >> shift & (digits - 1)
			to[next[digit]] = v
			next[digit]++
		}
		from, to = to, from
	}
	copy(values, from)
}
