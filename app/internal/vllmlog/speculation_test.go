package vllmlog_test

import (
	"fmt"
	"strings"
	"testing"

	"tailroom/app/internal/vllmlog"
	"tailroom/engine"
	"tailroom/replay/scenario"
)

// speculativeLog is of format 2, from vLLM of August 2026 on a pretend GPU, with async scheduling and two EAGLE
// drafts. Its one request has a prompt of 20 tokens, and gets 1, 3, 1, 2, 3 and 2 tokens from its steps.
const speculativeLog = "testdata/speculative.jsonl"

func TestTokensThatComeTogetherAreOneGap(t *testing.T) {
	run := mustRead(t, speculativeLog)
	r := run.Requests[0]
	if r.Generated != 12 || r.LastToken-r.FirstToken != 50*ms || run.Summary.ITL.P50.Ms() < 9.9 {
		t.Errorf("the request is %+v, and its gaps %+v", r, run.Summary.ITL)
	}
	// The scheduler planned this step as if the two drafts before it had been accepted, which they were not.
	step, _ := run.Replicas[0].Steps.At(3)
	if step.Drafts != 2 || step.AcceptedDrafts != 1 || step.Decodes != 1 || step.DecodeContext != 20+5+2 {
		t.Errorf("the step is %+v", step)
	}
}

func TestTheAcceptanceIsMeasured(t *testing.T) {
	s, _, err := vllmlog.Scenario(speculativeLog, scenario.Scenario{})
	if err != nil {
		t.Fatal(err)
	}
	const want = (3 + 1 + 2 + 3) / 4.0 // without the first token, and the step that the output's end cut short
	if s.NumSpeculativeTokens != 2 || s.SpeculativeMethod != engine.EAGLE || s.AcceptanceLength != want {
		t.Errorf("the settings are %+v", s.Config)
	}
}

func TestImpossibleDraftsAreRefused(t *testing.T) {
	for want, edit := range map[string]func(string) string{
		"that emits 4":       replacing(`"emitted":[3]`, `"emitted":[4]`),
		"drafts and emitted": replacing(`"drafts":[2]`, `"drafts":[]`),
	} {
		_, _, err := vllmlog.Read(t.Context(), editedFrom(t, speculativeLog, edit), scenario.Scenario{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestThePoolIsTakenInVLLMsOwnBlocks(t *testing.T) {
	logged := mustRead(t, sampleLog).Setup.Memory.Layout.Blocks
	for _, c := range []struct {
		model            string
		groups           int
		taken, keepsEach bool
	}{
		{"openai/gpt-oss-20b", 2, true, false},
		{"openai/gpt-oss-20b", 1, true, true},
		{"Qwen/Qwen3.5-9B", 4, true, false},
		{"Qwen/Qwen3-8B", 2, false, false},
	} {
		edit := replacing("Qwen/Qwen3-8B", c.model, `"kv_groups":1`, fmt.Sprint(`"kv_groups":`, c.groups))
		run := mustRead(t, edited(t, edit))
		layout := run.Setup.Memory.Layout
		if (layout.Blocks == logged) != c.taken || (len(run.Setup.Used.KVGroups.List()) == 1) != c.keepsEach {
			t.Errorf("%+v gives %+v", c, layout)
		}
		if !c.taken {
			warns(t, run, "the size of the KV pool is an estimate")
		}
		if step, _ := run.Replicas[0].Steps.At(1); (step.DecodeWindowContext > 0) != (layout.Window > 0) {
			t.Errorf("%+v has the step %+v", c, step)
		}
	}
}

func TestStepsThatCannotBeReadAreSaidToLeaveTheAcceptanceAssumed(t *testing.T) {
	broken := editedFrom(t, speculativeLog, replacing(`"emitted":[3]`, `"emitted":[4]`))
	s, warnings, err := vllmlog.Scenario(broken, scenario.Scenario{})
	if err != nil || s.AcceptanceLength != 0 || !strings.Contains(strings.Join(warnings, " "), "that emits 4") {
		t.Errorf("%g, %q, %v", s.AcceptanceLength, warnings, err)
	}
}
