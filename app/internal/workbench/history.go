package workbench

import (
	"slices"

	"tailroom/replay/result"
)

// step is the workbench as it stood before a change.
type step struct {
	inputs
	run Shown // only one that a replay would not bring back as it was
}

type history struct {
	undo, redo []step
	isOpen     bool // the last change was of the knobs, so that a drag may add to it
}

const (
	maxSteps = 200
	// maxHeldRequests bounds the traces and runs that the history keeps in memory, to about a GiB.
	maxHeldRequests = 4_000_000
	// largeRun is a number of requests. A saved estimate with more is replayed, and not held.
	largeRun = 200_000
)

// step is a snapshot without a run that a replay would bring back.
func (w *Workbench) step() step {
	s := w.snapshot()
	if c := s.run; c.Run != nil {
		isStored := c.Entry != nil && len(c.Run.Requests) <= largeRun
		if !isStored && c.Trace != nil && c.Run.Timing != result.Measured {
			s.run = Shown{}
		}
	}
	return s
}

// snapshot is a step that holds the run of its inputs, whatever kind that is.
func (w *Workbench) snapshot() step {
	if w.isOfInputs() {
		return step{w.inputs, w.current}
	}
	return step{inputs: w.inputs}
}

// record is called before a change, which Undo then takes back.
func (w *Workbench) record() {
	w.history = history{undo: newest(append(w.history.undo, w.step()))}
}

// newest drops the oldest steps until the rest are few and small enough. The last always stays.
func newest(steps []step) []step {
	held, seen := 0, map[any]bool{}
	hold := func(what any, requests int) {
		if !seen[what] {
			seen[what], held = true, held+requests
		}
	}
	for i, s := range slices.Backward(steps) {
		if tr := s.traffic.trace; tr != nil {
			hold(tr, len(tr.Requests))
		}
		for _, run := range []*result.Run{s.run.Run, s.pinned.Run} {
			if run != nil {
				hold(run, len(run.Requests))
			}
		}
		if kept := len(steps) - i; kept > 1 && (kept > maxSteps || held > maxHeldRequests) {
			return slices.Delete(steps, 0, i+1)
		}
	}
	return steps
}

// CanUndo reports whether there is a change to take back.
func (w *Workbench) CanUndo() bool { return len(w.history.undo) > 0 }

// Undo takes back the last change of the trace, the knobs or the pin.
func (w *Workbench) Undo() { w.travel(&w.history.undo, &w.history.redo) }

// Redo takes back the last Undo.
func (w *Workbench) Redo() { w.travel(&w.history.redo, &w.history.undo) }

func (w *Workbench) travel(from, to *[]step) {
	last := len(*from) - 1
	if last < 0 {
		return
	}
	target := (*from)[last]
	if target.traffic.trace != w.traffic.trace && w.refuseWhileLive() {
		return
	}
	*to = append(*to, w.step())
	*from = slices.Delete(*from, last, last+1)
	w.history.isOpen = false
	w.goTo(target)
}

func (w *Workbench) goTo(target step) {
	w.Peek(false)
	w.Loading.Drop()
	change := w.takeTraffic(target.traffic) | ScenarioChanged | PinChanged
	w.inputs = target.inputs
	w.setKnobs(target.knobs)
	if !w.live {
		switch {
		case target.run.Run != nil:
			w.current, change = target.run, change|RunChanged
		case w.pinned.Run != nil && w.isOf(w.pinned):
			w.current, change = w.pinned, change|RunChanged
		}
	}
	w.replay()
	w.Announce(change)
}

// eachHeld visits every run that the workbench holds, those of its history too.
func (w *Workbench) eachHeld(visit func(*Shown)) {
	visitInputs := func(in *inputs) {
		if visit(&in.pinned); in.example != nil && in.example.lent != nil {
			visit(&in.example.lent.run)
			visit(&in.example.lent.pinned)
		}
	}
	visit(&w.current)
	visitInputs(&w.inputs)
	for _, steps := range [][]step{w.history.undo, w.history.redo} {
		for i := range steps {
			visit(&steps[i].run)
			visitInputs(&steps[i].inputs)
		}
	}
}
