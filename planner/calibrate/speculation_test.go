package calibrate_test

import (
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
)

func TestDraftsInStepLogsAreNotReadAsPrompts(t *testing.T) {
	const grants = `{"chunk_sizes": [4, 2, 40], "all_computed_tokens": [100, 50, 0], "model_run_duration_ms": 9}` + "\n"
	verify := strings.Replace(iterationLine(0, 0, 1, 9), "1 generation tokens", "4 generation tokens", 1)
	for text, want := range map[string]engine.Totals{
		grants: {
			Decodes: 2, Drafts: 4, DecodeContext: 156,
			Prefills: 1, PrefillTokens: 40, PrefillContext: 40, PrefillPairs: 820,
		},
		// The first verification gives three tokens, and the second has those and four more.
		iterationLine(1, 100, 0, 9) + verify + verify: {Decodes: 1, Drafts: 3, DecodeContext: 107},
	} {
		m := new(calibrate.Measurement)
		m.SetSpeculation(&engine.Config{NumSpeculativeTokens: 3, AcceptanceLength: 3})
		piped := read.Options{Stdin: strings.NewReader(text)}
		if err := m.AddFile(t.Context(), read.Stdin, deploy.Model{}, piped); err != nil {
			t.Fatal(err)
		}
		if got := m.Steps[len(m.Steps)-1].Totals; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAFitSaysWhenItRestsOnAnAssumedAcceptance(t *testing.T) {
	given := onL40S()
	given.NumSpeculativeTokens, given.AcceptanceLength = 3, 2.5
	m := measuredOn(t, traffic(60, time.Second), given)
	for length, want := range map[float64]bool{0: true, 2.5: false} {
		given.AcceptanceLength = length
		fit, err := calibrate.Fit(t.Context(), m, given, nil)
		if err != nil {
			t.Fatal(err)
		}
		if warnings := strings.Join(fit.Warnings, " "); strings.Contains(warnings, "assumed acceptance") != want {
			t.Errorf("with %g: %s", length, warnings)
		}
	}
}

func TestAProfileWithoutDraftsIsSaidNotToCoverThem(t *testing.T) {
	tr, drafting := traffic(60, time.Second), onL40S()
	drafting.NumSpeculativeTokens, drafting.AcceptanceLength = 3, 2.5
	for _, machine := range []scenario.Scenario{onL40S(), drafting} {
		fitted, _ := calibrated(t, measuredOn(t, tr, machine), machine)
		s := drafting
		s.Profile = fitted.Profile
		run, err := replay.Run(t.Context(), tr, s, replay.Options{})
		if err != nil {
			t.Fatal(err)
		}
		warnings := strings.Join(run.Summary.Warnings, " ")
		if strings.Contains(warnings, "without speculative decoding") != (machine.NumSpeculativeTokens == 0) {
			t.Errorf("measured with %d drafts: %s", machine.NumSpeculativeTokens, warnings)
		}
	}
}
