package workbench

// Standing is how the run that shows relates to the trace and knobs beside it.
type Standing uint8

// The standings. Under all but Current and Measuring, the run must not pass for that of the present inputs.
const (
	Current        Standing = iota // it is of the present trace and knobs
	Measuring                      // it is of them too, and a measured run is in progress
	MeasuringOther                 // that run has no snapshot yet, or the knobs have changed since it began
	Peeking                        // it is the pinned run, for a moment
	Pending                        // the right one is on its way
	Refused                        // the knobs cannot be replayed; see Problem
	NoTrace                        // there is nothing to replay
	NotMeasured                    // the executor waits for Start
	NotReplayed                    // the replay was cancelled or failed
)

// Standing says whether the run that shows belongs to the present trace and knobs, and if not, why.
func (w *Workbench) Standing() Standing {
	switch {
	case w.live && w.isOfInputs():
		return Measuring
	case w.live:
		return MeasuringOther
	case w.peeking:
		return Peeking
	case w.isOfInputs():
		return Current
	case w.problem != nil:
		return Refused
	case w.isOnItsWay() || w.Loading.Busy() && w.traffic.trace == nil:
		return Pending
	case w.traffic.trace == nil:
		return NoTrace
	case w.Measures():
		return NotMeasured
	}
	return NotReplayed
}

// isOnItsWay reports whether a replay is in flight, or will be once the trace has been read again.
func (w *Workbench) isOnItsWay() bool {
	return w.Replaying.Busy() || w.Loading.Busy() && !w.traffic.suits(&w.knobs) && !w.Measures()
}

// UpToDate reports whether the run that shows is of the present trace and knobs.
func (w *Workbench) UpToDate() bool { return !w.peeking && w.isOfInputs() }

func (w *Workbench) isOfInputs() bool { return w.isOf(w.current) }

func (w *Workbench) isOf(s Shown) bool {
	return s.Run != nil && s.Trace == w.traffic.trace && Same(s.Run.Setup.Given, w.knobs)
}

// CanSave reports whether there is a run of the present trace and knobs, or soon will be.
func (w *Workbench) CanSave() bool {
	standing := w.Standing()
	return standing == Current || standing == Pending && w.traffic.trace != nil
}
