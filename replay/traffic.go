package replay

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/internal/version"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// traffic is a trace as a scenario offers it: when each request comes, in which
// class, and how long its client waits.
type traffic struct {
	trace   *trace.Trace
	setup   *scenario.Setup
	classes *scenario.Classification
}

// lastArrival keeps every time on the clock far from overflow.
const lastArrival = 100 * 365 * 24 * time.Hour

func newTraffic(tr *trace.Trace, setup *scenario.Setup) (*traffic, error) {
	if len(tr.Requests) == 0 {
		return nil, &scenario.Error{Message: fmt.Sprintf("%s holds no requests", tr.Name)}
	}
	s := &setup.Used
	if float64(tr.Requests[len(tr.Requests)-1].Arrival)/s.Load > float64(lastArrival) {
		return nil, &scenario.Error{Knobs: []string{"load"}, Message: fmt.Sprintf("at load %g the trace would last over a hundred years", s.Load)}
	}
	if len(tr.HashIDs) > 0 {
		s.HashBlockSize = cmp.Or(s.HashBlockSize, tr.HashBlockSize, 512)
	}
	classes, err := setup.Classify(tr)
	return &traffic{trace: tr, setup: setup, classes: classes}, err
}

func (t *traffic) len() int { return len(t.trace.Requests) }

// arrival is when a request comes in open loop.
func (t *traffic) arrival(id int) time.Duration {
	at, load := t.trace.Requests[id].Arrival, t.setup.Used.Load
	if load == 1 {
		return at
	}
	return time.Duration(math.Round(float64(at) / load))
}

// request is the one of that id, sent at a given time. Its deadlines are the
// client's: load changes when clients come, and not how patient they are.
func (t *traffic) request(id int, at time.Duration) engine.Request {
	r, s := &t.trace.Requests[id], &t.setup.Used
	class := &t.classes.Classes[t.classes.Of[id]]
	after := func(patience time.Duration) time.Duration {
		if patience == 0 {
			return engine.Forever
		}
		return at + patience
	}
	req := engine.Request{
		ID: int32(id), Arrival: at, Prompt: r.Input, Output: r.Output, MaxTokens: r.MaxTokens,
		Priority: int32(class.Priority), Class: t.classes.Of[id], Prefix: t.trace.Prefix(r), CancelAt: engine.Forever,
		AcceptedDrafts: t.trace.AcceptedDraftsOf(r),
		FirstTokenBy:   after(cmp.Or(class.TTFTTimeout, s.TTFTTimeout)), FinishBy: after(cmp.Or(class.Timeout, s.Timeout)),
	}
	if r.HasPriority {
		req.Priority = r.Priority
	}
	if r.Cancel != trace.None {
		req.CancelAt = at + min(max(0, r.Cancel-r.Arrival), lastArrival)
	}
	return req
}

// offered is a request's entry in a run, before anything has happened to it.
func offered(req *engine.Request) result.Request {
	return result.Request{Arrival: req.Arrival, Record: engine.NewRecord(), Input: req.Prompt, Output: req.Output, Class: req.Class}
}

// newRun returns a run of this traffic with no requests yet.
func (t *traffic) newRun(timing result.Timing) *result.Run {
	info := result.TraceInfo{Name: t.trace.Name, Source: t.trace.Source, Digest: t.trace.Digest()}
	if bare := t.trace.WithoutRecords(); bare != t.trace {
		info.TrafficDigest = bare.Digest()
	}
	return &result.Run{
		Version: version.String(), Setup: t.setup, Timing: timing, Trace: info,
		Classes: t.classes.Names(), Gaps: make([]result.Histogram, len(t.classes.Classes)),
	}
}

// warnings are the trace's own, and a word on how much of it a stopped run saw.
func (t *traffic) warnings(run *result.Run, stopped bool) []string {
	warnings := slices.Clone(t.trace.Warnings)
	if stopped {
		warnings = append(warnings, fmt.Sprintf("the run is unfinished: it stopped when %d of the trace's %d requests had been offered", len(run.Requests), t.len()))
	}
	return warnings
}

// sharedIDs tells the hash ids that more than one request has.
type sharedIDs []uint8

func findSharedIDs(tr *trace.Trace) sharedIDs {
	if len(tr.HashIDs) == 0 {
		return nil
	}
	uses := make(sharedIDs, slices.Max(tr.HashIDs)+1)
	for i := range tr.Requests {
		for _, id := range tr.Prefix(&tr.Requests[i]) {
			uses[id] = min(uses[id]+1, 2)
		}
	}
	return uses
}

// trim drops the end of a prefix that no other request has. Such blocks behave
// as the request's own, which cost the pool nothing to keep track of.
func (uses sharedIDs) trim(prefix []int32) []int32 {
	for len(prefix) > 0 && uses[prefix[len(prefix)-1]] < 2 {
		prefix = prefix[:len(prefix)-1]
	}
	return prefix
}
