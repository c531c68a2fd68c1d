package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"tailroom/replay/trace"
)

const (
	maxRequests   = trace.MaxRequests
	maxTokens     = trace.MaxTokens
	smallestBlock = 16
)

// Options are what a recipe needs from its caller.
type Options struct {
	// Lengths reads the trace that a class's lengths key names. Without it such a recipe is refused.
	Lengths func(ctx context.Context, source string) (*trace.Trace, error)
	// Progress, if set, is told now and then what share of the work is done.
	Progress func(share float64)
}

// Generate makes the traffic. The trace has no name yet.
func (r *Recipe) Generate(ctx context.Context, o Options) (*trace.Trace, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	expected := r.ExpectedRequests()
	builder := &trace.Builder{HashBlockSize: r.hashBlockSize()}
	checkpoint := func() error {
		if o.Progress != nil {
			o.Progress(min(float64(builder.Len())/expected, 1))
		}
		return ctx.Err()
	}
	for i, c := range r.Classes {
		s := newStream(r.withEnd(c), r.Seed, i, builder)
		err := s.loadLengths(ctx, o)
		if err == nil {
			err = s.run(checkpoint)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.title(i), err)
		}
	}
	if builder.Len() == 0 {
		return nil, errors.New("the recipe makes no requests: raise its rates or its duration")
	}
	return builder.Build(), nil
}

// hashBlockSize is the largest size that ends on every prefix's last token.
func (r *Recipe) hashBlockSize() int {
	size := trace.DefaultHashBlockSize
	for _, c := range r.Classes {
		for c.Prefix != nil && c.Prefix.Tokens%size != 0 && size > smallestBlock {
			size /= 2
		}
	}
	return size
}

// stream makes one class's requests.
type stream struct {
	Class
	builder *trace.Builder
	pairs   []trace.Request // lengths to draw from, if the class names a file

	arrivals, inputs, outputs, prefixes, turns, patience *rand.Rand

	popularity  []float64 // cumulative, by prefix group
	firstPrefix uint64    // the hash of group 0
	private     uint64    // the hash of the latest conversation's own tokens
	hashes      []uint64
}

func newStream(c Class, seed uint64, index int, builder *trace.Builder) *stream {
	s := &stream{Class: c, builder: builder, private: uint64(index+1) << 40}
	for purpose, rng := range []**rand.Rand{&s.arrivals, &s.inputs, &s.outputs, &s.prefixes, &s.turns, &s.patience} {
		*rng = rand.New(rand.NewPCG(hashOf(fmt.Sprint(seed, index, purpose)), hashOf(fmt.Sprint(purpose, index, seed))))
	}
	if p := c.Prefix; p != nil {
		s.firstPrefix = hashOf(cmp.Or(p.Name, fmt.Sprint("\x00", index))) | 1<<63
		sum := 0.0
		for group := range max(p.Groups, 1) {
			sum += math.Pow(float64(group+1), -p.Skew)
			s.popularity = append(s.popularity, sum)
		}
	}
	return s
}

func hashOf(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

func (s *stream) loadLengths(ctx context.Context, o Options) error {
	if s.Lengths == "" {
		return nil
	}
	if o.Lengths == nil {
		return errors.New("lengths cannot come from a file here")
	}
	t, err := o.Lengths(ctx, s.Lengths)
	if err != nil {
		return err
	}
	if s.pairs = t.Requests; len(s.pairs) == 0 {
		return fmt.Errorf("%s has no requests", s.Lengths)
	}
	return nil
}

func (s *stream) run(checkpoint func() error) error {
	nextCheck := 0
	for arrival := range s.Arrivals.times(&s.Class, s.arrivals) {
		if n := s.builder.Len(); n >= nextCheck {
			if err := checkpoint(); err != nil {
				return err
			}
			nextCheck = n + 1<<14
		}
		if err := s.converse(arrival); err != nil {
			return err
		}
	}
	return nil
}

// converse adds the request that arrives now and any later turns.
func (s *stream) converse(arrival time.Duration) error {
	s.private++
	prefix, shared := s.drawPrefix()
	turns := 1
	if s.Turns != nil {
		turns = s.Turns.Count.draw(s.turns)
	}
	history := shared
	for turn := range turns {
		input, output := s.drawLengths()
		input += history
		if turn > 0 {
			// Half the gap is fixed, so that a turn seldom arrives before the last one's answer.
			arrival += time.Duration(float64(s.Turns.Gap) * (1 + s.turns.ExpFloat64()) / 2).Round(time.Microsecond)
			if input+output > cmp.Or(s.Turns.MaxContext, maxTokens) || s.End > 0 && arrival >= s.End {
				break
			}
		}
		s.hashes = s.hashes[:0]
		if size := s.builder.HashBlockSize; shared > 0 || turns > 1 {
			for start := 0; start < input; start += size {
				if start+size <= shared {
					s.hashes = append(s.hashes, prefix)
				} else {
					s.hashes = append(s.hashes, s.private)
				}
			}
		}
		if err := s.builder.Add(s.request(arrival, input, output), trace.Extra{Class: s.Name, Model: s.Model, Hashes: s.hashes}); err != nil {
			return err
		}
		history = input + output
	}
	return nil
}

func (s *stream) request(arrival time.Duration, input, output int) trace.Request {
	r := trace.NewRequest(arrival, int32(input), int32(output))
	r.MaxTokens = s.MaxTokens
	if s.Priority != nil {
		r.Priority, r.HasPriority = *s.Priority, true
	}
	if p := s.Patience; p != nil {
		impatient, swing := s.patience.Float64() < cmp.Or(p.Share, 1), 2*s.patience.Float64()-1
		if impatient {
			r.Cancel = arrival + time.Duration(float64(p.After)*(1+p.Spread*swing)).Round(time.Microsecond)
		}
	}
	return r
}

func (s *stream) drawPrefix() (hash uint64, tokens int) {
	if s.Prefix == nil {
		return 0, 0
	}
	has := s.prefixes.Float64() < cmp.Or(s.Prefix.Share, 1)
	group, _ := slices.BinarySearch(s.popularity, s.prefixes.Float64()*s.popularity[len(s.popularity)-1])
	if !has {
		return 0, 0
	}
	return s.firstPrefix + uint64(group), s.Prefix.Tokens
}

func (s *stream) drawLengths() (input, output int) {
	if s.pairs != nil {
		pair := &s.pairs[s.inputs.IntN(len(s.pairs))]
		input, output = int(pair.Input), int(pair.Output)
	} else {
		input, output = s.Input.draw(s.inputs), s.Output.draw(s.outputs)
	}
	if s.MaxTokens > 0 {
		output = min(output, int(s.MaxTokens))
	}
	return input, output
}
