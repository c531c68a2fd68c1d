package result

import (
	"iter"
	"slices"
	"sort"
	"time"

	"tailroom/engine"
)

// pageSteps is how many steps are coded together and share one summary.
const pageSteps = 512

// StepLog holds every step of one replica exactly, in a byte or two each. Steps
// are kept in pages that know their extremes, so a view of any length decodes
// at most one page for each of its bins. The zero value is empty. Reading is
// safe for concurrent use once appending has stopped.
type StepLog struct {
	pages []page
	coder stepCoder // of the last page
}

type page struct {
	start, end time.Duration
	summary    Bin
	data       []byte
}

// open returns the last page, a new one if that is full.
func (l *StepLog) open(start time.Duration) *page {
	if n := len(l.pages); n > 0 && l.pages[n-1].summary.Steps < pageSteps {
		return &l.pages[n-1]
	}
	var buffer []byte
	if n := len(l.pages); n > 0 {
		// The full page keeps a tight copy and the next one takes its buffer.
		full := &l.pages[n-1]
		buffer, full.data = full.data[:0], slices.Clone(full.data)
	}
	l.pages, l.coder = append(l.pages, page{start: start, data: buffer}), stepCoder{}
	return &l.pages[len(l.pages)-1]
}

// Append adds a step that starts no earlier than the last one ended.
func (l *StepLog) Append(s *engine.Step) {
	p := l.open(s.Start)
	p.data = l.coder.append(p.data, s)
	p.summary.Add(s)
	p.end = s.End()
}

// AppendStretch adds steps as engine.Recorder's Stretch describes them.
func (l *StepLog) AppendStretch(first *engine.Step, durations []time.Duration, free []int32) {
	s := *first
	for len(durations) > 0 {
		s.Duration, s.FreeBlocks = durations[0], free[0]
		l.Append(&s)
		p := &l.pages[len(l.pages)-1]
		n := 1 + min(len(durations)-1, pageSteps-int(p.summary.Steps))
		if n > 1 {
			p.data = l.coder.appendDrift(p.data, durations[1:n], free[1:n], &p.summary)
			p.end = l.coder.last.End()
		}
		s.Start, s.DecodeContext = p.end, s.DecodeContext+int64(n)*int64(s.Decodes)
		durations, free = durations[n:], free[n:]
	}
}

// Clone returns a log that later appends to l do not change.
func (l *StepLog) Clone() *StepLog {
	c := &StepLog{pages: slices.Clone(l.pages), coder: l.coder}
	if n := len(c.pages); n > 0 {
		c.pages[n-1].data = slices.Clone(c.pages[n-1].data)
	}
	return c
}

// Len is the number of steps.
func (l *StepLog) Len() int {
	if n := len(l.pages); n > 0 {
		return (n-1)*pageSteps + int(l.pages[n-1].summary.Steps)
	}
	return 0
}

// Total sums up all the steps.
func (l *StepLog) Total() Bin {
	var total Bin
	for i := range l.pages {
		total.Merge(&l.pages[i].summary)
	}
	return total
}

// From yields the steps from an index on, with their indices. The step it
// points to is valid until the next one.
func (l *StepLog) From(index int) iter.Seq2[int, *engine.Step] {
	return func(yield func(int, *engine.Step) bool) {
		for p := max(index, 0) / pageSteps; p < len(l.pages); p++ {
			var coder stepCoder
			r := varints{data: l.pages[p].data}
			for i := p * pageSteps; len(r.data) > 0; i++ {
				coder.next(&r)
				if i >= index && !yield(i, &coder.last) {
					return
				}
			}
		}
	}
}

// At returns one step, and whether the index has one.
func (l *StepLog) At(index int) (engine.Step, bool) {
	for i, s := range l.From(index) {
		return *s, i == index
	}
	return engine.Step{}, false
}

// Index finds the first step that ends after t: the one in flight at t, or the
// next. It is Len when there is none.
func (l *StepLog) Index(t time.Duration) int {
	for i, s := range l.From(l.pageAt(t) * pageSteps) {
		if s.End() > t {
			return i
		}
	}
	return l.Len()
}

func (l *StepLog) pageAt(t time.Duration) int {
	return sort.Search(len(l.pages), func(p int) bool { return l.pages[p].end > t })
}

// Between yields the steps that overlap the time from from to to, as From does.
func (l *StepLog) Between(from, to time.Duration) iter.Seq2[int, *engine.Step] {
	return func(yield func(int, *engine.Step) bool) {
		for i, s := range l.From(l.pageAt(from) * pageSteps) {
			if s.Start >= to || (s.End() > from && !yield(i, s)) {
				return
			}
		}
	}
}

// Bins cuts the time from from to to into n equal bins and gives each the steps
// that start in it. Where a page is shorter than a bin it goes whole to the bin
// of its middle, so a step may land one bin off, but none is lost. Views in which
// steps are wider than bins should draw Between instead.
func (l *StepLog) Bins(from, to time.Duration, n int) []Bin {
	if n <= 0 || to <= from {
		return nil
	}
	bins := make([]Bin, n)
	perBin := float64(to-from) / float64(n)
	binAt := func(t time.Duration) *Bin { return &bins[min(n-1, int(float64(t-from)/perBin))] }
	for i := l.pageAt(from); i < len(l.pages) && l.pages[i].start < to; i++ {
		p := &l.pages[i]
		if p.start >= from && p.end <= to && float64(p.end-p.start) <= perBin {
			binAt(p.start + (p.end-p.start)/2).Merge(&p.summary)
			continue
		}
		var coder stepCoder
		for r := (varints{data: p.data}); len(r.data) > 0; {
			coder.next(&r)
			if s := &coder.last; s.Start >= from && s.Start < to {
				binAt(s.Start).Add(s)
			}
		}
	}
	return bins
}
