package calibrate

import (
	"slices"

	"tailroom/engine"
	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// speculation is what it takes to read a step log that does not tell drafts from the tokens of prompts.
type speculation struct {
	drafts           int
	acceptanceLength float64
}

// SetSpeculation says that the step logs which are added next come from an engine with this configuration's drafts.
func (m *Measurement) SetSpeculation(c *engine.Config) {
	m.speculation = speculation{c.NumSpeculativeTokens, c.AcceptanceLengthWith(c.NumSpeculativeTokens)}
}

// addGrant counts the tokens of a request that had KV for done. So few that they
// could be one and its drafts are taken for that, as a prompt seldom ends with them.
func (s *stepReader) addGrant(t *engine.Totals, done, tokens int) {
	if done > 0 && tokens <= 1+s.drafts {
		t.AddVerify(done, tokens-1, s.window)
		return
	}
	t.Add(done, tokens, s.window)
}

// accepted estimates how many of a step's drafts became output.
func (s speculation) accepted(drafts int) int {
	return int(float64(drafts)*(s.acceptanceLength-1)/float64(max(1, s.drafts)) + 0.5)
}

// speculationWarnings say where a fit rests on drafts that the measurement does not show.
func speculationWarnings(m *Measurement, setup *scenario.Setup) (warnings []string) {
	assumed := func(tr *trace.Trace) bool {
		return search.AssumesAcceptance(tr, new(m.scenarioFor(tr, setup.Given)))
	}
	const remedy = "; give the acceptance_length from the server's log or metrics, and fit again"
	switch {
	case slices.ContainsFunc(m.Traces, assumed):
		warnings = append(warnings, "the latencies were fitted under an assumed acceptance length, "+
			"and any error in that has gone into the step times"+remedy)
	case slices.Contains(m.kinds, kindIterations) && search.AssumesAcceptance(nil, &setup.Given):
		warnings = append(warnings, "context lengths were inferred from an assumed acceptance length"+remedy)
	}
	hasDrafts := func(s Step) bool { return s.Totals.Drafts > 0 }
	if setup.Used.HasDraftModel() && len(m.Steps) > 0 && !slices.ContainsFunc(m.Steps, hasDrafts) {
		warnings = append(warnings, "num_speculative_tokens is set, but no logged step has a draft; "+checkDeployment)
	}
	return warnings
}
