package deploy

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailroom/internal/shareddata"
)

// The catalogue was written from the models' published shapes, so the two ways to a Model check each other.
func TestRealConfigsAgreeWithTheCatalogue(t *testing.T) {
	for file, name := range map[string]string{
		"DeepSeek-V3": "", "Llama-4-Scout-17B-16E-Instruct": "", "Meta-Llama-3.1-405B": "", "Meta-Llama-3.1-70B": "",
		"Meta-Llama-3.1-8B": "", "Mixtral-8x7B-v0.1": "", "Qwen3-235B-A22B": "", "Qwen3-30B-A3B": "", "Qwen3-32B-FP8": "",
		"Qwen3-32B": "", "Qwen3-8B": "", "Qwen3.5-27B": "", "gemma-4-26B-A4B": "", "gemma3-nested": "gemma-3-27b",
		"gpt-oss-120b": "", "gpt-oss-20b": "", "mistral-7b": "", "qwen2.5-32b": "", "qwen2.5-7b-instruct": "",
	} {
		data, err := os.ReadFile(shareddata.Path(t, "models", file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		if name == "" {
			name = file
		}
		want := deployment(t, name, "h100", 1).Model
		switch file {
		case "mistral-7b": // the first release
			want.Vocab, want.Window = 32000, Window{Tokens: 4096, Layers: 32, KVHeads: 8, HeadDim: 128}
		case "qwen2.5-32b": // the base model
			want.MaxLen = 131072
		case "Llama-4-Scout-17B-16E-Instruct": // this copy has no vision tower
			want.EncoderParams = 0
		}
		got, err := ParseModel(want.Name, data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", file, err, diff)
		}
	}
}

// small is a config.json with further keys, which replace those before them.
func small(more string) []byte {
	return []byte(`{"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 64, "num_attention_heads": 4,
		"intermediate_size": 128, "vocab_size": 1000, "max_position_embeddings": 4096` + more + `}`)
}

func variations() map[string]func(*Model) {
	return map[string]func(*Model){
		`, "num_key_value_heads": null, "sliding_window": 4096`:        func(*Model) {},
		`, "sliding_window": 64, "use_sliding_window": false`:          func(*Model) {},
		`, "head_dim": 32, "multi_query": true`:                        func(m *Model) { m.HeadDim, m.KVHeads = 32, 1 },
		`, "rope_scaling": {"type": "linear", "factor": 2}`:            func(m *Model) { m.MaxLen = 8192 },
		`, "model_type": "gpt_neox"`:                                   func(m *Model) { m.PlainFFN = true },
		`, "quantization_config": {"quant_method": "awq", "bits": 4}`:  func(m *Model) { m.Quantization = "awq" },
		`, "quantization_config": {"quant_method": "gptq", "bits": 8}`: func(m *Model) { m.Quantization = "int8" },
		`, "quantization_config": {"quant_algo": "NVFP4"}`:             func(m *Model) { m.Quantization = "nvfp4" },
		`, "sliding_window": 64, "sliding_window_pattern": "LLLG"`:     func(m *Model) { m.Window = Window{64, 3, 4, 16} },
		`, "num_experts": 8, "num_experts_per_tok": 2, "mlp_only_layers": [0], "shared_expert_intermediate_size": 32`: func(m *Model) {
			m.Experts = Experts{Layers: 3, Count: 8, Active: 2, Width: 128, SharedWidth: 32}
		},
		`, "quantization_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8},
			"config_groups": {"g": {"weights": {"num_bits": 8, "type": "float"}}}}`: func(m *Model) { m.Quantization, m.FP8KV = "fp8", true },
		`, "hybrid_override_pattern": "M-M*", "mamba_num_heads": 2, "mamba_head_dim": 8, "ssm_state_size": 4, "n_groups": 1,
			"conv_kernel": 4, "time_step_limit": [0, Infinity]`: func(m *Model) {
			m.Layers, m.BareLayers = 3, 2
			m.Recurrent = Recurrent{Layers: 2, Params: 64*(24+32+2) + 24*4, StateBytes: 16*4*4 + 24*3*2}
		},
	}
}

func TestVariations(t *testing.T) {
	for more, change := range variations() {
		want := Model{Name: "m", MaxLen: 4096, Layers: 4, Hidden: 64, Heads: 4, KVHeads: 4, HeadDim: 16, FFN: 128, Vocab: 1000}
		change(&want)
		got, err := ParseModel("m", small(more))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", more, err, diff)
		}
	}
}

func TestWhatIsNotUnderstoodIsNamed(t *testing.T) {
	for more, want := range map[string]string{
		`,`:                                                 "line 2",
		`, "hidden_size": null`:                             "hidden_size is missing",
		`, "intermediate_size": 0`:                          "intermediate_size is missing",
		`, "num_hidden_layers": "4"`:                        "num_hidden_layers must be a whole number",
		`, "vocab_size": -1`:                                "vocab_size is -1",
		`, "num_key_value_heads": 3`:                        "3 KV heads",
		`, "num_local_experts": 8`:                          "num_experts_per_tok is missing",
		`, "router_experts": 8`:                             "router_experts",
		`, "mamba_d_state": 16`:                             "mamba_d_state",
		`, "index_topk": 2048`:                              "index_topk",
		`, "is_encoder_decoder": true`:                      "is_encoder_decoder",
		`, "model_type": "mamba2"`:                          `"mamba2"`,
		`, "layer_types": ["conv"]`:                         `"conv"`,
		`, "layer_types": ["full_attention"]`:               "lists 1 layers",
		`, "quantization_config": {"quant_method": "aqlm"}`: `"aqlm"`,
		`, "quantization_config": {"quant_method": "gptq", "bits": 3}`:                  "3-bit",
		`, "layer_types": ["sliding_attention", "attention", "attention", "attention"]`: "sliding window",
	} {
		if _, err := ParseModel("m.json", small(more)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "m.json: ") {
			t.Errorf("%s gave %v, want %q", more, err, want)
		}
	}
}

func FuzzParseModel(f *testing.F) {
	for more := range variations() {
		f.Add(small(more))
	}
	f.Add([]byte("null"))
	d := deployment(f, "llama-3.1-8b", "h100", 1)
	f.Fuzz(func(t *testing.T, data []byte) {
		var err error
		if d.Model, err = ParseModel("m", data); err != nil {
			return
		}
		if m, err := d.Memory(usualSizing()); err == nil && (m.KVBytesPerToken <= 0 || m.WeightsBytes <= 0 || m.KVBytes > m.UsableBytes) {
			t.Errorf("an impossible sum: %+v", m)
		}
	})
}

func FuzzParseGPU(f *testing.F) {
	f.Add([]byte("like: l4\nmemory_gib: 12"))
	f.Add([]byte(`{"memory_gib": 24, "bandwidth_gb_s": 900, "tflops": 100}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if g, err := ParseGPU("g", data); err == nil && !(g.MemoryBytes > 0 && g.TFLOPS > 0 && g.BandwidthGBs > 0) {
			t.Errorf("accepted %+v", g)
		}
	})
}
