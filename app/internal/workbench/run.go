package workbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
	"tailroom/internal/figure"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// Shown is a run with what belongs to it. All its fields are nil when there is no run.
type Shown struct {
	Run    *result.Run
	Charts *chart.Run
	Trace  *trace.Trace // that it replayed; nil if that was not kept
	Entry  *store.Entry // nil until it is saved

	IsSnapshot bool // of the measured run in progress
}

func shown(run *result.Run, tr *trace.Trace, entry *store.Entry) Shown {
	if run == nil {
		return Shown{}
	}
	return Shown{Run: run, Charts: chart.Of(run), Trace: tr, Entry: entry}
}

// Current is the run that shows, with its trace and entry. It may lag the knobs; see Standing.
func (w *Workbench) Current() Shown {
	if w.peeking {
		return w.pinned
	}
	return w.current
}

// Run is the run that shows, or nil before the first.
func (w *Workbench) Run() *result.Run { return w.Current().Run }

// Live reports whether a measured run is in progress. The current run is then a snapshot of it.
func (w *Workbench) Live() bool { return w.live }

func (w *Workbench) show(s Shown) {
	w.current = s
	w.Announce(RunChanged)
}

// Runner makes a run, as replay.Run does.
type Runner func(context.Context, *trace.Trace, scenario.Scenario, replay.Options) (*result.Run, error)

// Measures reports whether the chosen executor takes real time, and so waits for Start.
func (w *Workbench) Measures() bool { return w.knobs.TakesRealTime() }

// replay brings the run up to the trace and knobs, where that needs no asking.
func (w *Workbench) replay() {
	w.abandonSave()
	w.Peek(false)
	if !w.live && !w.traffic.suits(&w.knobs) {
		w.Replaying.Drop()
		w.reread()
		return
	}
	w.replayAsRead()
}

func (w *Workbench) replayAsRead() {
	switch {
	case w.live:
	case w.traffic.trace == nil || w.problem != nil || w.Measures() || w.isOfInputs():
		w.front.Notify("") // what it said of the last replay is not of these knobs
		w.Replaying.Drop()
	default:
		w.begin(replay.Run)
	}
}

// Start replays now. For a measured run it asks first.
func (w *Workbench) Start() {
	switch {
	case w.live:
	case w.traffic.trace == nil:
		w.front.Fail(errors.New("there is no trace to replay; open one first"))
	case w.problem != nil:
		w.front.Fail(w.problem)
	case !w.traffic.suits(&w.knobs):
		w.reread()
	case w.Measures():
		w.front.Confirm(w.begin)
	default:
		w.begin(replay.Run)
	}
}

// Stop ends the replay in flight. A measured run keeps what it has measured.
func (w *Workbench) Stop() { w.Replaying.Cancel() }

func (w *Workbench) begin(runner Runner) {
	if w.live || w.traffic.trace == nil {
		return
	}
	tr, s, measured, began := w.traffic.trace, w.Scenario(), w.Measures(), time.Now()
	label := "Replaying"
	if w.live = measured; measured {
		label = "Measuring"
	}
	job.Start(w.Replaying, label, func(ctx context.Context, report job.Report) (*result.Run, error) {
		options := replay.Options{Progress: func(ended, offered int) { report(int64(ended), int64(offered)) }}
		if measured {
			options.Snapshot = func(run *result.Run) { w.front.Post(func() { w.showSnapshot(run, tr, s) }) }
		}
		return runner(ctx, tr, s, options)
	}, func(run *result.Run, err error) {
		if measured {
			w.followCard(run, s)
			w.measurementEnded(run, tr, err)
		} else {
			w.replayEnded(run, tr, time.Since(began), err)
		}
	})
}

// followCard makes the knobs name the GPU that a run is measured on, which need not be the one that they asked for.
func (w *Workbench) followCard(run *result.Run, asked scenario.Scenario) {
	if run != nil && Same(asked, w.knobs) {
		asked.GPU = run.Setup.Given.GPU
		w.SetScenario(asked)
	}
}

func (w *Workbench) showSnapshot(run *result.Run, tr *trace.Trace, asked scenario.Scenario) {
	if w.live {
		w.followCard(run, asked)
		s := shown(run, tr, nil)
		s.IsSnapshot = true
		w.show(s)
	}
}

func (w *Workbench) replayEnded(run *result.Run, tr *trace.Trace, took time.Duration, err error) {
	if err != nil {
		w.abandonSave()
	}
	label := w.saveNext
	w.saveNext = nil
	switch {
	case errors.Is(err, context.Canceled):
		w.front.Notify("The replay was cancelled.")
	case errors.As(err, new(*scenario.Error)):
		// Some faults, such as an SLO for an unknown class, show only against the trace.
		w.problem = err
		w.Announce(ScenarioChanged)
	case err != nil:
		w.front.Fail(err)
	default:
		requests := figure.Plural(len(run.Requests), "request")
		w.front.Notify(fmt.Sprintf("Replayed %s in %s.", requests, result.Latency(took)))
		if w.show(shown(run, tr, nil)); label != nil {
			w.SaveShown(w.current, *label)
		}
	}
}

// measurementEnded keeps whatever was measured. It saves it too, since the next replay would replace it.
func (w *Workbench) measurementEnded(run *result.Run, tr *trace.Trace, err error) {
	w.live = false
	if err != nil && !errors.Is(err, context.Canceled) {
		w.front.Fail(err)
	}
	isKept, whole := run != nil && len(run.Requests) > 0, w.current
	if whole.IsSnapshot = false; isKept {
		whole = shown(run, tr, nil)
	}
	w.eachHeld(func(held *Shown) {
		if held.IsSnapshot { // pinned, or held for an undo
			*held = whole
		}
	})
	w.current = whole
	if w.Announce(RunChanged | PinChanged); isKept {
		w.SaveShown(whole, store.Label{})
	}
}

// ShowRun puts a finished run on the charts with its knobs, and replays nothing.
// Without its trace the knobs can be seen but not turned. entry is nil for a run that is not stored.
func (w *Workbench) ShowRun(run *result.Run, tr *trace.Trace, entry *store.Entry) {
	if w.refuseWhileLive() {
		return
	}
	w.abandonSave()
	w.Loading.Drop()
	w.Replaying.Drop()
	pinned := w.pinned
	change := w.take(traffic{trace: tr}, run.Trace.Name, run.Setup.Given)
	if pinned.Run != nil && pinned.Run.Trace.SameTraffic(run.Trace) {
		w.pinned = pinned
	}
	w.current = shown(run, tr, entry)
	w.Announce(change | RunChanged)
}

// ErrMeasuring refuses what would disturb a measured run.
var ErrMeasuring = errors.New("a measured run is in progress; stop it first")

func (w *Workbench) refuseWhileLive() bool {
	if w.live {
		w.front.Fail(ErrMeasuring)
	}
	return w.live
}
