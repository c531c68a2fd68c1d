package excerpt

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"tailroom/replay"
	"tailroom/replay/generate"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func replayed(t *testing.T, knobs string) *result.Run {
	t.Helper()
	recipe, err := generate.Parse([]byte(`{seed: 1, duration: 20s, classes: [{arrivals: {rate: 20},
		input: {mean: 1500, sd: 2000, max: 7000}, output: {mean: 200, sd: 150, max: 600}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	tr, err := recipe.Generate(t.Context(), generate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var s scenario.Scenario
	for pair := range strings.FieldsSeq(knobs) {
		name, value, _ := strings.Cut(pair, "=")
		if err := s.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	run, err := replay.Run(t.Context(), tr, s, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func cut(t *testing.T, run *result.Run, from, to time.Duration) *Excerpt {
	t.Helper()
	e, err := Of(t.Context(), run, from, to)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

const smallPool = "max_model_len=8192 num_gpu_blocks_override=1500"

func TestTheGapsOfRangesAddUpToThoseThatTheEngineCounted(t *testing.T) {
	for _, knobs := range []string{
		"", "async_scheduling=false", "max_num_batched_tokens=512 max_num_seqs=128",
		smallPool, smallPool + " timeout=4s",
		"engine=sglang", "replicas=3", "replicas=2 prefill_replicas=1", "timeout=2s",
		"num_speculative_tokens=3", "num_speculative_tokens=3 " + smallPool,
		"front_end_per_request=5ms", "concurrency=16",
	} {
		run := replayed(t, knobs)
		if strings.Contains(knobs, smallPool) && *run.Summary.Preemptions == 0 {
			t.Errorf("%s: nobody was preempted", knobs)
		}
		sum, offered := &result.Run{Gaps: make([]result.Histogram, len(run.Classes))}, int64(0)
		_, end := run.Span()
		for from := time.Duration(0); from <= end; from += 3 * time.Second {
			e := cut(t, run, from, from+3*time.Second-1)
			if !e.HasGaps {
				t.Errorf("%s: the gaps from %v are not known", knobs, from)
			}
			offered += e.Run.Summary.Requests.Offered
			for class := range sum.Gaps {
				sum.Gaps[class].Merge(&e.Run.Gaps[class])
			}
		}
		if offered != run.Summary.Requests.Offered {
			t.Errorf("%s: the ranges hold %d of %d requests", knobs, offered, run.Summary.Requests.Offered)
		}
		for class := range run.Classes {
			got, want := sum.Distribution(scenario.ITL, class), run.Distribution(scenario.ITL, class)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: class %d has %+v, want %+v", knobs, class, got.Tail(), want.Tail())
			}
		}
	}
}

func TestGapsThatARunDoesNotKeepAreNotMadeUp(t *testing.T) {
	for _, knobs := range []string{
		"max_num_batched_tokens=64 max_num_seqs=64 prefill_floor=62", "stream_interval=4", "pipeline_parallel_size=2",
		"max_num_batched_tokens=64 max_num_seqs=64 prefill_floor=60 num_speculative_tokens=3",
	} {
		e := cut(t, replayed(t, knobs), 5*time.Second, 10*time.Second)
		if s := &e.Run.Summary; e.HasGaps || s.ITL.P99 != result.Absent || !s.TTFT.P99.Known() {
			t.Errorf("%s: ITL p99 is %s and TTFT p99 %s", knobs, s.ITL.P99, s.TTFT.P99)
		}
	}
}

func TestARangeCountsEveryoneWhoArrivedInIt(t *testing.T) {
	const from, to = 8 * time.Second, 12 * time.Second
	run := replayed(t, smallPool+" ttft_timeout=1s")
	var ttfts []result.Latency
	for i := range run.Requests {
		if q := &run.Requests[i]; q.Arrival >= from && q.Arrival <= to {
			ttfts = append(ttfts, q.TTFT())
		}
	}
	lowest := run.Replicas[0].Blocks
	for _, step := range run.Replicas[0].Steps.Between(from, to) {
		lowest = min(lowest, int(step.FreeBlocks))
	}
	s, want := &cut(t, run, from, to).Run.Summary, result.NewDistribution(ttfts).Tail()
	if !reflect.DeepEqual(s.TTFT, want) || want.Never == 0 {
		t.Errorf("TTFT is %+v, want %+v with some never served", s.TTFT, want)
	}
	if want := float64(lowest) / float64(run.Replicas[0].Blocks); *s.LowestHeadroom != want {
		t.Errorf("the lowest headroom is %v, want %v", *s.LowestHeadroom, want)
	}
	if s := &cut(t, run, time.Hour, 2*time.Hour).Run.Summary; s.TTFT.P50 != result.Absent || s.LowestHeadroom != nil {
		t.Errorf("a range without requests has %+v", s)
	}
}

func TestUnderAnotherLoadTheSameRequestsAreCompared(t *testing.T) {
	e := cut(t, replayed(t, ""), 8*time.Second, 12*time.Second)
	other, err := e.In(t.Context(), replayed(t, "load=2"))
	if err != nil {
		t.Fatal(err)
	}
	if other.First != e.First || len(other.Run.Requests) != len(e.Run.Requests) || other.To > 6*time.Second {
		t.Errorf("%d requests from id %d are compared with %d from id %d",
			len(e.Run.Requests), e.First, len(other.Run.Requests), other.First)
	}
}
