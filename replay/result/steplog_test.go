package result

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tailroom/engine"
)

// randomLog fills a log with single steps and stretches, and returns the same steps plainly.
func randomLog(seed uint64, pieces int) (*StepLog, []engine.Step) {
	rng := rand.New(rand.NewPCG(seed, 3))
	log := &StepLog{}
	var steps []engine.Step
	var now time.Duration
	for range pieces {
		s := engine.Step{
			Start: now + time.Duration(rng.IntN(2)*rng.IntN(1e9)), Duration: 1 + time.Duration(rng.IntN(5e7)), DecodeContext: rng.Int64N(1e7),
			Decodes: rng.Int32N(300), Running: rng.Int32N(300), Waiting: rng.Int32N(1e6), FreeBlocks: 1e5 + rng.Int32N(1e5), Blocked: engine.Cause(rng.IntN(5)),
		}
		if rng.IntN(2) == 0 {
			s.PrefillTokens, s.Prefills, s.PrefillPairs, s.Preemptions = rng.Int32N(8192), rng.Int32N(4), rng.Int64N(1e12), rng.Int32N(3)
			s.PrefillContext, s.DecodeWindowContext, s.PrefillWindowPairs = rng.Int64N(1e6), rng.Int64N(2)*1e5, rng.Int64N(2)*1e9
			s.OneTokenPrompts, s.Drafts, s.AcceptedDrafts = rng.Int32N(2), rng.Int32N(3)*100, rng.Int32N(2)*70
			log.Append(&s)
			steps, now = append(steps, s), s.End()
			continue
		}
		first, growth := s, time.Duration(rng.IntN(5000))
		var durations []time.Duration
		var free []int32
		for range 1 + rng.IntN(1200) {
			durations, free, steps, now = append(durations, s.Duration), append(free, s.FreeBlocks), append(steps, s), s.End()
			s.Start, s.DecodeContext, s.FreeBlocks = now, s.DecodeContext+int64(s.Decodes), s.FreeBlocks-rng.Int32N(34)
			s.Duration += growth + time.Duration(rng.IntN(3))
		}
		log.AppendStretch(&first, durations, free)
	}
	return log, steps
}

func allSteps(log *StepLog) (steps []engine.Step) {
	for _, s := range log.From(0) {
		steps = append(steps, *s)
	}
	return steps
}

func encoded(tb rapid.TB, log *StepLog) []byte {
	var file bytes.Buffer
	if err := log.Encode(&file); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func TestStepLogKeepsEveryStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, want := randomLog(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 12).Draw(t, "pieces"))
		var read StepLog
		if err := read.UnmarshalBinary(encoded(t, log)); err != nil {
			t.Fatal(err)
		}
		var total Bin
		for i := range want {
			total.Add(&want[i])
		}
		for _, l := range []*StepLog{log, &read, log.Clone()} {
			if !slices.Equal(allSteps(l), want) || l.Len() != len(want) || l.Total() != total {
				t.Fatalf("the log gives other steps than it was given, or the total %+v in place of %+v", l.Total(), total)
			}
		}
		if len(want) > 0 {
			i := rapid.IntRange(0, len(want)-1).Draw(t, "index")
			if got, ok := log.At(i); !ok || got != want[i] || log.Index(want[i].Start) != i || log.Index(want[i].End()) != i+1 {
				t.Fatalf("step %d is not found", i)
			}
		}
	})
}

func TestBinsLoseNoStepAndNoExtreme(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, steps := randomLog(rapid.Uint64().Draw(t, "seed"), 20)
		a, b := rapid.IntRange(0, len(steps)-1).Draw(t, "a"), rapid.IntRange(0, len(steps)-1).Draw(t, "b")
		inView := steps[min(a, b) : max(a, b)+1]
		from, to := inView[0].Start, inView[len(inView)-1].End()
		var want, binned, between Bin
		for i := range inView {
			want.Add(&inView[i])
		}
		for _, bin := range log.Bins(from, to, rapid.IntRange(1, 500).Draw(t, "bins")) {
			binned.Merge(&bin)
		}
		for _, s := range log.Between(from, to) {
			between.Add(s)
		}
		if binned != want || between != want {
			t.Fatalf("bins hold %+v and the steps between %+v, want %+v", binned, between, want)
		}
	})
}

func FuzzStepLog(f *testing.F) {
	log, _ := randomLog(1, 3)
	whole := encoded(f, log)
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		var l StepLog
		if l.UnmarshalBinary(data) != nil {
			return
		}
		if bins := l.Bins(0, time.Hour, 10); len(bins) != 10 || len(allSteps(&l)) > len(data) {
			t.Error("a log that opened gives more than it holds")
		}
	})
}
