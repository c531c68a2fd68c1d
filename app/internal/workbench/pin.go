package workbench

import (
	"tailroom/replay/result"
	"tailroom/store"
)

// Baseline is the pinned run, with its trace and entry.
func (w *Workbench) Baseline() Shown { return w.pinned }

// Pinned is the baseline, or nil.
func (w *Workbench) Pinned() *result.Run { return w.pinned.Run }

// PinCurrent makes the current run the baseline, if it is of the present trace and knobs, and reports whether it was.
func (w *Workbench) PinCurrent() bool {
	if !w.isOfInputs() {
		return false
	}
	w.pin(w.current)
	return true
}

// Pin makes a run the baseline, or takes the baseline away for nil. entry is nil for a run that is not stored.
func (w *Workbench) Pin(run *result.Run, entry *store.Entry) { w.pin(shown(run, nil, entry)) }

func (w *Workbench) pin(s Shown) {
	if s.Run != w.pinned.Run {
		w.record()
	}
	w.Peek(false)
	w.pinned = s
	w.Announce(PinChanged)
}

// Peek shows the pinned run in place of the current one, until it is called with false or anything is changed.
func (w *Workbench) Peek(on bool) {
	if on = on && !w.live && w.pinned.Run != nil && w.pinned.Run != w.current.Run; on != w.peeking {
		w.peeking = on
		w.Announce(RunChanged)
	}
}
