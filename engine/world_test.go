package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// world is a random replica with traffic for it.
type world struct {
	opts     Options
	requests []Request
}

// slope is a step model whose time depends on every total.
type slope struct{}

func (slope) DecodeLine(decodes int, window int64) Line {
	return Line{Base: time.Millisecond + time.Duration(decodes)*20*time.Microsecond + time.Duration(window), PicosPerKey: 333_333}
}

func (m slope) StepTime(t Totals) time.Duration {
	return m.DecodeLine(t.Decodes, t.DecodeWindowContext).At(t.DecodeContext) + time.Duration(t.PrefillTokens)*25*time.Microsecond + time.Duration(t.PrefillPairs)
}

// sometimes draws a value one time in three, and otherwise gives zero, which turns a knob off.
func sometimes[T comparable](t *rapid.T, name string, g *rapid.Generator[T]) (v T) {
	if rapid.IntRange(0, 2).Draw(t, "use "+name) == 2 {
		return g.Draw(t, name)
	}
	return v
}

func millis(lo, hi int) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.IntRange(lo, hi), func(ms int) time.Duration { return time.Duration(ms) * time.Millisecond })
}

func drawConfig(t *rapid.T) Config {
	onOff := rapid.SampledFrom([]Switch{On, Off})
	c := Config{
		Engine:                    rapid.SampledFrom(Names()).Draw(t, "engine"),
		MaxNumBatchedTokens:       rapid.SampledFrom([]int{4, 8, 16, 64, 256, 1024}).Draw(t, "budget"),
		MaxNumSeqs:                rapid.IntRange(1, 24).Draw(t, "seqs"),
		MaxModelLen:               rapid.SampledFrom([]int{2000, 300}).Draw(t, "context"),
		BlockSize:                 rapid.SampledFrom([]int{16, 1, 4, 48}).Draw(t, "block"),
		LongPrefillTokenThreshold: sometimes(t, "cap", rapid.IntRange(1, 100)),
		EnableChunkedPrefill:      sometimes(t, "chunked", onOff),
		EnablePrefixCaching:       sometimes(t, "caching", onOff),
		AsyncScheduling:           sometimes(t, "async", onOff),
		SchedulingPolicy:          rapid.SampledFrom([]Order{FCFS, Priority, Shortest}).Draw(t, "order"),
		Watermark:                 sometimes(t, "watermark", rapid.Float64Range(0, 0.6)),
		MaxLongPrefills:           sometimes(t, "long prefills", rapid.IntRange(1, 2)),
		LongPromptTokens:          100,
		KVAdmission:               sometimes(t, "admission", rapid.SampledFrom([]Admission{AdmitChunk, AdmitPrompt, AdmitEstimate, AdmitMax})),
		DefaultMaxTokens:          rapid.IntRange(1, 200).Draw(t, "max tokens"),
		AdmitTTFT:                 sometimes(t, "admit", millis(1, 500)),
		MaxNumQueuedReqs:          sometimes(t, "queued requests", rapid.IntRange(5, 60)),
		MaxNumQueuedTokens:        sometimes(t, "queued tokens", rapid.IntRange(200, 5000)),
	}
	switch {
	case c.Engine.IsVLLM():
		c.MaxNumSeqs = min(c.MaxNumSeqs, c.MaxNumBatchedTokens)
	case c.Engine == SGLang:
		c.EnableMixedChunk = onOff.Draw(t, "mixed")
	case c.Engine == Orca:
		c.EnableChunkedPrefill = Off
	}
	if c = c.WithDefaults(false); c.EnableChunkedPrefill == On {
		c.PrefillFloor = sometimes(t, "floor", rapid.IntRange(1, c.MaxNumBatchedTokens-1))
		c.StepTimeTarget = sometimes(t, "target", millis(1, 4))
		if c.PrefillAgeAfter = sometimes(t, "age", millis(1, 100)); c.PrefillAgeAfter > 0 {
			c.PrefillAgeShare = rapid.Float64Range(0.01, 1).Draw(t, "age share")
		}
	}
	return c
}

func drawWorld(t *rapid.T) world {
	c := drawConfig(t)
	w := world{opts: Options{Config: c, PrefixTokens: rapid.SampledFrom([]int{32, 16, 5}).Draw(t, "hash"), Model: slope{}}}
	w.opts.Layout = Layout{Blocks: 2 + rapid.SampledFrom([]int{500, 200, 1000, 20000}).Draw(t, "pool")/c.BlockSize}
	if w.opts.Layout.Window = sometimes(t, "window", rapid.IntRange(1, 80)); w.opts.Layout.Window > 0 {
		w.opts.Layout.WindowShare, w.opts.Layout.StateBlocks = rapid.Float64Range(0, 2).Draw(t, "window share"), rapid.IntRange(0, 2).Draw(t, "state")
	}
	for range 3 {
		w.opts.Classes = append(w.opts.Classes, Class{
			ReservedSeqs: sometimes(t, "reserved seqs", rapid.IntRange(0, c.MaxNumSeqs/3)),
			ReservedKV:   sometimes(t, "reserved kv", rapid.Float64Range(0, 0.33)),
		})
	}
	w.requests = drawRequests(t, w.opts.PrefixTokens, rapid.Bool().Draw(t, "impatient"))
	return w
}

func drawRequests(t *rapid.T, prefixTokens int, impatient bool) []Request {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
	pace := rapid.SampledFrom([]time.Duration{3 * time.Millisecond, 1, 40 * time.Millisecond}).Draw(t, "pace")
	requests := make([]Request, rapid.SampledFrom([]int{2, 10, 40, 80}).Draw(t, "requests"))
	chains := map[[2]int32]int32{}
	var now time.Duration
	for i := range requests {
		now += time.Duration(rng.Int64N(2 * int64(pace)))
		patience := func() time.Duration {
			if !impatient || rng.IntN(5) > 0 {
				return Forever
			}
			return now + time.Duration(rng.Int64N(int64(200*time.Millisecond)))
		}
		r := Request{
			ID: int32(i), Arrival: now, Prompt: 1 + rng.Int32N([]int32{8, 60, 400}[rng.IntN(3)]), Output: 1 + rng.Int32N([]int32{3, 40, 150}[rng.IntN(3)]),
			Priority: rng.Int32N(3), Class: uint16(rng.IntN(3)), CancelAt: patience(), FirstTokenBy: patience(), FinishBy: patience(),
		}
		for parent := int32(-1); len(r.Prefix)*prefixTokens < int(r.Prompt) && rng.IntN(12) > 0; {
			link := [2]int32{parent, rng.Int32N(6) / 5}
			if _, ok := chains[link]; !ok {
				chains[link] = int32(len(chains))
			}
			parent = chains[link]
			r.Prefix = append(r.Prefix, parent)
		}
		requests[i] = r
	}
	return requests
}

// tape is a Recorder that keeps everything.
type tape struct {
	Steps    []Step
	Events   []Event
	Records  map[int32]Record
	GapCount map[classGap]int
	repeats  int
}

type classGap struct {
	Class uint16
	Gap   time.Duration
}

func (p *tape) Step(s *Step) { p.Steps = append(p.Steps, *s) }

func (p *tape) Stretch(first *Step, durations []time.Duration, free []int32) {
	s := *first
	for i, d := range durations {
		s.Duration, s.FreeBlocks = d, free[i]
		p.Step(&s)
		s.Start, s.DecodeContext = s.End(), s.DecodeContext+int64(s.Decodes)
	}
}

func (p *tape) Gaps(class uint16, streams int, gaps []time.Duration) {
	for _, gap := range gaps {
		p.GapCount[classGap{class, gap}] += streams
	}
}

func (p *tape) Event(e Event) { p.Events = append(p.Events, e) }

func (p *tape) Done(id int32, r *Record) {
	if _, twice := p.Records[id]; twice {
		p.repeats++
	}
	p.Records[id] = *r
}

// patience is far longer than any world needs; one still busy then is going round in circles.
const patience = 30 * time.Minute

// play runs a world to its end. prepare may change the replica before it starts.
func (w world) play(t rapid.TB, prepare func(*Replica)) (*tape, *Replica) {
	t.Helper()
	p := &tape{Records: map[int32]Record{}, GapCount: map[classGap]int{}}
	w.opts.Recorder = p
	r, err := NewReplica(w.opts)
	if err != nil {
		t.Fatal(err)
	}
	if prepare != nil {
		prepare(r)
	}
	for i := range w.requests {
		req := &w.requests[i]
		if err := r.AdvanceTo(req.Arrival); err != nil {
			t.Fatal(err)
		}
		r.Add(req, new(NewRecord()), req.Arrival)
	}
	if err := r.AdvanceTo(patience); err != nil {
		t.Fatal(err)
	}
	return p, r
}

// plain is a world of vLLM's current rules with room for everyone, and steps of 10 ms.
func plain(tb testing.TB, c Config, requests []Request) world {
	tb.Helper()
	c.MaxModelLen = 1 << 20
	for i := range requests {
		r := &requests[i]
		r.ID, r.CancelAt, r.FirstTokenBy, r.FinishBy = int32(i), Forever, Forever, Forever
	}
	if c.AsyncScheduling == Unset {
		c.AsyncScheduling = Off
	}
	return world{requests: requests, opts: Options{
		Config: c.WithDefaults(false), Layout: Layout{Blocks: 1 << 20}, Classes: make([]Class, 2), Model: Fixed(tick),
	}}
}

const tick = 10 * time.Millisecond
