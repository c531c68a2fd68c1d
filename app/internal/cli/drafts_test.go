package cli

import (
	"strings"
	"testing"

	"tailroom/app/internal/acceptance"
)

func (s *shell) mentions(output string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			s.t.Errorf("%q is not in:\n%s", phrase, output)
		}
	}
}

func TestAnAssumedAcceptanceIsMarkedAndCanBeVaried(t *testing.T) {
	s := newShell(t)
	const sample = "sample:drafts-take-the-budget"
	stdout, stderr, _ := s.run("replay", sample)
	const line = "3 EAGLE drafts a step, acceptance length 2.94 (assumed)"
	s.mentions(stdout, line, "wasted", "MISSED")
	s.mentions(stderr, "--acceptance-range")
	s.mentions(s.ok("show", "last"), line)
	s.mentions(s.ok("export", "last", "--perfetto", "--to", "11s", "--out", "-"), `"wasted_drafts"`, "accepted drafts")

	type printed struct {
		Range acceptance.Range `json:"acceptance_range"`
	}
	got := decoded[printed](s, "replay", sample, "--acceptance-range", "--no-save").Range
	if len(got) != 3 || !got[1].ThisRun || got[0].TPOTP50 <= got[1].TPOTP50 || got[1].TPOTP50 <= got[2].TPOTP50 {
		t.Errorf("the range is %+v", got)
	}
	s.fails(2, "there are no drafts", "replay", sample, "--acceptance-range", "--num-speculative-tokens", "0")
}

func TestSizeExplainsTheDraftModelAndTheGroups(t *testing.T) {
	s := newShell(t)
	s.mentions(s.ok("size", "--model", "qwen3.5-9b", "--num-speculative-tokens", "3", "--speculative-method", "mtp"),
		"Draft model", "3 MTP drafts", "3 keep a recurrent state and 1 keeps every token", "from 16 to 544 tokens")
	s.mentions(s.ok("size", "--model", "gpt-oss-20b"), "1 keeps the last 128 tokens")
	if plain := s.ok("size", "--model", "llama-3.1-8b"); strings.Contains(plain, "group") {
		t.Errorf("a model without groups speaks of them:\n%s", plain)
	}
}
