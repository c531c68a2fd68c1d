package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tailroom/internal/figure"
	"tailroom/internal/percentile"
	"tailroom/internal/ram"
)

// Selection is a part of a trace. Its steps apply in the order of its fields,
// and the zero value takes everything.
type Selection struct {
	Spread          bool          // spread arrivals that sit in buckets over their bucket
	Models, Classes []string      // labels to keep; none keeps all
	From, To        time.Duration // counted from the first arrival; a To of 0 is the end
	Busiest         time.Duration // keep the window this long that has the most arrivals
}

// IsZero reports whether the selection leaves a trace as it is.
func (s *Selection) IsZero() bool {
	return !s.Spread && len(s.Models)+len(s.Classes) == 0 && s.From == 0 && s.To == 0 && s.Busiest == 0
}

// Check reports what is wrong with a selection whatever the trace.
func (s *Selection) Check() error {
	switch {
	case s.From < 0 || s.To < 0 || s.Busiest < 0:
		return errors.New("--from, --to and --busiest cannot be negative")
	case s.To != 0 && s.To <= s.From:
		return fmt.Errorf("--to %v is not after --from %v", s.To, s.From)
	}
	return nil
}

// Select returns a part of the trace, which starts at zero if a window was cut.
// seed places the arrivals that are spread.
func (t *Trace) Select(s Selection, seed uint64) (*Trace, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if s.IsZero() || len(t.Requests) == 0 {
		return t, nil
	}
	models, err := wanted(t.Models, s.Models, "--only-model", "model")
	if err != nil {
		return nil, err
	}
	classes, err := wanted(t.Classes, s.Classes, "--only-class", "class")
	if err != nil {
		return nil, err
	}
	warnings, requests := slices.Clone(t.Warnings), t.Requests
	if len(s.Models) > 0 {
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == t.modelsWarning() })
	}
	if s.Spread {
		if width := t.Bucket(); width > 0 {
			warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == bucketWarning(width) })
			requests = spread(requests, width, seed)
			warnings = append(warnings, fmt.Sprintf(
				"arrivals were recorded in buckets of %v and have been spread at random within them",
				figure.Duration(width)))
		} else {
			s.Spread = false
			warnings = append(warnings, "the arrivals of "+t.Name+" do not sit in buckets, so they were not spread")
		}
	}
	first := t.Requests[0].Arrival
	kept := t.between(requests, first+s.From, s.To-s.From, s.To > 0)
	kept = slices.DeleteFunc(kept, func(r Request) bool { return !models[r.Model] || !classes[r.Class] })
	if len(kept) == 0 {
		return nil, fmt.Errorf("the selection leaves no requests; the trace lasts %s", figure.Span(t.Duration()))
	}
	if s.Busiest > 0 {
		from, _ := busiest(kept, s.Busiest)
		kept = t.between(kept, kept[from].Arrival, s.Busiest, true)
	}
	var shift time.Duration
	if s.From > 0 || s.Busiest > 0 {
		shift = -kept[0].Arrival
	}
	b := Builder{HashBlockSize: t.HashBlockSize}
	if err := b.addFrom(t, t.Sessions(), kept, shift, 0); err != nil {
		return nil, err
	}
	out := b.Build()
	if len(out.Classes) <= MaxClasses {
		tooMany := t.classesWarning()
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == tooMany })
	}
	asked := cmp.Or(s.Busiest, max(0, s.To-s.From))
	if asked > 0 && out.Duration() > asked {
		warnings = append(warnings, fmt.Sprintf("sessions with think times are kept whole, so the %s that were "+
			"cut out became %s", figure.Span(asked), figure.Span(out.Duration())))
	}
	out.Name, out.Warnings = t.Name, warnings
	out.Aggregates = t.Aggregates.selected(&s, t, out)
	if words := s.String(); words != "" {
		out.Name += " (" + words + ")"
	}
	return out, nil
}

// between copies the requests that arrive from a moment on, and if bounded, for so long. A session with think
// times is kept whole if any of its turns does.
func (t *Trace) between(requests []Request, from, length time.Duration, bounded bool) (kept []Request) {
	inside := func(r *Request) bool { return r.Arrival >= from && (!bounded || r.Arrival-from < length) }
	waits, touched := t.sessionsThatWait(), map[int32]bool{}
	for i := 0; i < len(requests) && len(waits) > 0; i++ {
		if turn := t.TurnOf(&requests[i]); turn != nil && waits[turn.Session] && inside(&requests[i]) {
			touched[turn.Session] = true
		}
	}
	for i := range requests {
		r := &requests[i]
		if turn := t.TurnOf(r); inside(r) || turn != nil && touched[turn.Session] {
			kept = append(kept, *r)
		}
	}
	return kept
}

// Cautions returns the warnings about a recorded trace that a Selection can answer, and then removes.
func (t *Trace) Cautions() (warnings []string) {
	if len(t.Models) > 1 {
		warnings = append(warnings, t.modelsWarning())
	}
	if len(t.Classes) > MaxClasses {
		warnings = append(warnings, t.classesWarning())
	}
	if width := t.Bucket(); width > 0 {
		warnings = append(warnings, bucketWarning(width))
	}
	return warnings
}

func (t *Trace) classesWarning() string {
	return fmt.Sprintf("the log has %d classes, and a replay takes at most %d; --only-class picks some",
		len(t.Classes), MaxClasses)
}

func (t *Trace) modelsWarning() string {
	return fmt.Sprintf("the log mixes %d models, which a replay sends to one deployment; --only-model picks one", len(t.Models))
}

func bucketWarning(width time.Duration) string {
	return fmt.Sprintf("arrivals sit in buckets of %s, which makes false bursts; --spread spreads them out", figure.Duration(width))
}

// String describes the selection in a few words.
func (s *Selection) String() string {
	parts := slices.Concat(s.Models, s.Classes)
	switch {
	case s.To > 0:
		parts = append(parts, figure.Duration(s.From)+" to "+figure.Duration(s.To))
	case s.From > 0:
		parts = append(parts, "from "+figure.Duration(s.From))
	}
	if s.Busiest > 0 {
		parts = append(parts, "busiest "+figure.Duration(s.Busiest))
	}
	if s.Spread {
		parts = append(parts, "spread")
	}
	return strings.Join(parts, ", ")
}

// wanted marks the label numbers to keep. A name matches exactly or, failing that, in any letter case.
func wanted(labels, asked []string, flag, kind string) ([]bool, error) {
	keep := slices.Repeat([]bool{len(asked) == 0}, len(labels)+1)
	for _, name := range asked {
		i := slices.Index(labels, name)
		if i < 0 {
			i = slices.IndexFunc(labels, func(label string) bool { return strings.EqualFold(label, name) })
		}
		switch {
		case len(labels) == 0:
			return nil, fmt.Errorf("%s: the trace has no %s labels", flag, kind)
		case i < 0:
			return nil, fmt.Errorf("%s: the trace has no %s %q; it has %q", flag, kind, name, labels[:min(len(labels), 20)])
		}
		keep[i+1] = true
	}
	return keep, nil
}

// Busiest returns the start, counted from the first arrival, of the earliest
// window of a given length with the most arrivals, and how many those are.
func (t *Trace) Busiest(length time.Duration) (start time.Duration, requests int) {
	from, to := busiest(t.Requests, length)
	if from == to {
		return 0, 0
	}
	return t.Requests[from].Arrival - t.Requests[0].Arrival, to - from
}

func busiest(requests []Request, length time.Duration) (from, to int) {
	end := 0
	for start := range requests {
		for end < len(requests) && requests[end].Arrival-requests[start].Arrival < length {
			end++
		}
		if end-start > to-from {
			from, to = start, end
		}
	}
	return from, to
}

// Bucket returns the width of the buckets that arrivals were rounded into, or
// 0 if they were not, or so finely that no false bursts come of it.
func (t *Trace) Bucket() time.Duration {
	const jitter = 2 * time.Millisecond // Mooncake's buckets are a millisecond off here and there
	requests := t.Requests[:min(len(t.Requests), 100_000)]
	ties := 0
	for i := 1; i < len(requests); i++ {
		if requests[i].Arrival == requests[i-1].Arrival {
			ties++
		}
	}
	if ties < 3 || ties*20 < len(requests) {
		return 0
	}
	var gaps []time.Duration
	for i := 1; i < len(requests); i++ {
		if gap := requests[i].Arrival - requests[i-1].Arrival; gap > jitter {
			gaps = append(gaps, gap)
		}
	}
	if len(gaps) < 3 {
		return 0
	}
	slices.Sort(gaps)
	for _, width := range []time.Duration{percentile.Upper(gaps, 10).Round(100 * time.Millisecond), time.Second} {
		if width <= 0 || width > time.Minute {
			continue
		}
		onGrid := 0
		for _, gap := range gaps {
			if (gap - gap.Round(width)).Abs() <= jitter {
				onGrid++
			}
		}
		if onGrid*10 >= len(gaps)*9 {
			return width
		}
	}
	return 0
}

// spread gives each bucket's requests random times within it, in the order they had.
func spread(requests []Request, width time.Duration, seed uint64) []Request {
	rng := rand.New(rand.NewPCG(seed, 0x5eed))
	out := slices.Clone(requests)
	var offsets []time.Duration
	for start := 0; start < len(out); start += len(offsets) {
		offsets = offsets[:0]
		for i := start; i < len(out) && requests[i].Arrival-requests[start].Arrival < width/2; i++ {
			offsets = append(offsets, time.Duration(rng.Int64N(width.Microseconds()))*time.Microsecond)
		}
		slices.Sort(offsets)
		for i, offset := range offsets {
			out[start+i].Shift(requests[start].Arrival + offset - requests[start+i].Arrival)
		}
	}
	sortByArrival(out)
	return out
}

// Mix overlays traces, each starting at zero. They share no prefixes. Requests
// keep their class labels, and ties go to the earlier trace.
func Mix(traces ...*Trace) (*Trace, error) {
	var b Builder
	var names, warnings []string
	for _, t := range traces {
		for size := t.HashBlockSize; size > 0 && len(t.HashIDs) > 0; { // the greatest common divisor
			b.HashBlockSize, size = size, b.HashBlockSize%size
		}
		names = append(names, t.Name)
		for _, w := range t.Warnings {
			if !slices.Contains(warnings, w) {
				warnings = append(warnings, w)
			}
		}
	}
	if err := checkMix(traces, b.HashBlockSize); err != nil {
		return nil, err
	}
	for i, t := range traces {
		if len(t.Requests) > 0 {
			if err := b.addFrom(t, t.Sessions(), t.Requests, -t.Requests[0].Arrival, uint64(i)<<32); err != nil {
				return nil, err
			}
		}
	}
	out := b.Build()
	out.Name, out.Warnings = strings.Join(names, " + "), warnings
	out.Aggregates = mixedAggregates(traces)
	return out, nil
}

// checkMix refuses traces whose hash ids would multiply too far when cut to the block size that they have in common.
func checkMix(traces []*Trace, blockSize int) error {
	const bytesPerID = 8 + 4 + 16 // raw, as an id and as a node of the prefix tree
	added := 0
	for _, t := range traces {
		for i := range t.Requests {
			if r := &t.Requests[i]; r.HashCount > 0 {
				covered := min(int(r.HashCount)*t.HashBlockSize, int(r.Input))
				added += blocksIn(covered, blockSize) - int(r.HashCount)
			}
		}
	}
	if err := ram.Check(float64(added) * bytesPerID); err != nil {
		return fmt.Errorf("%w: the traces' hash blocks have only a size of %d in common, so the mix %w; "+
			"mix shorter parts, or traces with the same block size", ErrTooLarge, blockSize, err)
	}
	return nil
}
