// Package calibrate holds the step-time model against reality. Fit adjusts the
// model to a Measurement and returns a profile; Validate compares what a
// scenario predicts with one.
//
// A measurement is steps with their times, requests with their latencies, or
// both. Steps are fitted directly. Latencies are fitted by replaying their
// trace again and again, so queueing and batching are accounted for. Either way
// only the profile's few factors move, and the same input gives the same profile.
package calibrate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/engine/steptime"
	"tailroom/internal/vllmplugin"
	"tailroom/planner/internal/sent"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// The kinds of measurement, as profiles record them.
const (
	kindSteps      = "step log"
	kindIterations = "iteration log"
	kindLatencies  = "measured latencies"
	kindGPUProbe   = steptime.KindGPUProbe
	kindGPURun     = "run of Tailroom's GPU engine"
	kindStandIn    = "probe of a CPU stand-in, not a GPU"
)

// Measurement is what was seen of one real deployment.
type Measurement struct {
	Names    []string
	Steps    []Step         // in the order of their logs
	Traces   []*trace.Trace // each is replayed by itself
	Warnings []string

	kinds    []string
	runSteps []Step                             // of runs of the local executor; Fit uses them beside the latencies
	knobs    map[*trace.Trace]scenario.Scenario // of the traces that have their own
	hasRun   bool                               // Tailroom itself took some of the times

	speculation speculation

	// What came from Tailroom's own GPU engine, whose kernels are not a real engine's.
	deviceOnly    bool // the steps are a probe's, timed with no engine around them
	builtInTraces []*trace.Trace
}

// Kind says in words what the measurement is made of.
func (m *Measurement) Kind() string { return strings.Join(m.kinds, " and ") }

func (m *Measurement) note(name, kind string, warnings []string) {
	m.Names, m.Warnings = append(m.Names, name), append(m.Warnings, warnings...)
	if !slices.Contains(m.kinds, kind) {
		m.kinds = append(m.kinds, kind)
	}
}

// AddFile reads a step log, vLLM's iteration lines, or any trace with measured
// latencies, and tells them apart by content. The model gives the sliding window.
func (m *Measurement) AddFile(ctx context.Context, source string, model deploy.Model, o read.Options) error {
	if strings.HasPrefix(source, "sample:") {
		return fmt.Errorf("%s is made-up traffic, with no measured latencies", source)
	}
	var piped []byte // standard input may have to be read twice
	if source == "-" && o.Stdin != nil {
		var err error
		if piped, err = io.ReadAll(o.Stdin); err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
	}
	text, err := read.Text(source, bytes.NewReader(piped))
	if err != nil {
		return err
	}
	steps := stepReader{window: model.AttentionWindow(), speculation: m.speculation}
	if buffered := bufio.NewReader(text); vllmplugin.IsLog(buffered) {
		err = steps.readPluginLog(ctx, source, buffered)
	} else {
		err = steps.read(ctx, source, buffered)
	}
	if closeErr := text.Close(); err == nil {
		err = closeErr
	}
	switch {
	case errors.Is(err, errNoSteps):
		o.Stdin = bytes.NewReader(piped)
		tr, _, err := read.Open(ctx, []string{source}, o)
		if err != nil {
			return err
		}
		return m.AddTrace(tr)
	case err != nil:
		return err
	case steps.iterations != nil:
		m.note(filepath.Base(source), kindIterations, append(steps.warnings,
			source+": iteration lines hold no context lengths, so these were inferred; they are too short if prompts hit the prefix cache or the log begins mid-run"))
	default:
		m.note(filepath.Base(source), kindSteps, steps.warnings)
	}
	m.Steps = append(m.Steps, steps.steps...)
	return nil
}

// AddTrace adds a trace that has measured latencies for at least some requests.
func (m *Measurement) AddTrace(tr *trace.Trace) error { return m.addTrace(tr, kindLatencies) }

func (m *Measurement) addTrace(tr *trace.Trace, kind string) error {
	if !HasLatencies(tr) {
		return fmt.Errorf("%s has no measured latencies (ttft_ms or e2e_ms), and is not a step log", tr.Name)
	}
	m.Traces = append(m.Traces, tr)
	if kind == kindGPURun {
		m.builtInTraces = append(m.builtInTraces, tr)
	}
	m.note(tr.Name, kind, tr.Warnings)
	return nil
}

// HasLatencies reports whether any request of a trace has a measured TTFT or E2E.
func HasLatencies(tr *trace.Trace) bool { return tr.HasLatencies() }

func isMeasured(r trace.Request) bool { return r.TTFT != trace.None || r.E2E != trace.None }

// AddRun adds a run that was measured on a GPU or a server. replayed is its
// trace, which gives the shared prefixes; it may be nil.
func (m *Measurement) AddRun(name string, run *result.Run, replayed *trace.Trace) error {
	if run.Timing != result.Measured {
		return fmt.Errorf("the times of %s are %s, not measured", name, run.Timing)
	}
	traffic, err := sent.Traffic(replayed, run)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var b trace.Builder
	if traffic != nil {
		b.HashBlockSize = traffic.HashBlockSize
	}
	for id := range run.Requests {
		q := &run.Requests[id]
		if q.Outcome == engine.Rejected || q.Outcome == engine.Unfinished && q.FirstToken == engine.None {
			continue // it gave the engine no work
		}
		var extra trace.Extra
		if traffic != nil {
			for _, hash := range traffic.Prefix(&traffic.Requests[id]) {
				extra.Hashes = append(extra.Hashes, uint64(hash))
			}
		}
		if session := run.OriginOf(id).Session; session > 0 {
			extra.Link = &trace.Link{Session: uint64(session), Think: trace.None} // a router may go by it
		}
		if err := b.Add(asRecorded(q), extra); err != nil {
			return fmt.Errorf("%s, request %d: %w", name, id, err)
		}
	}
	tr := b.Build()
	tr.Name = name
	if n := run.Summary.Requests; n.Completed < n.Offered {
		tr.Warnings = append(tr.Warnings, fmt.Sprintf("%s: %d of %d requests did not complete, and count only as far as they got", name, n.Offered-n.Completed, n.Offered))
	}
	m.hasRun = m.hasRun || run.Setup.Used.TakesRealTime()
	if run.Setup.Used.Executor == scenario.ExecutorCUDA {
		return m.addTrace(tr, kindGPURun)
	}
	m.runSteps = append(m.runSteps, loggedSteps(run)...)
	return m.AddTrace(tr)
}

// loggedSteps are the steps that the vLLM plug-in logged for a run of the local executor.
func loggedSteps(run *result.Run) (steps []Step) {
	if run.Setup.Used.Executor != scenario.ExecutorLocal || !run.HasCauses() {
		return nil
	}
	window := run.Setup.Deployment.Model.AttentionWindow()
	for _, s := range run.Replicas[0].Steps.From(0) {
		if window > 0 && s.DecodeWindowContext+s.PrefillWindowPairs == 0 {
			continue // format 1 kept no totals under a window, and an estimate is nothing to fit to
		}
		totals := s.Totals(window)
		if totals.Tokens() > 0 && s.Duration > 0 {
			steps = append(steps, Step{Totals: totals, Time: s.Duration})
		}
	}
	return steps
}

// SetKnobs says that the trace added last was measured under other knobs than those given to Fit or Validate.
func (m *Measurement) SetKnobs(s scenario.Scenario) {
	if m.knobs == nil {
		m.knobs = map[*trace.Trace]scenario.Scenario{}
	}
	m.knobs[m.Traces[len(m.Traces)-1]] = asMeasured(s)
}

// scenarioFor returns the knobs that a trace was measured under, timed as the common scenario is.
func (m *Measurement) scenarioFor(tr *trace.Trace, common scenario.Scenario) scenario.Scenario {
	s, hasOwn := m.knobs[tr]
	if !hasOwn {
		s = common
	}
	s.Executor, s.StepMS, s.StepScale, s.Profile = common.Executor, common.StepMS, common.StepScale, common.Profile
	if tr.HasThinkTimes() {
		s.WaitForAnswers = engine.Off // its latencies are those of the recorded arrivals
	}
	return s
}

// ScenarioOf returns the scenario that describes a measured run's deployment, to predict it with.
func ScenarioOf(run *result.Run) scenario.Scenario {
	if run.Setup.Used.Executor == scenario.ExecutorCUDA {
		return asMeasured(onCard(run.Setup))
	}
	return asMeasured(run.KnobsAsMeasured())
}

func asRecorded(q *result.Request) trace.Request {
	r := trace.NewRequest(q.Arrival, q.Input, q.Output)
	if q.FirstToken != engine.None {
		r.TTFT = q.FirstToken - q.Arrival
	}
	if q.Outcome == engine.Completed {
		r.Output, r.E2E, r.Status = max(1, q.Generated), q.End-q.Arrival, trace.Completed
	} else {
		r.Cancel, r.Status = max(q.End, q.Arrival), trace.Cancelled
	}
	return r
}
