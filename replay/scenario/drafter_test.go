package scenario

import (
	"strings"
	"testing"

	"tailroom/engine"
)

func mustResolve(t *testing.T, text string) *Setup {
	t.Helper()
	su, err := resolve(text)
	if err != nil {
		t.Fatal(err)
	}
	return su
}

func TestAGivenPoolSharesItsMemoryWithTheDraftModel(t *testing.T) {
	for _, model := range []string{"llama-3.1-8b", "gpt-oss-20b", "qwen3.5-9b", "gemma-4-12b"} {
		su := mustResolve(t, "num_gpu_blocks_override: 34000, model: "+model)
		for _, method := range []engine.SpeculativeMethod{engine.EAGLE, engine.MTP, engine.NGram} {
			s, before := su.Given, su.Memory
			s.NumSpeculativeTokens, s.SpeculativeMethod = 3, method
			err := s.CarryPool(&su.Given.Config)
			if err == nil {
				su, err = Resolve(s)
			}
			if err != nil {
				t.Fatal(err)
			}
			m := su.Memory
			gained := m.KVBytes + m.DrafterBytes - before.KVBytes - before.DrafterBytes
			if max(gained, -gained) > m.KVBytes/int64(m.Layout.Blocks) {
				t.Errorf("%s gains %d bytes from %s", model, gained, method)
			}
		}
	}
	tiny := Scenario{NumGPUBlocksOverride: 100, Config: engine.Config{NumSpeculativeTokens: 3}}
	if err := tiny.CarryPool(&engine.Config{}); err == nil || tiny.NumGPUBlocksOverride != 100 {
		t.Errorf("a pool smaller than the draft model has %d blocks: %v", tiny.NumGPUBlocksOverride, err)
	}
}

func TestWhatChunkingOffChangesIsSaid(t *testing.T) {
	const recurrent = "model: qwen3.5-9b, max_model_len: 8192"
	for _, c := range []struct {
		knobs, warning string
		caching        engine.Switch
	}{
		{recurrent, "so enable_prefix_caching is off", engine.Off},
		{recurrent + ", enable_prefix_caching: true", "this replay has both", engine.On},
		{recurrent + ", enable_prefix_caching: false", "", engine.Off},
		{recurrent + ", engine: sglang", "", engine.On},
		{"max_num_batched_tokens: 2048", "from the model's 131072 tokens to 2048", engine.On},
		{"max_num_batched_tokens: 2048, max_model_len: 2048", "", engine.On},
	} {
		su := mustResolve(t, "enable_chunked_prefill: false, "+c.knobs)
		got := strings.Join(su.Warnings(), "\n")
		if !strings.Contains(got, c.warning) || c.warning == "" && got != "" ||
			su.Used.EnablePrefixCaching != c.caching {
			t.Errorf("%s: caching is %d, with %q", c.knobs, su.Used.EnablePrefixCaching, got)
		}
	}
}

func TestTheDraftersKnobsMeetVLLMsWords(t *testing.T) {
	var s Scenario
	if err := s.Set("speculative_method", "EAGLE3"); err != nil || s.SpeculativeMethod != engine.EAGLE {
		t.Errorf("%q, %v", s.SpeculativeMethod, err)
	}
	for _, rate := range []string{"0.7", "70%"} {
		if err := s.Set("acceptance_length", rate); err == nil || !strings.Contains(err.Error(), "like a rate") {
			t.Errorf("%s: %v", rate, err)
		}
	}
}
