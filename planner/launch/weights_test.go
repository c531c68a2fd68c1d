package launch

import (
	"slices"
	"strings"
	"testing"
)

func TestACommandFromALogLoadsTheLogsOwnWeights(t *testing.T) {
	const base = "meta-llama/Llama-2-7b-hf"
	for _, c := range []struct {
		loaded, served, knobs, want string
	}{
		{"/models/ours", base, "", "/models/ours"},
		{"/models/ours", "llama-2-7b", "", "/models/ours"},
		{"ours", base, "", base},
		{"/models/ours", base, "model=qwen3-8b", "Qwen/Qwen3-8B"},
	} {
		log := "non-default args: {'model': '" + c.loaded + "', 'served_model_name': ['" + c.served + "']}"
		x := edited(t, t.TempDir(), log, c.knobs, Options{})
		if !strings.HasPrefix(x.Text(), "vllm serve "+c.want+" ") {
			t.Errorf("%s served as %s became\n%s", c.loaded, c.served, x.Text())
		}
		listed := slices.Contains(x.Edit.Changes, Change{"--model", c.loaded, c.want})
		if listed != (c.loaded != c.want) {
			t.Errorf("from %s to %s, the changes are %v", c.loaded, c.want, x.Edit.Changes)
		}
	}
}

func TestACommandThatPinsALogsPoolSaysSo(t *testing.T) {
	const flag = "--num-gpu-blocks-override"
	for given, want := range map[string][]Change{
		"":                                  {{flag, "", "6144"}},
		", 'num_gpu_blocks_override': 6144": {},
	} {
		log := "non-default args: {'model': 'Qwen/Qwen3-8B'" + given + "}\nGPU KV cache size: 98,304 tokens"
		x := edited(t, t.TempDir(), log, "", Options{})
		if !strings.Contains(x.Text(), flag+" 6144") || !slices.Equal(x.Edit.Changes, want) {
			t.Errorf("the changes are %v in\n%s", x.Edit.Changes, x.Text())
		}
		if explained := slices.Contains(x.Notes, pinnedPoolNote); explained != (len(want) > 0) {
			t.Errorf("with the changes %v, the notes are %q", want, x.Notes)
		}
	}
}
