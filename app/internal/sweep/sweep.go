package sweep

import (
	"context"
	"crypto/sha256"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"tailroom/replay"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Sweeper sweeps one trace, and remembers its answers for later sweeps. Run one sweep at a time.
type Sweeper struct {
	trace   *trace.Trace
	work    float64 // of the plainest replay of it
	mu      sync.Mutex
	answers map[question]Answer
	replays int
}

// question is a digest of the knobs of a replay.
type question [sha256.Size]byte

const maxAnswers = 4096

// New returns a sweeper that knows nothing yet. One of a nil trace must not be run.
func New(tr *trace.Trace) *Sweeper {
	return &Sweeper{trace: tr, work: workOf(tr), answers: map[question]Answer{}}
}

// Replays counts the replays that have ended, in all sweeps.
func (s *Sweeper) Replays() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replays
}

// Stop names one stop of one track, by their indexes.
type Stop struct{ Track, Index int }

// Request says what to sweep.
type Request struct {
	Scenario scenario.Scenario
	Tracks   []Track
	// Allowance is how many replays a track may rest on. Its first pass and its boundaries are finished even
	// beyond that. With 0, or without SLOs, or under an executor that takes real time, nothing is replayed.
	Allowance int
	// First, if not nil, is replayed before the others, and beyond the allowance.
	First *Stop
	// Show, if not nil, is given the tracks as they stand, first with what needs no replay and then after each one.
	// It may keep them. It is called on any goroutine, one call at a time.
	Show func([]Track)
}

// Run sweeps the tracks and returns them with their answers. When ctx ends it returns at once, with the error.
func (s *Sweeper) Run(ctx context.Context, request Request) ([]Track, error) {
	if len(s.answers) > maxAnswers {
		clear(s.answers)
	}
	w := &sweep{Sweeper: s, Request: request}
	if err := w.resolve(ctx); err != nil {
		return nil, err
	}
	w.update()
	if w.Allowance == 0 || len(w.Scenario.SLOs) == 0 || w.Scenario.TakesRealTime() {
		return w.Tracks, nil
	}
	for stops := w.nextStops(); len(stops) > 0; stops = w.nextStops() {
		if err := w.replayAll(ctx, stops); err != nil {
			return nil, err
		}
	}
	return w.Tracks, nil
}

// sweep is one call of Run.
type sweep struct {
	*Sweeper
	Request
	points [][]point // by track and stop
	used   *scenario.Scenario
}

type point struct {
	given    scenario.Scenario
	question question
	refusal  error
}

func (w *sweep) resolve(ctx context.Context) error {
	w.used = &w.Scenario
	if setup, err := scenario.Resolve(w.Scenario); err == nil {
		w.used = &setup.Used
	}
	w.points = make([][]point, len(w.Tracks))
	for t, track := range w.Tracks {
		for _, value := range track.Values {
			if err := ctx.Err(); err != nil {
				return err
			}
			runtime.Gosched()
			var p point
			setup, err := At(w.Scenario, track.Knob, value)
			if err == nil {
				p.given = setup.Given
				p.question, err = questionOf(setup)
			}
			p.refusal = err
			w.points[t] = append(w.points[t], p)
		}
	}
	return nil
}

// questionOf is the same for knobs that are sure to give the same replay.
func questionOf(setup *scenario.Setup) (question, error) {
	given, used := setup.Given, &setup.Used
	// Such a floor is less than what full slots leave of the budget. It is not the same as none, under which vLLM
	// runs without the plug-in. A step-time target, and chunks that are cut to blocks, give any floor an effect.
	isIdle := used.PrefillFloor <= used.FreeFloor()-(1+used.NumSpeculativeTokens)
	if isIdle && used.StepTimeTarget == 0 && !setup.CachesStates() {
		given.PrefillFloor = min(given.PrefillFloor, 1)
	}
	knobs, err := given.MarshalJSON()
	return sha256.Sum256(knobs), err
}

// update makes new tracks from the answers, and shows them.
func (w *sweep) update() {
	w.Tracks = slices.Clone(w.Tracks)
	for t, points := range w.points {
		answers := make([]Answer, len(points))
		for i := range points {
			if answers[i] = w.answers[points[i].question]; points[i].refusal != nil {
				answers[i] = Answer{Verdict: Refused, Refusal: points[i].refusal}
			}
		}
		w.Tracks[t].Answers = answers
	}
	if w.Show != nil {
		w.Show(w.Tracks)
	}
}

// nextStops lists what to replay side by side. Each track is covered coarsely, then its boundaries are found, and
// what is left of its allowance goes to the stops between.
func (w *sweep) nextStops() (stops []Stop) {
	if first := w.First; first != nil && w.Tracks[first.Track].Answers[first.Index].Verdict == NotReplayed {
		stops = append(stops, *first)
	}
	for t := range w.Tracks {
		track := &w.Tracks[t]
		indexes := track.coarse(w.valueOf(track.Knob))
		if len(indexes) == 0 {
			indexes = track.boundaries()
		}
		if i, found := track.likeliestSurprise(); found && len(indexes) == 0 && w.spent(t) < w.Allowance {
			indexes = []int{i}
		}
		for _, i := range indexes {
			stops = append(stops, Stop{t, i})
		}
	}
	return stops
}

// valueOf is where the knob's slider stands, or 0 if that is not known.
func (w *sweep) valueOf(name string) float64 {
	knob, err := scenario.Lookup(name)
	if err != nil {
		return 0
	}
	value, _ := strconv.ParseFloat(knob.Get(w.used), 64)
	return value
}

// spent counts the different replays that a track rests on.
func (w *sweep) spent(track int) int {
	asked := map[question]bool{}
	for i, p := range w.points[track] {
		if p.refusal == nil && w.Tracks[track].Answers[i].Verdict != NotReplayed {
			asked[p.question] = true
		}
	}
	return len(asked)
}

func (w *sweep) replayAll(ctx context.Context, stops []Stop) error {
	var group errgroup.Group
	group.SetLimit(w.workers())
	asked := map[question]bool{}
	for _, stop := range stops {
		p := &w.points[stop.Track][stop.Index]
		if asked[p.question] {
			continue
		}
		asked[p.question] = true
		group.Go(func() error {
			if ctx.Err() == nil {
				w.replay(ctx, p)
			}
			return nil
		})
	}
	_ = group.Wait() // a replay's error is its answer
	return ctx.Err()
}

// workers is how many replays run at once. It leaves most of a large machine alone, and bounds their memory.
func (w *sweep) workers() int {
	const maxWorkers, maxRequests = 4, 500_000
	requests := float64(len(w.trace.Requests)) * max(w.Scenario.Users, 1)
	return max(1, min(runtime.GOMAXPROCS(0), maxWorkers, int(maxRequests/max(requests, 1))))
}

// replay answers a question. If ctx ends first, it ends the goroutine.
func (w *sweep) replay(ctx context.Context, p *point) {
	giveWay := func(int, int) {
		if ctx.Err() != nil {
			runtime.Goexit() // replay.Run would first summarise the run so far, beside the replay in front
		}
		runtime.Gosched() // or the window's thread could wait for a core until the runtime preempts this
	}
	run, err := replay.Run(ctx, w.trace, p.given, replay.Options{SkipSteps: true, Progress: giveWay})
	var answer Answer
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		answer = Answer{Verdict: Refused, Refusal: err}
	case *run.Summary.SLOMet:
		answer = Answer{Verdict: Met, SLOs: run.Summary.SLOs}
	default:
		answer = Answer{Verdict: Missed, SLOs: run.Summary.SLOs}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers[p.question] = answer
	w.replays++
	w.update()
}
