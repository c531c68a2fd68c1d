package fromlog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

func vllmLine(length float64, accepted, drafted int) string {
	return fmt.Sprintf("INFO SpecDecoding metrics: Mean acceptance length: %.2f, Accepted throughput: 9.00 tokens/s, "+
		"Accepted: %d tokens, Drafted: %d tokens, Per-position acceptance rate: 0.5, 0.4, 0.3, "+
		"Avg Draft acceptance rate: 1.0%%\n", length, accepted, drafted)
}

func TestAcceptanceLength(t *testing.T) {
	data, err := os.ReadFile("testdata/vllm-metrics.prom")
	if err != nil {
		t.Fatal(err)
	}
	page, log := string(data), logFile(t, "hybrid-mtp.log")
	three := engine.Config{NumSpeculativeTokens: 3, AcceptanceLength: 2.5}
	const gauge = "sglang:spec_accept_length{tp_rank=\"0\"} 2.75\nsglang:spec_accept_length{tp_rank=\"1\"} 2.75\n"
	for name, c := range map[string]struct {
		text   string
		own    engine.Config
		drafts int
		length float64
		note   string
	}{
		"lines weigh by their verifications": {text: log, drafts: 3, length: 2.8, note: "over 1000 verifications"},
		"verifications of fewer drafts":      {text: vllmLine(3, 200, 250) + vllmLine(1, 0, 300), drafts: 3, length: 2},
		"an earlier start":                   {text: vllmLine(4, 9000, 9000) + log, drafts: 3, length: 2.8},
		"a page alone":                       {text: page, drafts: 3, length: 2.5, note: "set speculative_method"},
		"a page after a command":             {text: vllmServe + eagleConfig + "\n" + page, drafts: 3, length: 2.5},
		"a page after a config file":         {text: "spec-tokens: 3\nspec-method: mtp\n" + page, drafts: 3, length: 2.5},
		"carriage returns":                   {text: strings.ReplaceAll(page, "\n", "\r"), drafts: 3, length: 2.5},
		"a page after a log":                 {text: log + page, drafts: 3, length: 2.5},
		"the user's own":                     {text: log, own: engine.Config{AcceptanceLength: 2}, drafts: 3, length: 2},
		"another method": {
			text: log, own: engine.Config{SpeculativeMethod: engine.NGram}, drafts: 3, note: "was not taken",
		},
		"other drafts": {
			text: page, own: engine.Config{NumSpeculativeTokens: 1}, drafts: 1, length: three.AcceptanceLengthWith(1),
			note: "2.5 with 3 drafts",
		},
		"SGLang's lines weigh by their streams": {text: logFile(t, "sglang-eagle.log"), drafts: 3, length: 2.25},
		"SGLang's gauge": {
			text: gauge + "sglang:spec_num_steps 4\n", drafts: 4, length: 2.75, note: "last few steps",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, notes := fill(t, t.TempDir(), c.text, scenario.Scenario{Config: c.own})
			resolve(t, s)
			if s.NumSpeculativeTokens != c.drafts || s.AcceptanceLength != c.length || !strings.Contains(notes, c.note) {
				t.Errorf("%g with %d drafts, want %g with %d; notes: %s",
					s.AcceptanceLength, s.NumSpeculativeTokens, c.length, c.drafts, notes)
			}
		})
	}
	if _, _, err := readString(t, gauge).Fill(scenario.Scenario{}); err == nil {
		t.Error("a length was taken for no drafts")
	}
	if _, err := Read("input", "", strings.NewReader("vllm:num_requests_running 3\n")); err == nil {
		t.Error("a page without drafts was read")
	}
}

func TestMetricsLeaveTheDeploymentAlone(t *testing.T) {
	was := scenario.Scenario{TensorParallelSize: 2, Config: engine.Config{NumSpeculativeTokens: 3, AcceptanceLength: 3}}
	s, _, err := readString(t, vllmLine(2, 100, 300)).Replace(was)
	if diff := scenario.Diff(&was, &s); err != nil || len(diff) != 1 || s.AcceptanceLength != 2 {
		t.Errorf("%v, %v", diff, err)
	}
}

func TestSGLangsLog(t *testing.T) {
	s, notes := fill(t, t.TempDir(), logFile(t, "sglang-eagle.log"), scenario.Scenario{})
	got := fmt.Sprintln(s.Engine, s.Model.Name, s.TensorParallelSize, s.MaxNumBatchedTokens, s.MaxNumSeqs, drafter(s))
	if got != "sglang qwen3-8b 2 4096 64 eagle 3\n" || strings.Contains(notes, "not modelled") {
		t.Errorf("%s; notes: %s", got, notes)
	}
}
