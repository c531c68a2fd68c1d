package vllmlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/internal/vllmplugin"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Attach gives a run that was measured as a client the steps and causes in the
// step log of the vLLM that served it. Its latencies stay the client's. The run
// must be the last replay in the log, and is left as it was on an error.
func Attach(ctx context.Context, run *result.Run, path string) error {
	log, err := open(ctx, path)
	if err != nil {
		return err
	}
	members, err := lastReplay(log, run)
	if err != nil {
		return err
	}
	h := follow(log, members, run.Setup.Memory.Layout.Window)
	shift := h.clockShift(run)
	for id, r := range h.byID {
		join(&run.Requests[id], r, shift)
	}
	run.Replicas = []result.Replica{h.replica(shift)}

	summary := run.Summary
	run.Summarize(nil)
	// Summarize has added the warnings that follow from the outcomes, which the run had already.
	run.Summary.Warnings = slices.Concat(summary.Warnings, log.Warnings, adopt(run, log))
	run.Summary.Server, run.Summary.KVTokens = summary.Server, new(run.Setup.Memory.KVTokens)
	return nil
}

// lastReplay finds the run's requests in the log, as follow takes them.
func lastReplay(log *vllmplugin.Log, run *result.Run) ([]int, error) {
	members := slices.Repeat([]int{-1}, len(run.Requests))
	replay := ""
	for i, r := range slices.Backward(log.Requests) {
		if replay == "" {
			replay = r.Replay
		}
		if r.Replay == replay && replay != "" && r.ID >= 0 && r.ID < len(members) && run.Requests[r.ID].Input == r.Prompt {
			members[r.ID] = i
		}
	}
	if !slices.ContainsFunc(members, func(i int) bool { return i >= 0 }) {
		return nil, errors.New("the step log holds none of the run's requests")
	}
	return members, nil
}

// clockShift is how far the client's clock is ahead of the log's. No request reaches vLLM
// before it is due, and no token reaches the client before it is made. The quickest of
// each bound the shift, and it is taken to be halfway between them.
func (h *history) clockShift(run *result.Run) time.Duration {
	least, most := time.Duration(math.MinInt64), engine.Forever
	for id, r := range h.byID {
		if r == nil {
			continue
		}
		q := &run.Requests[id]
		least = max(least, q.Arrival-r.Arrival)
		if q.FirstToken != engine.None && r.record.FirstToken != engine.None {
			most = min(most, q.FirstToken-r.record.FirstToken)
		}
	}
	if most == engine.Forever || most < least {
		return least
	}
	return least + (most-least)/2
}

// join adds to a client's record what the scheduler did for it, or nothing if r is nil.
// The part of the wait that the scheduler did not see is the front end's and the network's.
func join(q *result.Request, r *request, shift time.Duration) {
	q.Parts = [engine.NumCauses]time.Duration{}
	unexplained := q.WaitEnd() - q.Arrival
	if r != nil {
		q.Chunks, q.Recomputed, q.Preemptions = r.record.Chunks, r.record.Recomputed, r.record.Preemptions
		q.Cached = r.record.Cached
		if at := r.record.Scheduled; at != engine.None && at+shift <= q.End {
			q.Scheduled = at + shift
		}
		// A client that gives up has left before the scheduler knows, so its parts may be more than its wait.
		for cause, waited := range r.record.Parts {
			q.Parts[cause] = min(waited, unexplained)
			unexplained -= q.Parts[cause]
		}
	}
	q.Parts[engine.CauseOverhead] += unexplained
}

// adopt makes a run's used settings those that vLLM really had, and warns of any that it changed.
func adopt(run *result.Run, log *vllmplugin.Log) (warnings []string) {
	was := run.Setup
	actual, err := resolveWithPool(&log.Engine, withSettings(log, was.Used))
	if err != nil {
		return []string{"the settings in vLLM's step log could not be used: " + err.Error()}
	}
	for _, d := range scenario.Diff(&was.Used, &actual.Used) {
		if d.Name != "num_gpu_blocks_override" && d.Name != "vllm_version" {
			warnings = append(warnings, fmt.Sprintf("vLLM ran with %s %s, not %s", d.Name, orOff(d.Values[1]), orOff(d.Values[0])))
		}
	}
	const noticeable = 0.05
	if estimate, pool := was.Memory.KVTokens, actual.Memory.KVTokens; math.Abs(float64(estimate-pool)) > noticeable*float64(pool) {
		warnings = append(warnings, fmt.Sprintf("vLLM's KV pool holds %s tokens, and the estimate was %s; "+
			"set num_gpu_blocks_override to %d for estimates of this deployment",
			figure.Count(pool), figure.Count(estimate), actual.Memory.Override(log.Engine.Blocks)))
	}
	measured := actual.Given.AcceptanceLength
	actual.Given = was.Given
	actual.Given.AcceptanceLength = measured // so that it is no longer called an assumption
	run.Setup = actual
	return warnings
}

func orOff(value string) string {
	if value == "" {
		return "off"
	}
	return value
}
