package engine

import "time"

// attribute gives the time not yet accounted for, up to t, to one cause.
func (req *request) attribute(cause Cause, t time.Duration) {
	if req.awaitsFirstToken() {
		req.record.Parts[cause] += t - req.accountedTo
	}
	req.accountedTo = t
}

// attributeStep accounts for a running prompt's time up to t in the current step.
// A chunk below what it would get alone is prefill only in that proportion.
func (req *request) attributeStep(t time.Duration) {
	switch {
	case req.computedTokens < req.recomputeUntil:
		req.attribute(CausePreempted, t)
	case req.scheduledTokens >= req.tokensAlone:
		req.attribute(CausePrefill, t)
	default:
		own := time.Duration(float64(t-req.accountedTo) * float64(req.scheduledTokens) / float64(req.tokensAlone))
		req.attribute(CausePrefill, req.accountedTo+own)
		req.attribute(req.shortBy, t)
	}
}

// waitClock is how long a lane has waited for each cause. A request's share
// of that is the clock's reading as it leaves, less the reading as it came.
type waitClock struct {
	spent [NumCauses]time.Duration // up to since
	cause Cause                    // from then on
	since time.Duration
}

// addTo adds the reading at t, times sign.
func (c *waitClock) addTo(parts *[NumCauses]time.Duration, t, sign time.Duration) {
	for cause := range c.spent {
		parts[cause] += sign * c.spent[cause]
	}
	parts[c.cause] += sign * (t - c.since)
}

// laneWaits is a lane's clock. Requests that come while its cause stays the same share one copy.
type laneWaits struct {
	clock  *waitClock
	shared bool
}

func (w *laneWaits) snapshot() *waitClock {
	w.shared = true
	return w.clock
}

func (w *laneWaits) setCause(cause Cause, now time.Duration) {
	if cause == w.clock.cause {
		return
	}
	if w.shared {
		w.clock, w.shared = new(*w.clock), false
	}
	c := w.clock
	c.spent[c.cause] += now - c.since
	c.cause, c.since = cause, now
}
