// Package workbench is the state that a front end shows: the trace, the knobs, the run
// that they gave, the pinned run, the history of changes, the jobs and the database.
// It has no widgets.
//
// A front end changes it through its methods and follows it with On. Changing the trace or
// a knob replays in the background, and the old run stays until the new one is ready; Standing
// says so meanwhile. The cuda, server and local executors never start that way: only Start
// begins a measured run. One goroutine owns a Workbench, and only Store and DatabasePath may
// be called from others.
package workbench

import (
	"slices"

	"tailroom/app/internal/job"
	"tailroom/app/internal/local"
	"tailroom/replay/fromlog"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// Change is a set of things that a listener follows.
type Change uint16

// The changes.
const (
	TraceChanged     Change = 1 << iota
	ScenarioChanged         // a knob, or what is wrong with the knobs
	RunChanged              // also for each snapshot of a measured run; see Live
	PinChanged              // the pinned run
	SelectionChanged        // the selected request
	OverlayChanged          // the extra curves
	StoreChanged            // runs or traces were added, changed or removed
	StatusChanged           // work began or ended

	// StandingChanged has every change after which Standing may differ.
	StandingChanged = TraceChanged | ScenarioChanged | RunChanged | StatusChanged
)

// Front is what a workbench needs of the front end that owns it.
type Front struct {
	Post   func(func()) // has a function called on the owner's goroutine, and does not wait for it
	Notify func(message string)
	Fail   func(error) // may get ErrMeasuring, an *UnsavedError or a *ReadError

	// Confirm asks whether to begin a measured run of the present trace and knobs.
	// If so, it calls begin with replay.Run or a function that wraps it.
	Confirm func(begin func(Runner))
	// Welcome asks for the knobs of the user's own traffic, given those that suggest themselves.
	// Nothing changes until it calls open.
	Welcome func(tr *trace.Trace, s scenario.Scenario, open func(scenario.Scenario))
}

// Workbench is the state of one front end.
type Workbench struct {
	// Loading, Replaying and Saving are the workbench's own work.
	Loading, Replaying, Saving *job.Slot
	// Trying runs the user's own engine.
	Trying *job.Slot
	// Engine is what the user last chose to try. It is never stored, so that no file can supply a program.
	Engine local.Request

	inputs
	setup   *scenario.Setup // nil when the knobs do not resolve
	problem error
	current Shown
	live    bool
	peeking bool
	history history

	front     Front
	listeners []listener
	closers   []func()
	tracked   []Tracked

	saveNext    *store.Label // for the run being replayed
	borrowedFor *trace.Trace

	selected   int
	selectedAs identity
	overlays   []overlay

	db              database
	databaseChanges int // an entry that was asked for before the last one is of no use
}

// inputs are all that the user chooses, and so all that Undo takes back.
type inputs struct {
	// Origin is the command, file or log that last gave the deployment, or nil. It may hold keys, so it is never stored.
	Origin *fromlog.Import

	traffic traffic
	knobs   scenario.Scenario
	pinned  Shown
	example *example // nil while the knobs are the user's own
}

// ReadError is why sources could not be read as a trace.
type ReadError struct {
	Sources []string
	Reading read.Options
	Cause   error
}

func (e *ReadError) Error() string { return e.Cause.Error() }
func (e *ReadError) Unwrap() error { return e.Cause }

type listener struct {
	to Change
	do func()
}

// New returns a workbench without a trace. database is "" for the default.
func New(database string, front Front) *Workbench {
	w := &Workbench{front: front, selected: -1}
	w.db.path = database
	for _, slot := range []**job.Slot{&w.Loading, &w.Replaying, &w.Saving, &w.Trying} {
		*slot = job.NewSlot(front.Post)
		(*slot).OnChanged = func() {
			if !w.isOnItsWay() {
				w.abandonSave()
			}
			w.Announce(StatusChanged)
		}
	}
	w.setKnobs(scenario.Scenario{})
	return w
}

// Busy reports whether the workbench is loading, replaying or saving.
func (w *Workbench) Busy() bool { return w.Loading.Busy() || w.Replaying.Busy() || w.Saving.Busy() }

// Tracked is the long work of one part of a front end, such as a screen's search.
type Tracked struct {
	Owner string
	Slot  *job.Slot
}

// TrackSlot makes some work known to the rest of the front end. Its start and end are announced as StatusChanged.
func (w *Workbench) TrackSlot(owner string, slot *job.Slot) {
	w.tracked = append(w.tracked, Tracked{owner, slot})
	busy := slot.Busy()
	slot.Follow(func() {
		if slot.Busy() != busy {
			busy = !busy
			w.Announce(StatusChanged)
		}
	})
	w.Announce(StatusChanged)
}

// Tracked lists what TrackSlot was given, in order.
func (w *Workbench) Tracked() []Tracked { return w.tracked }

// Idle reports whether no work of the workbench's, of an engine's or that is tracked is in flight.
func (w *Workbench) Idle() bool {
	isBusy := func(t Tracked) bool { return t.Slot.Busy() }
	return !w.Busy() && !w.Trying.Busy() && !slices.ContainsFunc(w.tracked, isBusy)
}

// On calls do after each of some changes, for as long as the workbench lives.
func (w *Workbench) On(changes Change, do func()) {
	w.listeners = append(w.listeners, listener{changes, do})
}

// Announce tells the listeners of a change. Whoever writes to the store announces StoreChanged.
func (w *Workbench) Announce(change Change) {
	for _, l := range w.listeners {
		if l.to&change != 0 {
			l.do()
		}
	}
}

// OnClose calls do when the workbench closes, before the database does.
func (w *Workbench) OnClose(do func()) { w.closers = append(w.closers, do) }

// Close stops the work in flight, lets a save finish, and closes the database.
func (w *Workbench) Close() error {
	for _, do := range w.closers {
		do()
	}
	w.listeners, w.closers = nil, nil
	w.Loading.Drop()
	w.Replaying.Drop()
	w.Trying.Drop()
	<-w.Replaying.Ended() // a GPU worker or a server's streams must not outlive the workbench
	<-w.Trying.Ended()    // nor must an engine, whose run is stored as it stops
	<-w.Saving.Ended()
	return w.db.close()
}
