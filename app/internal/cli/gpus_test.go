package cli

import (
	"os"
	"strings"
	"testing"

	"tailroom/app/internal/hardware"
	"tailroom/internal/standin"
)

func TestWithoutAGPUWorker(t *testing.T) {
	s := newShell(t)
	t.Setenv("TAILROOM_CUDA_WORKER", s.path("absent"))
	if out := s.ok("gpus"); !strings.Contains(out, "cannot run here") || !strings.Contains(out, "was not found") || !strings.Contains(out, hardware.Unproven) {
		t.Error(out)
	}
	if r := decoded[hardware.Report](s, "gpus"); r.Engine.Ready || len(r.Engine.Problems) == 0 || r.Cards == nil {
		t.Errorf("%+v", r)
	}
	trace := s.write("t.jsonl", `{"timestamp":0,"input_length":20,"output_length":3}`)
	s.fails(exitBadInput, "MoE", "gpus", "--check", "--model", "mixtral-8x7b")
	s.fails(exitBadInput, "--executor model", "replay", trace, "--executor", "cuda", "--model", "mixtral-8x7b")
	if _, err := os.Stat(s.database()); err == nil {
		t.Error("a refusal created the database")
	}
	s.fails(exitFailed, "was not found", "replay", trace, "--executor", "cuda")
}

func TestStandInOnTheCommandLine(t *testing.T) {
	standin.Use(t)
	s := newShell(t)
	if out := s.ok("gpus"); !strings.Contains(out, "stand-in for a GPU, so it measures nothing") {
		t.Error(out)
	}
	model := s.write("tiny.json", `{"model_type": "qwen3", "num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 64,
		"num_attention_heads": 1, "vocab_size": 64, "max_position_embeddings": 128}`)
	replay := []string{"replay", s.write("t.jsonl", `{"timestamp":0,"input_length":20,"output_length":9}`),
		"--executor", "cuda", "--model", model, "--max-num-batched-tokens", "16", "--num-gpu-blocks-override", "9"}
	run := decoded[struct {
		Timing string
		Steps  int
	}](s, replay...)
	if run.Timing != "estimated" || run.Steps != 10 {
		t.Errorf("%+v", run)
	}

	t.Setenv("STANDIN_CRASH_AT", "5")
	s.fails(exitFailed, "crashed", replay...)
	if runs := decoded[[]struct{ ID int }](s, "runs"); len(runs) != 2 {
		t.Errorf("the run cut short was not kept: %+v", runs)
	}
}
