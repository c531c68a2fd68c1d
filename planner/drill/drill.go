// Package drill hides a seeded incident in healthy traffic, and marks a learner's
// diagnosis and fix against the truth and against real replays.
//
// The same seed gives the same drill on every machine.
package drill

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Drill is one incident to be worked out. Today's scenario and Incident give the answer away.
type Drill struct {
	Seed             uint64
	Yesterday, Today *result.Run
	Trace            *trace.Trace // today's
	Incident         Incident
}

// New makes the drill of a seed. Any five seeds from a multiple of five hold each fault once.
func New(ctx context.Context, seed uint64) (*Drill, error) {
	faults := Faults()
	order := rand.New(rand.NewPCG(seed/uint64(len(faults)), 1)).Perm(len(faults))
	rng := rand.New(rand.NewPCG(seed, 2))
	s, err := newService(rng)
	if err != nil {
		return nil, err
	}
	before, yesterday, err := s.day(ctx, "yesterday", rng.Uint64())
	if err != nil {
		return nil, err
	}
	tr, healthy, err := s.day(ctx, "today", rng.Uint64())
	if err != nil {
		return nil, err
	}
	s.scenario.SLOs = objectives(yesterday, healthy)
	d := &Drill{Seed: seed, Incident: Incident{Fault: faults[order[seed%uint64(len(faults))]], Times: between(rng, 1.5, 2.2)}}
	if d.Yesterday, err = replay.Run(ctx, before, s.scenario, replay.Options{}); err != nil {
		return nil, err
	}
	// The fault grows until it breaks an SLO.
	const tries = 8
	for range tries {
		var today scenario.Scenario
		if d.Trace, today = d.Incident.Inject(healthy, tr); d.Incident.Fault == LostPrefixHits {
			// Hits that the traffic has lost leave the learner nothing to mend.
			d.Trace, today.EnablePrefixCaching = tr, engine.Off
		}
		today.SLOs = s.scenario.SLOs
		if d.Today, err = replay.Run(ctx, d.Trace, today, replay.Options{}); err != nil || !*d.Today.Summary.SLOMet {
			return d, err
		}
		d.Incident.Times *= 1.3
	}
	return nil, fmt.Errorf("the fault of drill %d breaks no SLO; take another", seed)
}

// Brief is what the learner is told.
func (d *Drill) Brief() string {
	var slos []string
	for _, slo := range d.Today.Setup.Used.SLOs {
		metric := strings.ToUpper(string(slo.Metric))
		slos = append(slos, fmt.Sprintf("%s p%g within %s", metric, slo.Percentile, figure.Span(slo.Limit)))
	}
	return fmt.Sprintf("You serve %s to a chat service. The SLOs are %s. "+
		"Yesterday they were met. Today users complain.", d.Today.Setup.Deployment, figure.And(slos))
}

// Sign is a figure that the learner can point to as proof of the incident.
type Sign struct {
	Name             string
	Yesterday, Today result.Latency
}

func (s Sign) growth() float64 { return math.Log(float64(s.Today) / float64(s.Yesterday)) }

// Signs are the percentiles of both days.
func (d *Drill) Signs() []Sign {
	then, now := &d.Yesterday.Summary, &d.Today.Summary
	return []Sign{
		{"TTFT p50", then.TTFT.P50, now.TTFT.P50}, {"TTFT p99", then.TTFT.P99, now.TTFT.P99},
		{"ITL p50", then.ITL.P50, now.ITL.P50}, {"ITL p99", then.ITL.P99, now.ITL.P99}, {"ITL max", then.ITL.Max, now.ITL.Max},
	}
}

// Causes are those that the learner chooses from.
func Causes() []diagnose.Cause {
	return []diagnose.Cause{
		diagnose.Load, diagnose.StarvedPrefill, diagnose.HeadOfLine, diagnose.PromptMix, diagnose.CacheMisses,
		diagnose.KVPressure, diagnose.Interference, diagnose.DecodeLoad, diagnose.SlowerGPU,
	}
}

// Answer is the learner's.
type Answer struct {
	Sign  string // the name of the one that moved most
	Phase diagnose.Phase
	Cause diagnose.Cause
	Moves []Move
}

// Mark is how an answer did.
type Mark struct {
	Sign, Phase, Cause, Fix bool

	Moved  Sign             // the sign that moved most
	Phases []diagnose.Phase // those that count as right
	Truth  diagnose.Finding // with the best fix
	Theirs *diagnose.Fix
}

// Score counts the steps that were right, of four.
func (m *Mark) Score() (right int) {
	for _, ok := range []bool{m.Sign, m.Phase, m.Cause, m.Fix} {
		if ok {
			right++
		}
	}
	return right
}

// FixVerdict says why the learner's fix is right or not.
func (m *Mark) FixVerdict() string {
	switch best := m.Truth.Fix; {
	case m.Fix:
		return "as good as the best, or nearly"
	case best != nil && m.Theirs.Kind == diagnose.Capacity && best.Kind != diagnose.Capacity:
		return "no further GPU was needed"
	}
	return "another change does better"
}

// Check replays the learner's fix and the best that a diagnosis finds. Moves that
// contradict each other give a *scenario.Error.
func (d *Drill) Check(ctx context.Context, a Answer) (*Mark, error) {
	report, err := diagnose.Examine(diagnose.Case{Run: d.Today, Trace: d.Trace, Baseline: d.Yesterday})
	if err != nil {
		return nil, err
	}
	if len(report.Findings) == 0 {
		return nil, fmt.Errorf("drill %d shows no symptom; take another", d.Seed)
	}
	report.Findings = report.Findings[:1]
	m := &Mark{Cause: a.Cause == d.Incident.Fault.Cause()}
	if m.Theirs, err = report.Try(ctx, &report.Findings[0], d.Apply(a.Moves...)); err != nil {
		return nil, err
	}
	if err := report.Verify(ctx, nil); err != nil {
		return nil, err
	}
	m.Truth = report.Findings[0]
	m.Fix = isRight(m.Theirs, m.Truth.Fix)

	signs := d.Signs()
	m.Moved = slices.MaxFunc(signs, func(a, b Sign) int { return cmp.Compare(a.growth(), b.growth()) })
	m.Sign = slices.ContainsFunc(signs, func(s Sign) bool { return s.Name == a.Sign && s.growth() >= nearly*m.Moved.growth() })
	m.Phases = d.rightPhases(m.Truth.Phase)
	m.Phase = slices.Contains(m.Phases, a.Phase)
	return m, nil
}

const nearly = 0.85

// isRight reports whether a fix does nearly as well as the best, and buys no GPU where none was needed.
func isRight(fix, best *diagnose.Fix) bool {
	return best != nil && (fix.Cures || fix.Relief >= nearly*best.Relief) && (fix.Kind != diagnose.Capacity || best.Kind == diagnose.Capacity)
}

// rightPhases are the one where the fault enters and those that grew most. A slower GPU lengthens all.
func (d *Drill) rightPhases(enters diagnose.Phase) (right []diagnose.Phase) {
	then, now := meanPhases(d.Yesterday), meanPhases(d.Today)
	var growth []float64
	for i := range now {
		growth = append(growth, float64(now[i])/float64(max(1, then[i])))
	}
	for i, phase := range diagnose.Phases() {
		if phase == enters || growth[i] >= nearly*slices.Max(growth) || d.Incident.Fault == SlowerGPU {
			right = append(right, phase)
		}
	}
	return right
}
