package fromlog

import (
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

func TestThePoolIsVLLMsOwnCountOfBlocks(t *testing.T) {
	mtp, hybrid := logFile(t, "hybrid-mtp.log"), logFile(t, "hybrid-before-0.21.log")
	const override = "vllm serve Qwen/Qwen3.5-27B --num-gpu-blocks-override 900"
	for name, c := range map[string]struct {
		text   string
		own    scenario.Scenario
		blocks int
	}{
		// A request of 80,000 tokens takes 100 blocks of 800, and 4 in each of 3 recurrent groups.
		"with an MTP layer":      {text: mtp, blocks: 1000},
		"from its count alone":   {text: strings.Replace(mtp, "Available KV", "", 1), blocks: 1000},
		"from its size alone":    {text: strings.Replace(mtp, "GPU KV cache", "", 1), blocks: 1000},
		"the size settles a tie": {text: hybrid + "Available KV cache memory: 57.53 GiB\n", blocks: 1202},
		"under other caching": {
			text: mtp, own: scenario.Scenario{Config: engine.Config{EnablePrefixCaching: engine.On}}, blocks: 1000,
		},
		"a command's":          {text: override, blocks: 900},
		"a command's, sharded": {text: override, own: scenario.Scenario{TensorParallelSize: 2}, blocks: 900},
		"the user's own":       {text: override, own: scenario.Scenario{NumGPUBlocksOverride: 49 * 300}, blocks: 300},
		// 2,048 tokens take 128 blocks in the full group, and one more in the window's.
		"a request within one chunk": {
			text: startOf("0.22.0", "openai/gpt-oss-20b", ", 'max_num_batched_tokens': 8192") +
				"GPU KV cache size: 79,688 tokens, Maximum concurrency for 2,048 tokens per request: 38.91x\n",
			blocks: 10000,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, notes := fill(t, t.TempDir(), c.text, c.own)
			if got := resolve(t, s).Memory.Layout.Blocks; got != c.blocks || strings.Contains(notes, "holds tokens") {
				t.Errorf("%d blocks, want %d; notes: %s", got, c.blocks, notes)
			}
		})
	}
}

func TestWithoutTheHybridKVCacheManager(t *testing.T) {
	for text, want := range map[string]int{
		"vllm serve openai/gpt-oss-20b --disable-hybrid-kv-cache-manager":        1,
		"vllm serve openai/gpt-oss-20b --no-disable-hybrid-kv-cache-manager":     0,
		"sglang serve --model openai/gpt-oss-20b --disable-hybrid-swa-memory":    1,
		"vllm serve mistralai/Mistral-7B-v0.1 --disable-hybrid-kv-cache-manager": 0, // it has only one kind of layer
	} {
		s, notes := fill(t, t.TempDir(), text, scenario.Scenario{})
		if s.KVGroups != (engine.KVGroups{{Count: want}}) || strings.Contains(notes, "not modelled") {
			t.Errorf("%s gives the groups %v; notes: %s", text, s.KVGroups.List(), notes)
		}
	}
}

func TestRetentionInterval(t *testing.T) {
	knob, err := scenario.Lookup(retentionKnob)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		vllmServe: "",
		"N=32\nexport " + retentionVariable + "=$N\n" + vllmServe:                             "32",
		retentionVariable + "=0 " + vllmServe:                                                 "0",
		retentionVariable + "=0 " + vllmServe + "--prefix-cache-retention-interval 1024":      "1024",
		"docker run -e " + retentionVariable + "=4096 vllm/vllm-openai --model Qwen/Qwen3-8B": "4096",
		startOf("0.30.0", "Qwen/Qwen3-8B", ", 'prefix_cache_retention_interval': 512"):        "512",
	} {
		if s, _ := fill(t, t.TempDir(), text, scenario.Scenario{}); knob.Get(&s) != want {
			t.Errorf("%s gives %q, want %q", text, knob.Get(&s), want)
		}
	}
}
