package replay

import (
	"fmt"

	"tailroom/engine"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Measured makes a run of the latencies that a trace recorded, with nothing
// replayed. The scenario supplies classes and SLOs, and says what the
// deployment was. A log has no single gaps and no steps, so neither has the run.
func Measured(tr *trace.Trace, s scenario.Scenario) (*result.Run, error) {
	s.Load, s.Concurrency = 0, 0
	setup, err := scenario.Resolve(s)
	if err != nil {
		return nil, err
	}
	traffic, err := newTraffic(tr, setup)
	if err != nil {
		return nil, err
	}
	run, timed := traffic.newRun(result.Measured), 0
	for id := range tr.Requests {
		r := &tr.Requests[id]
		if r.TTFT != trace.None {
			timed++
		} else if r.Status != trace.Failed && r.Status != trace.Cancelled {
			continue
		}
		q := offered(new(traffic.request(id, r.Arrival)))
		recorded(&q, r)
		run.Requests = append(run.Requests, q)
	}
	if timed == 0 {
		return nil, &scenario.Error{Message: fmt.Sprintf("%s records no first-token times, so it is traffic to replay and not a measurement", tr.Name)}
	}
	warnings := traffic.warnings(run, false)
	if left := traffic.len() - len(run.Requests); left > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d requests have no recorded first-token time and are left out; ids count the others", left, traffic.len()))
	}
	run.Summarize(warnings)
	return run, nil
}

// recorded fills in a request from its log entry.
func recorded(q *result.Request, r *trace.Request) {
	q.End = q.Arrival + max(0, r.TTFT, r.E2E)
	if r.TTFT != trace.None {
		q.FirstToken, q.LastToken, q.Generated = q.Arrival+r.TTFT, q.End, r.Output
	}
	switch {
	case r.Status == trace.Failed:
		q.Outcome = engine.Failed
	case r.Status == trace.Cancelled:
		q.Outcome, q.End = engine.Cancelled, max(q.End, r.Cancel)
	case r.E2E != trace.None:
		q.Outcome = engine.Completed
	}
}
