package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/ui/kit"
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
}

func shown(run *result.Run, tr *trace.Trace, entry *store.Entry) Shown {
	if run == nil {
		return Shown{}
	}
	return Shown{Run: run, Charts: chart.Of(run), Trace: tr, Entry: entry}
}

// Current is the run on the charts, with its trace and entry.
func (b *Bench) Current() Shown { return b.current }

// Baseline is the pinned run, with its trace and entry.
func (b *Bench) Baseline() Shown { return b.pinned }

// UpToDate reports whether the current run is of the present trace and knobs.
func (b *Bench) UpToDate() bool {
	c := b.current
	return c.Run != nil && c.Trace == b.traffic.trace && same(c.Run.Setup.Given, b.knobs.given)
}

// Live reports whether a measured run is in progress. The current run is then a snapshot of it.
func (b *Bench) Live() bool { return b.live }

func (b *Bench) show(s Shown) {
	b.current = s
	if s.Run != nil {
		b.Time.SetSpan(s.Charts.Span())
		if b.Time.View().Replica > len(s.Run.Replicas) {
			b.Time.SetReplica(0)
		}
	}
	b.Announce(RunChanged)
}

// PinCurrent makes the current run the baseline.
func (b *Bench) PinCurrent() {
	b.pinned = b.current
	b.Announce(PinChanged)
}

// Pin makes a run the baseline, or takes the baseline away for nil. entry is nil for a run that is not stored.
func (b *Bench) Pin(run *result.Run, entry *store.Entry) {
	b.pinned = shown(run, nil, entry)
	b.Announce(PinChanged)
}

// Runner makes a run, as replay.Run does.
type Runner func(context.Context, *trace.Trace, scenario.Scenario, replay.Options) (*result.Run, error)

// Gate asks the user whether to begin a measured run of the workbench's trace
// and knobs. If so, it calls begin with replay.Run or a function that wraps it.
type Gate func(b *Bench, begin func(Runner))

// Measures reports whether the chosen executor takes real time, and so waits for Start.
func (b *Bench) Measures() bool { return b.knobs.given.TakesRealTime() }

// replay brings the run up to the trace and knobs, where that needs no asking.
func (b *Bench) replay() {
	b.abandonSave()
	switch {
	case b.live:
	case b.traffic.trace == nil || b.knobs.problem != nil || b.Measures():
		b.Replaying.Drop()
	default:
		b.begin(replay.Run)
	}
}

// Start replays now. For a measured run it asks first.
func (b *Bench) Start() {
	kit.CommitTyping(b.Window)
	switch {
	case b.live:
	case b.traffic.trace == nil:
		b.Fail(errors.New("there is no trace to replay; open one first"))
	case b.knobs.problem != nil:
		b.Fail(b.knobs.problem)
	case !b.Measures():
		b.begin(replay.Run)
	case b.options.Gates[b.Setup().Used.Executor] != nil:
		b.options.Gates[b.Setup().Used.Executor](b, b.begin)
	default:
		message := fmt.Sprintf("This runs %s on the %s executor, and takes real time.",
			figure.Plural(len(b.traffic.trace.Requests), "request"), b.Setup().Used.Executor)
		kit.Confirm(b.Window, "Start a measured run?", message, kit.Action{Label: "Start", Do: func() { b.begin(replay.Run) }})
	}
}

// Stop ends the replay in flight. A measured run keeps what it has measured.
func (b *Bench) Stop() { b.Replaying.Cancel() }

func (b *Bench) begin(runner Runner) {
	if b.live || b.traffic.trace == nil {
		return
	}
	tr, s, measured, began := b.traffic.trace, b.Scenario(), b.Measures(), time.Now()
	label := "Replaying"
	if b.live = measured; measured {
		label = "Measuring"
	}
	kit.Start(b.Replaying, label, func(ctx context.Context, report kit.Report) (*result.Run, error) {
		options := replay.Options{Progress: func(ended, offered int) { report(int64(ended), int64(offered)) }}
		if measured {
			options.Snapshot = func(run *result.Run) { fyne.Do(func() { b.showSnapshot(run, tr) }) }
		}
		return runner(ctx, tr, s, options)
	}, func(run *result.Run, err error) {
		if measured {
			b.measurementEnded(run, tr, err)
		} else {
			b.replayEnded(run, tr, time.Since(began), err)
		}
	})
}

func (b *Bench) showSnapshot(run *result.Run, tr *trace.Trace) {
	if b.live {
		b.show(shown(run, tr, nil))
	}
}

func (b *Bench) replayEnded(run *result.Run, tr *trace.Trace, took time.Duration, err error) {
	label := b.saveNext
	b.saveNext = nil
	switch {
	case errors.Is(err, context.Canceled):
		b.Notify("The replay was cancelled.")
	case errors.As(err, new(*scenario.Error)):
		// Some faults, such as an SLO for an unknown class, show only against the trace.
		b.knobs.problem = err
		b.Announce(ScenarioChanged)
	case err != nil:
		b.Fail(err)
	default:
		b.Notify(fmt.Sprintf("Replayed %s in %s.", figure.Plural(len(run.Requests), "request"), result.Latency(took)))
		if b.show(shown(run, tr, nil)); label != nil {
			b.Save(*label)
		}
	}
}

// measurementEnded keeps whatever was measured. It saves it too, since the next replay would replace it.
func (b *Bench) measurementEnded(run *result.Run, tr *trace.Trace, err error) {
	b.live = false
	if err != nil && !errors.Is(err, context.Canceled) {
		b.Fail(err)
	}
	if run != nil && len(run.Requests) > 0 {
		b.show(shown(run, tr, nil))
		b.Save(store.Label{})
	}
	b.Announce(StatusChanged)
}

// ShowRun puts a finished run on the charts with its knobs, and replays nothing.
// Without its trace the knobs can be seen but not turned. entry is nil for a run that is not stored.
func (b *Bench) ShowRun(run *result.Run, tr *trace.Trace, entry *store.Entry) {
	if b.refuseWhileLive() {
		return
	}
	b.abandonSave()
	b.Loading.Drop()
	b.Replaying.Drop()
	change := b.takeTraffic(traffic{trace: tr})
	b.knobs.set(run.Setup.Given, false)
	b.show(shown(run, tr, entry))
	b.Announce(change | ScenarioChanged)
}

func (b *Bench) refuseWhileLive() bool {
	if b.live {
		b.Fail(errors.New("a measured run is in progress; stop it first"), kit.Action{Label: "Stop", Do: b.Stop})
	}
	return b.live
}
