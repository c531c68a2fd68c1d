package workbench

import (
	"context"
	"errors"
	"slices"

	"tailroom/app/internal/input"
	"tailroom/app/internal/job"
	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// traffic is the trace, and how to read it again.
type traffic struct {
	trace   *trace.Trace
	report  *read.Report
	sources []string
	reading read.Options

	clockStart string // of the input that the trace was read as

	seed          int // the knobs that act when a trace is read, as they were then
	hashBlockSize int
}

func trafficOf(in *input.Input, sources []string, reading read.Options) traffic {
	return traffic{trace: in.Trace, report: in.Report, sources: sources, reading: reading, clockStart: in.ClockStart()}
}

// readUnder notes the knobs that the trace was read under.
func (t traffic) readUnder(s *scenario.Scenario) traffic {
	if t.sources == nil && t.trace != nil && input.IsSample([]string{t.trace.Source}) {
		t.sources = []string{t.trace.Source}
	}
	t.seed, t.hashBlockSize = s.Seed, s.HashBlockSize
	return t
}

// suits reports whether the trace is what its sources would give under some knobs.
func (t traffic) suits(s *scenario.Scenario) bool {
	return len(t.sources) == 0 || t.seed == s.Seed && t.hashBlockSize == s.HashBlockSize
}

// Trace is the traffic on the workbench, or nil.
func (w *Workbench) Trace() *trace.Trace { return w.traffic.trace }

// Report says how the trace's files were read. It is nil for any other trace.
func (w *Workbench) Report() *read.Report { return w.traffic.report }

// ClockStart is that of input.Input. It is not known of a part that was taken from the files.
func (w *Workbench) ClockStart() string { return w.traffic.clockStart }

// Sources are what OpenSources read the trace from, and how. Any other trace has none.
func (w *Workbench) Sources() ([]string, read.Options) { return w.traffic.sources, w.traffic.reading }

func (w *Workbench) takeTraffic(t traffic) Change {
	if t.trace == w.traffic.trace {
		return 0
	}
	w.traffic, w.selected, w.overlays = t, -1, nil
	return TraceChanged | SelectionChanged | OverlayChanged
}

// take changes the trace and knobs as one step of undo. The pin stays with the trace that it was of.
func (w *Workbench) take(t traffic, name string, s scenario.Scenario) Change {
	w.Peek(false)
	isOther := t.trace != w.traffic.trace || t.trace == nil
	switch {
	case w.traffic.trace == nil && w.current.Run == nil:
		w.history = history{} // there is nothing to go back to
	case isOther || !Same(s, w.knobs):
		w.record()
	}
	if isOther {
		w.example, w.pinned = w.exampleFor(t.trace, name, s), Shown{}
	}
	change := ScenarioChanged | PinChanged | w.takeTraffic(t.readUnder(&s))
	w.setKnobs(s)
	return change
}

func (w *Workbench) open(t traffic, s scenario.Scenario) { w.openAs(t, s, func() {}) }

// openAs is open, with a last word on the inputs before anyone hears of them.
func (w *Workbench) openAs(t traffic, s scenario.Scenario, amend func()) {
	if w.refuseWhileLive() {
		return
	}
	w.Loading.Drop()
	change := w.take(t, t.trace.Name, s)
	amend()
	w.replay()
	w.Announce(change)
}

// Open puts a trace and knobs on the workbench, and replays them. A trace that
// was there before comes back with what was known of it, such as its files.
func (w *Workbench) Open(tr *trace.Trace, s scenario.Scenario) {
	t := traffic{trace: tr}
	for _, earlier := range w.history.undo {
		if earlier.traffic.trace == tr && earlier.traffic.suits(&s) {
			t = earlier.traffic
		}
	}
	w.open(t, s)
}

// SetTrace changes the traffic and keeps the knobs, as for a part or a mix of it. report may be nil.
func (w *Workbench) SetTrace(tr *trace.Trace, report *read.Report) {
	example := w.example
	w.openAs(traffic{trace: tr, report: report}, w.knobs, func() { w.example = example })
}

// OpenOwn opens the user's own traffic, once the front end has asked for its knobs.
func (w *Workbench) OpenOwn(tr *trace.Trace) {
	if !w.refuseWhileLive() {
		w.welcome(traffic{trace: tr}, nil)
	}
}

// welcome is given the knobs that the traffic was read under, if it was.
func (w *Workbench) welcome(t traffic, readUnder *scenario.Scenario) {
	w.front.Welcome(t.trace, w.KnobsForNewTraffic(), func(s scenario.Scenario) {
		w.openAs(t, s, func() {
			if w.example = nil; readUnder != nil {
				w.traffic = w.traffic.readUnder(readUnder)
			}
		})
	})
}

// Loader reads a trace with its knobs. It is called in the background.
type Loader func(context.Context, input.Options) (*input.Input, error)

// Load opens what a function reads, in the background and with progress.
func (w *Workbench) Load(load Loader, failed func(error)) {
	w.load(load, failed, func(in *input.Input) { w.open(trafficOf(in, nil, read.Options{}), in.Scenario) })
}

func (w *Workbench) load(load Loader, failed func(error), loaded func(*input.Input)) {
	job.Start(w.Loading, "Reading", func(ctx context.Context, report job.Report) (*input.Input, error) {
		return load(ctx, input.Options{Store: w.Store, Progress: func(p read.Progress) { report(p.Done, p.Total) }})
	}, func(in *input.Input, err error) {
		switch {
		case errors.Is(err, context.Canceled):
			w.front.Notify("Reading was cancelled.")
		case err != nil:
			failed(err)
		default:
			loaded(in)
		}
	})
}

func (w *Workbench) read(sources []string, reading read.Options, s scenario.Scenario, loaded func(traffic)) {
	if len(sources) == 0 || w.refuseWhileLive() {
		return
	}
	w.load(func(ctx context.Context, o input.Options) (*input.Input, error) {
		return input.Open(ctx, sources, reading, s, o)
	}, func(err error) {
		w.abandonSave()
		w.front.Fail(&ReadError{sources, reading, err})
	}, func(in *input.Input) { loaded(trafficOf(in, sources, reading)) })
}

// OpenSample opens a sample with its own knobs.
func (w *Workbench) OpenSample(name string) {
	w.OpenSources([]string{sample.Prefix + name}, read.Options{})
}

// OpenSources reads a sample:NAME, which brings its own knobs, or files as one trace. Files
// that are open already keep their knobs, and for others the front end asks.
func (w *Workbench) OpenSources(sources []string, reading read.Options) {
	switch s := w.KnobsForNewTraffic(); {
	case input.IsSample(sources):
		brought, err := input.SampleKnobs(sources[0])
		if err != nil {
			w.front.Fail(err)
			return
		}
		w.OpenWith(sources, reading, brought)
	case slices.Equal(sources, w.traffic.sources):
		w.OpenWith(sources, reading, s)
	default:
		w.read(sources, reading, s, func(t traffic) { w.welcome(t, &s) })
	}
}

// OpenWith is OpenSources for knobs that are settled.
func (w *Workbench) OpenWith(sources []string, reading read.Options, s scenario.Scenario) {
	w.read(sources, reading, s, func(t traffic) { w.open(t, s) })
}

// reread follows a knob that acts when the trace is read. It is part of that knob's change, so the pin stays.
func (w *Workbench) reread() {
	s := w.knobs
	w.read(w.traffic.sources, w.traffic.reading, s, func(t traffic) {
		if w.live || !t.readUnder(&s).suits(&w.knobs) {
			return // the knob has gone back meanwhile
		}
		change := w.takeTraffic(t.readUnder(&s))
		w.replayAsRead()
		w.Announce(change)
	})
}
