package sweep

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"tailroom/app/internal/workbench"
	"tailroom/replay"
	"tailroom/replay/generate"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func traffic(t *testing.T) *trace.Trace {
	t.Helper()
	recipe, err := generate.Parse([]byte(`{seed: 3, duration: 20s, classes: [{arrivals: {rate: 12},
		input: {mean: 900, sd: 900, max: 6000}, output: {mean: 120, sd: 80, max: 500}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	tr, err := recipe.Generate(t.Context(), generate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

const usual = "max_num_batched_tokens: 512, max_num_seqs: 32, slo: [ttft.p99=400ms, itl.p99=25ms, throughput=500]"

func knobs(t *testing.T, text string) (s scenario.Scenario) {
	t.Helper()
	if err := s.Apply("test", "", []byte("{"+text+"}")); err != nil {
		t.Fatal(err)
	}
	return s
}

func steps(knob string, from, by float64, count int) Track {
	track := Track{Knob: knob}
	for i := range count {
		track.Values = append(track.Values, from+by*float64(i))
	}
	return track
}

func fourTracks() []Track {
	return []Track{
		{Knob: "max_num_batched_tokens", Values: []float64{16, 32, 128, 512, 4096}},
		{Knob: "prefill_floor", Values: []float64{0, 16, 200, 384, 388, 480, 481, 496, 512}},
		{Knob: "max_num_seqs", Values: []float64{4, 32, 1024}},
		{Knob: "load", Values: []float64{0.25, 1, 8}},
	}
}

const everyStop = 1000

func run(t *testing.T, s *Sweeper, request Request) []Track {
	t.Helper()
	tracks, err := s.Run(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return tracks
}

func verdicts(track Track) (text string) {
	for _, a := range track.Answers {
		text += [...]string{NotReplayed: ".", Met: "M", Missed: "x", Refused: "r"}[a.Verdict]
	}
	return text
}

func TestEveryAnswerIsWhatMovingTheSliderGives(t *testing.T) {
	tr, seen := traffic(t), map[Verdict]bool{}
	for _, more := range []string{
		"seed: 0", "slo_window: 5s", "num_speculative_tokens: 3, seed: 7", "step_time_target: 8ms, load: 3",
		"admit_ttft: 300ms, load: 4", "num_gpu_blocks_override: 500, load: 3", "engine: sglang", "users: 2.5, seed: 5",
		"replicas: 2, prefill_replicas: 1", "pipeline_parallel_size: 2", "load: 6", "enable_chunked_prefill: false",
	} {
		given := knobs(t, usual+", "+more)
		for _, track := range run(t, New(tr), Request{Scenario: given, Tracks: fourTracks(), Allowance: everyStop}) {
			for i, got := range track.Answers {
				moved := given.Clone()
				if err := workbench.SetKnobIn(&moved, track.Knob, fmt.Sprint(track.Values[i])); err != nil {
					t.Fatal(err)
				}
				want := Answer{Verdict: Missed}
				if front, err := replay.Run(t.Context(), tr, moved, replay.Options{}); err != nil {
					want = Answer{Verdict: Refused, Refusal: err}
				} else if want.SLOs = front.Summary.SLOs; *front.Summary.SLOMet {
					want.Verdict = Met
				}
				if seen[got.Verdict] = true; !reflect.DeepEqual(got, want) {
					t.Errorf("%s, %s %v: painted %+v, but moving there gives %+v",
						more, track.Knob, track.Values[i], got, want)
				}
			}
		}
	}
	if !seen[Met] || !seen[Missed] || !seen[Refused] {
		t.Errorf("the cases gave only the verdicts %v", seen)
	}
}

func TestASmallAllowanceFindsTheBoundaryAndGuessesNothing(t *testing.T) {
	tr := traffic(t)
	request := Request{
		Scenario: knobs(t, "max_num_batched_tokens: 512, max_num_seqs: 32, slo: [ttft.p99=400ms]"),
		Tracks:   []Track{steps("load", 0.2, 0.2, 31)}, Allowance: everyStop,
	}
	whole := verdicts(run(t, New(tr), request)[0])
	request.Allowance = 1
	s := New(tr)
	few := verdicts(run(t, s, request)[0])
	answered, hasBoundary := 0, false
	for i := range few {
		if few[i] != '.' {
			answered++
			hasBoundary = hasBoundary || i > 0 && few[i-1:i+1] == "Mx"
			if few[i] != whole[i] {
				t.Errorf("%s disagrees with %s", few, whole)
			}
		}
	}
	if !hasBoundary || answered != s.Replays() || answered > 10 {
		t.Errorf("%d replays gave %s, of %s", s.Replays(), few, whole)
	}

	request.First = &Stop{Index: slices.Index([]byte(few), '.')}
	if asked := verdicts(run(t, s, request)[0]); asked[request.First.Index] == '.' || s.Replays() != answered+1 {
		t.Errorf("asking for stop %d gave %s in %d replays", request.First.Index, asked, s.Replays()-answered)
	}
}

func TestAnswersAreReused(t *testing.T) {
	s := New(traffic(t))
	floors := []Track{steps("prefill_floor", 0, 16, 31)}
	request := Request{Scenario: knobs(t, usual), Tracks: floors, Allowance: everyStop}
	if got := verdicts(run(t, s, request)[0]); s.Replays() != 2 || slices.Contains([]byte(got), '.') {
		t.Errorf("no floor and 30 floors without effect took %d replays, and gave %s", s.Replays(), got)
	}
	before := request.Scenario
	request.Scenario.PrefillFloor = 64
	if run(t, s, request); s.Replays() != 2 {
		t.Errorf("moving the slider itself took %d more replays", s.Replays()-2)
	}
	if !Holds("prefill_floor", &before, &request.Scenario) || Holds("load", &before, &request.Scenario) {
		t.Error("a change of the floor must leave its own track valid, and no other")
	}
}

func TestOnlyRefusalsAreFoundWhereNothingMayBeReplayed(t *testing.T) {
	for name, request := range map[string]Request{
		"no SLOs":      {Scenario: knobs(t, "max_num_seqs: 32"), Allowance: everyStop},
		"no allowance": {Scenario: knobs(t, usual)},
		"measured":     {Scenario: knobs(t, usual+", executor: local"), Allowance: everyStop},
	} {
		s := New(traffic(t))
		request.Tracks = fourTracks()[:1]
		if got := verdicts(run(t, s, request)[0]); got != "r...." || s.Replays() != 0 {
			t.Errorf("%s: %s after %d replays", name, got, s.Replays())
		}
	}
}

func TestACancelledSweepKeepsOnlyWholeAnswers(t *testing.T) {
	tr := traffic(t)
	request := Request{Scenario: knobs(t, usual), Tracks: fourTracks(), Allowance: everyStop}
	fresh, s := New(tr), New(tr)
	want := run(t, fresh, request)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := request
	cancelled.Show = func(tracks []Track) {
		if verdicts(tracks[0]) != "r...." {
			cancel()
		}
	}
	if _, err := s.Run(ctx, cancelled); !errors.Is(err, context.Canceled) || s.Replays() >= fresh.Replays() {
		t.Errorf("the cancelled sweep gave %v after %d of %d replays", err, s.Replays(), fresh.Replays())
	}
	if got := run(t, s, request); !reflect.DeepEqual(got, want) || s.Replays() != fresh.Replays() {
		t.Errorf("going on took %d replays in all for %d, and gave %v", s.Replays(), fresh.Replays(), got)
	}
}

func TestTheAllowanceFallsWithTheWork(t *testing.T) {
	hour := &trace.Trace{Requests: make([]trace.Request, 20_000)}
	for i := range hour.Requests {
		hour.Requests[i] = trace.Request{Arrival: time.Duration(i) * time.Second / 5, Input: 1150, Output: 210}
	}
	for _, c := range []struct {
		knobs   string
		replays int
		costly  bool
	}{
		{"users: 0.1", 140, false}, {"users: 1", 14, false},
		{"num_speculative_tokens: 3", 4, false}, {"users: 24", 1, true},
	} {
		replays, costly := New(hour).Afford(new(knobs(t, c.knobs)), 4)
		if replays != c.replays || costly != c.costly {
			t.Errorf("%s: %d replays a track, costly %v", c.knobs, replays, costly)
		}
	}
}
