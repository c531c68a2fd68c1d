package traffic

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// blend is how a second trace joins a first.
type blend struct {
	ratio  [2]float64    // of their numbers of requests; zero keeps all of both
	offset time.Duration // of the second's first arrival, after the first's
}

func parseRatio(typed string) (ratio [2]float64, err error) {
	if strings.TrimSpace(typed) == "" {
		return ratio, nil
	}
	first, second, _ := strings.Cut(typed, ":")
	if cmp.Or(parseNumber(first, &ratio[0]), parseNumber(second, &ratio[1])) != nil || min(ratio[0], ratio[1]) <= 0 {
		return [2]float64{}, fmt.Errorf("%q is not a ratio such as 3:1", typed)
	}
	return ratio, nil
}

// kept is the most requests of each trace that are in the ratio.
func (b blend) kept(traces [2]*trace.Trace) [2]int {
	counts := [2]int{len(traces[0].Requests), len(traces[1].Requests)}
	if b.ratio[0] == 0 {
		return counts
	}
	scale := min(float64(counts[0])/b.ratio[0], float64(counts[1])/b.ratio[1])
	for i := range counts {
		counts[i] = max(1, int(math.Round(scale*b.ratio[i])))
	}
	return counts
}

// mix overlays two traces that have requests. seed chooses those that the ratio leaves out.
func (b blend) mix(traces [2]*trace.Trace, seed uint64) (*trace.Trace, error) {
	var parts [2]*trace.Trace
	var starts [2]time.Duration // of each part on the mix's clock, since a part may have lost its first arrivals
	for i, count := range b.kept(traces) {
		part, err := thinned(traces[i], count, seed)
		if err != nil {
			return nil, err
		}
		parts[i], starts[i] = part, part.Requests[0].Arrival-traces[i].Requests[0].Arrival
	}
	starts[1] += b.offset
	mixed, err := trace.Mix(parts[:]...)
	if err == nil && starts[0] != starts[1] {
		first, second := apart(mixed, parts[0])
		earliest := min(starts[0], starts[1])
		mixed, err = mixed.Rearranged([]trace.Part{
			{Requests: first, Shift: starts[0] - earliest}, {Requests: second, Shift: starts[1] - earliest},
		})
	}
	if err != nil {
		return nil, err
	}
	if words := b.String(); words != "" {
		mixed.Name += " (" + words + ")"
	}
	return mixed, nil
}

func (b blend) String() string {
	var words []string
	if b.ratio[0] > 0 {
		words = append(words, writeNumber(b.ratio[0])+":"+writeNumber(b.ratio[1]))
	}
	if b.offset > 0 {
		words = append(words, "the second from "+writeMoment(b.offset))
	}
	return strings.Join(words, ", ")
}

// thinned keeps a random count of requests at their times, or a few more so as to keep a session whole.
func thinned(tr *trace.Trace, count int, seed uint64) (*trace.Trace, error) {
	if count >= len(tr.Requests) {
		return tr, nil
	}
	groups := tr.Groups()
	var kept []int32
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(groups)) {
		if len(kept) < count {
			kept = append(kept, groups[i]...)
		}
	}
	slices.Sort(kept)
	return tr.Rearranged([]trace.Part{{Requests: kept}})
}

// apart tells which requests of a trace.Mix came from its first trace, which wins every tie.
func apart(mixed, first *trace.Trace) (own, others []int32) {
	for i := range mixed.Requests {
		left := first.Requests[len(own):]
		if len(left) > 0 && left[0].Arrival-first.Requests[0].Arrival == mixed.Requests[i].Arrival {
			own = append(own, int32(i))
		} else {
			others = append(others, int32(i))
		}
	}
	return own, others
}

// account says what a blend takes of each trace, and when.
func (b blend) account(traces [2]*trace.Trace) (lines [2]string) {
	for i, count := range b.kept(traces) {
		tr, start := traces[i], time.Duration(i)*b.offset
		amount := "All " + figure.Plural(count, "request")
		switch all := len(tr.Requests); {
		case count < all && tr.HasThinkTimes():
			amount = fmt.Sprintf("About %s of %s requests, in whole sessions", figure.Count(count), figure.Count(all))
		case count < all:
			amount = fmt.Sprintf("A random %s of %s requests", figure.Count(count), figure.Count(all))
		}
		lines[i] = amount + ", from " + figure.Between(start, start+tr.Duration()) + "."
		if count < len(tr.Requests) && len(tr.HashIDs) > 0 {
			lines[i] += " Fewer share their prefixes."
		}
	}
	return lines
}
