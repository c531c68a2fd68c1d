package chart

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// wait is the time from a request's arrival until it had its first token or gave up.
type wait struct {
	from, to time.Duration
	replica  uint16
	band     uint8
}

// band indexes the waits of the prompts in one range of lengths.
type band struct {
	name  string
	color Color
	waits []wait // in order of arrival
	ends  []time.Duration
	// leaders index the waits that outlast all earlier ones. Only they are ever the oldest.
	leaders []int32
}

// bandsOf splits the prompts at the length that counts as long, at an eighth
// of it and at four times it. Bands without prompts are left out.
func bandsOf(run *result.Run) []band {
	long := int32(cmp.Or(run.Setup.Used.LongPromptTokens, 4096))
	edges := [...]int32{max(long/8, 1), long, 4 * long}
	name := func(i int) string { return figure.Compact(float64(edges[i])) }
	bands := []band{
		{name: "under " + name(0), color: Series(0)}, {name: name(0) + " to " + name(1), color: Series(2)},
		{name: name(1) + " to " + name(2), color: Series(1)}, {name: name(2) + " and over", color: Series(4)},
	}
	bandOf := func(q *result.Request) (b int) {
		for b < len(edges) && q.Input >= edges[b] {
			b++
		}
		return b
	}
	// The requests are too wide to pass over twice, and growing lists of a million is slower than counting first.
	var counts [len(edges) + 1]int
	waits := make([]wait, 0, len(run.Requests))
	for i := range run.Requests {
		if q := &run.Requests[i]; q.WaitEnd() > q.Arrival {
			b := bandOf(q)
			waits, counts[b] = append(waits, wait{q.Arrival, q.WaitEnd(), q.Replica, uint8(b)}), counts[b]+1
		}
	}
	for b := range bands {
		bands[b].waits = make([]wait, 0, counts[b])
	}
	for _, w := range waits {
		bands[w.band].waits = append(bands[w.band].waits, w)
	}
	bands = slices.DeleteFunc(bands, func(b band) bool { return len(b.waits) == 0 })
	for i := range bands {
		bands[i].index()
	}
	return bands
}

func (b *band) index() {
	slices.SortFunc(b.waits, func(x, y wait) int { return cmp.Compare(x.from, y.from) })
	b.ends, b.leaders = make([]time.Duration, len(b.waits)), make([]int32, 0, len(b.waits))
	var latest time.Duration
	for i, w := range b.waits {
		if b.ends[i] = w.to; w.to > latest {
			b.leaders, latest = append(b.leaders, int32(i)), w.to
		}
	}
	slices.Sort(b.ends)
}

// bandsIn narrows the bands to the replica of a view.
func (r *Run) bandsIn(v View) []band {
	if v.Replica == 0 {
		return r.bands()
	}
	bands := slices.Clone(r.bands())
	for i := range bands {
		var own []wait
		for _, w := range bands[i].waits {
			if int(w.replica) == v.Replica-1 && w.to > v.From && w.from < v.To {
				own = append(own, w)
			}
		}
		bands[i].waits = own
		bands[i].index()
	}
	return bands
}

// oldest is the longest that anyone had been waiting during each bin, in ms.
func (b *band) oldest(v View) []float64 {
	ages := make([]float64, v.Bins)
	i := sort.Search(len(b.leaders), func(i int) bool { return b.waits[b.leaders[i]].to > v.From })
	for bin := range ages {
		end := v.edge(bin + 1)
		var age time.Duration
		for ; i < len(b.leaders) && b.waits[b.leaders[i]].from < end; i++ {
			w := b.waits[b.leaders[i]]
			age = max(age, min(w.to, end)-w.from)
			if w.to > end {
				break
			}
		}
		ages[bin] = millis(age)
	}
	return ages
}

// most is the largest number waiting at once during each bin.
func (b *band) most(v View) []float64 {
	counts := make([]float64, v.Bins)
	came := sort.Search(len(b.waits), func(i int) bool { return b.waits[i].from > v.From })
	left := sort.Search(len(b.ends), func(i int) bool { return b.ends[i] > v.From })
	leave := func(until time.Duration) {
		for left < len(b.ends) && b.ends[left] <= until {
			left++
		}
	}
	for bin := range counts {
		leave(v.edge(bin))
		peak := came - left
		for end := v.edge(bin + 1); came < len(b.waits) && b.waits[came].from < end; came++ {
			leave(b.waits[came].from)
			peak = max(peak, came+1-left)
		}
		counts[bin] = float64(max(peak, 0))
	}
	return counts
}

// Waiting shows the oldest wait for a first token in each band of prompt
// lengths, in front of the number waiting.
func (r *Run) Waiting(v View) *Chart {
	v = r.complete(v)
	v.Bins = (v.Bins + 1) / 2 // a line through every spike would fill the chart
	c := &Chart{Title: "Oldest wait", X: v.Axis(), Y: Axis{Label: "by prompt tokens", Unit: Millis}, Right: Axis{Unit: Count}}
	bands := r.bandsIn(v)
	if len(bands) == 0 {
		c.Empty = "No request has waited for a first token."
		return c
	}
	ages, counts, total := make([][]float64, len(bands)), make([][]float64, len(bands)), make([]float64, v.Bins)
	c.contour = &contour{"oldest", v, make([]float64, v.Bins)}
	for i := range bands {
		ages[i], counts[i] = bands[i].oldest(v), bands[i].most(v)
		line := Line{Name: bands[i].name, Color: bands[i].color, Thin: true, Points: make([]XY, v.Bins)}
		for bin, age := range ages[i] {
			c.contour.values[bin] = max(c.contour.values[bin], age)
			if age == 0 && (bin == 0 || ages[i][bin-1] == 0) && (bin+1 == v.Bins || ages[i][bin+1] == 0) {
				age = math.NaN()
			}
			line.Points[bin] = XY{(v.edge(bin) + v.edge(bin+1)).Seconds() / 2, age}
			total[bin] += counts[i][bin]
		}
		c.Layers = slices.Insert(c.Layers, 0, Layer(line)) // long prompts wait longer, and must not hide the short
	}
	c.Backdrop = []Layer{Area{Name: "waiting (right axis)", Pale: true, Joined: true, Blocks: v.blocks(nil, total)}}
	c.Describe = func(x, _ float64) Reading {
		bin, reading := v.binAt(moment(x)), Reading{Title: figure.Instant(moment(x))}
		for i := range bands {
			value := "none waiting"
			if counts[i][bin] > 0 {
				value = figure.Compact(counts[i][bin]) + " waiting, oldest " + c.Y.Format(ages[i][bin])
			}
			reading.Rows = append(reading.Rows, Row{bands[i].color, bands[i].name, value})
		}
		return reading
	}
	return c
}

// Queue shows how many requests were without a first token, by prompt length.
func (r *Run) Queue(v View) *Chart {
	v = r.complete(v)
	c := &Chart{Title: "Requests waiting", X: v.Axis(), Y: Axis{Label: "by prompt tokens", Unit: Count}}
	below := make([]float64, v.Bins)
	for _, b := range r.bandsIn(v) {
		blocks := v.blocks(below, b.most(v))
		c.Layers = append(c.Layers, Area{Name: b.name, Color: b.color, Joined: true, Stacked: true, Blocks: blocks})
	}
	c.contour = &contour{"waiting", v, below}
	return c
}

// blocks makes a block of each bin that has a value. Given the top of a stack, it adds them to it.
func (v View) blocks(stack, values []float64) []Block {
	var blocks []Block
	for bin, value := range values {
		if !(value > 0) {
			continue
		}
		b := Block{v.edge(bin).Seconds(), v.edge(bin + 1).Seconds(), 0, value}
		if stack != nil {
			b.Low, b.High = stack[bin], stack[bin]+value
			stack[bin] = b.High
		}
		blocks = append(blocks, b)
	}
	return blocks
}
