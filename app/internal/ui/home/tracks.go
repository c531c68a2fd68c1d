package home

import (
	"context"
	"slices"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/job"
	"tailroom/app/internal/sweep"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// tracks keeps the main sliders painted with where the SLOs are met. It sweeps only while nothing else works.
type tracks struct {
	b       *bench.Bench
	sliders []*slider
	inSight func() bool
	changed func()

	slot    *job.Slot
	sweeper *sweep.Sweeper
	trace   *trace.Trace
	knobs   scenario.Scenario
	first   *sweep.Stop // that the user is looking at

	swept     bool // the present trace and knobs
	allowance int  // of a sweep of them
	costly    bool // too much so to sweep unasked
	insisted  bool // on painting this trace, whatever it costs
}

// slider is a main slider with what was last painted on it.
type slider struct {
	control   *kit.Knob
	track     sweep.Track
	outOfDate bool
}

const (
	// restBeforeSweep lets the charts of a replay be drawn, and a user who is still turning knobs go on.
	restBeforeSweep = 250 * time.Millisecond
	// paintEvery spares the window a frame for each short replay.
	paintEvery = 200 * time.Millisecond
)

// follow begins to follow the workbench. The sliders must have their stops before it hears of a change.
func (t *tracks) follow() {
	t.slot = job.NewSlot(fyne.Do)
	t.b.On(workbench.TraceChanged|workbench.ScenarioChanged, t.inputsChanged)
	t.b.On(workbench.RunChanged|workbench.StatusChanged, t.consider)
	t.b.OnClose(kit.FollowDialogs(t.b.Window, t.consider))
	t.b.OnClose(func() {
		t.slot.Drop()
		<-t.slot.Ended()
	})
	t.inputsChanged()
}

func (t *tracks) inputsChanged() {
	t.slot.Drop()
	knobs, isOtherTrace := t.b.Scenario(), t.sweeper == nil || t.b.Trace() != t.trace
	if isOtherTrace {
		t.trace, t.sweeper, t.insisted = t.b.Trace(), sweep.New(t.b.Trace()), false
	}
	t.allowance, t.costly = t.sweeper.Afford(&knobs, len(t.sliders))
	mayHaveVerdicts := len(knobs.SLOs) > 0 && !t.b.Measures()
	for _, s := range t.sliders {
		name, stops := s.control.Name(), s.control.Slider.Stops()
		holds := sweep.Holds(name, &t.knobs, &knobs)
		if isOtherTrace || !slices.Equal(stops, s.track.Values) || !holds && !mayHaveVerdicts {
			s.paint(sweep.Track{Knob: name, Values: stops}, false)
		} else if !holds {
			s.paint(s.track, s.track.Answers != nil)
		}
	}
	t.knobs, t.swept, t.first = knobs, false, nil
	t.consider()
}

func (s *slider) paint(track sweep.Track, outOfDate bool) {
	s.track, s.outOfDate = track, outOfDate
	var marks []kit.Mark
	for _, answer := range track.Answers {
		marks = append(marks, [...]kit.Mark{
			sweep.NotReplayed: kit.MarkNone, sweep.Met: kit.MarkMet,
			sweep.Missed: kit.MarkMissed, sweep.Refused: kit.MarkRefused,
		}[answer.Verdict])
	}
	s.control.Slider.Paint(marks, outOfDate)
	s.control.Remark("")
}

// mayRun is false also after a replay that the user has cancelled. Refused knobs are swept, to show the way out.
func (t *tracks) mayRun() bool {
	if t.trace == nil || t.trace != t.b.Trace() || !t.b.Idle() || t.b.Measures() {
		return false
	}
	return t.b.Standing() != workbench.NotReplayed && t.inSight() && !kit.HasDialog(t.b.Window)
}

// consider starts or stops the sweep, as the workbench now stands.
func (t *tracks) consider() {
	switch {
	case t.swept:
	case !t.mayRun():
		t.slot.Drop()
	case !t.slot.Busy():
		t.start()
	}
	t.changed()
}

func (t *tracks) start() {
	request := sweep.Request{Scenario: t.knobs, Allowance: t.allowance, First: t.first}
	if t.costly && !t.insisted {
		request.Allowance = 0
	}
	for _, s := range t.sliders {
		request.Tracks = append(request.Tracks, s.track)
	}
	sweeper := t.sweeper
	job.Start(t.slot, "", func(ctx context.Context, _ job.Report) ([]sweep.Track, error) {
		if err := job.Rest(ctx, restBeforeSweep); err != nil {
			return nil, err
		}
		var painted time.Time
		request.Show = func(tracks []sweep.Track) {
			if time.Since(painted) >= paintEvery {
				painted = time.Now()
				fyne.Do(func() { t.paintUnless(ctx.Err(), tracks) })
			}
		}
		return sweeper.Run(ctx, request)
	}, func(tracks []sweep.Track, err error) {
		t.swept = err == nil
		t.paintUnless(err, tracks)
	})
}

func (t *tracks) paintUnless(cancelled error, tracks []sweep.Track) {
	if cancelled != nil {
		return
	}
	for i, s := range t.sliders {
		s.paint(tracks[i], false)
		if untried := tracks[i].Unsettled(); t.swept && untried > 0 { // or the track would seem to say that none works
			s.control.Remark(figure.Count(untried) + " untried")
		}
	}
	t.changed()
}

// replays reports whether stops are replayed at all, as the workbench now stands.
func (t *tracks) replays() bool {
	return t.trace != nil && len(t.knobs.SLOs) > 0 && !t.b.Measures() && (!t.costly || t.insisted)
}

// ask has a stop replayed that the finished sweep left out.
func (t *tracks) ask(stop sweep.Stop) {
	if t.swept && t.replays() && t.sliders[stop.Track].track.Answers[stop.Index].Verdict == sweep.NotReplayed {
		t.first = &stop
		t.again()
	}
}

// insist has the tracks of a costly trace painted, or no longer.
func (t *tracks) insist(insisted bool) {
	t.insisted = insisted
	t.again()
}

func (t *tracks) again() {
	t.slot.Drop()
	t.swept = false
	t.consider()
}

func (t *tracks) isOutOfDate() bool {
	return slices.ContainsFunc(t.sliders, func(s *slider) bool { return s.outOfDate })
}

// TracksPainted reports whether the sliders' tracks are finished for the present trace and knobs.
func (s *Screen) TracksPainted() bool { return s.panel.tracks.swept }
