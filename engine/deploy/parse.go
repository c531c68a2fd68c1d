package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ParseModel reads a Hugging Face config.json. name becomes the model's name
// and begins any error. A key that implies a structure which Model cannot
// describe is an error that names it.
func ParseModel(name string, configJSON []byte) (Model, error) {
	m, err := parseModel(configJSON)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w", name, err)
	}
	m.Name = name
	return m, nil
}

func parseModel(data []byte) (Model, error) {
	outer, err := parseConfig(data)
	if err != nil {
		return Model{}, err
	}
	c := outer
	if inner := outer.object("text_config", "llm_config", "language_config"); len(inner.values) > 0 {
		c = inner
		c.inherit(outer, "model_type", "tie_word_embeddings", "vocab_size", "quantization_config", "torch_dtype", "dtype")
	}
	family := strings.TrimSuffix(c.text("model_type"), "_text")
	if defaults, err := parseConfig([]byte(familyDefaults(family))); err == nil {
		c.inherit(defaults, defaults.keys()...)
	}
	refuseUnknown(outer, c, family)

	m := Model{
		Layers:         c.need("num_hidden_layers", "n_layer", "num_layers", "n_layers"),
		Hidden:         c.need("hidden_size", "n_embd", "d_model", "n_embed"),
		Heads:          c.need("num_attention_heads", "n_head", "n_heads"),
		Vocab:          c.need("vocab_size", "padded_vocab_size"),
		MaxLen:         contextLength(c),
		TiedEmbeddings: c.flag("tie_word_embeddings"),
		GatedAttention: c.flag("attn_output_gate"),
		PlainFFN:       hasPlainFFN(family),
		EncoderParams:  encoderParams(outer),
		FP16:           strings.TrimPrefix(c.text("torch_dtype", "dtype"), "torch.") == "float16",
		QKVBias:        family == "qwen2",
		QKNorm:         family == "qwen3",
	}
	if m.Layers > maxCount {
		return Model{}, fmt.Errorf("num_hidden_layers is %d; it must be at most %d", m.Layers, maxCount)
	}
	readAttention(c, &m)
	readMixers(c, family, &m)
	readFeedForward(c, family, &m)
	readQuantization(c, &m)
	if *c.err != nil {
		return Model{}, *c.err
	}
	return m, m.validate()
}

// familyDefaults gives the values that Transformers assumes for a family, and so leaves out of its files.
func familyDefaults(family string) string {
	switch family {
	case "gemma3":
		return `{"vocab_size": 262208, "max_position_embeddings": 131072, "head_dim": 256, "num_attention_heads": 8,
			"num_key_value_heads": 4, "sliding_window": 4096, "sliding_window_pattern": 6, "tie_word_embeddings": true}`
	case "gemma2":
		return `{"head_dim": 256, "sliding_window_pattern": 2, "tie_word_embeddings": true}`
	case "cohere2":
		return `{"sliding_window_pattern": 4, "tie_word_embeddings": true}`
	case "gpt_oss":
		return `{"sliding_window_pattern": 2}`
	case "llama4":
		return `{"sliding_window_pattern": 4}`
	case "qwen3_next", "qwen3_5", "qwen3_5_moe":
		return `{"full_attention_interval": 4, "attn_output_gate": true}`
	case "bloom": // ALiBi sets no limit, and vLLM then takes this one
		return `{"seq_length": 2048, "tie_word_embeddings": true}`
	case "falcon":
		return `{"max_position_embeddings": 2048, "tie_word_embeddings": true}`
	case "gemma", "gemma4", "cohere", "gpt2", "gpt_bigcode", "opt", "starcoder2":
		return `{"tie_word_embeddings": true}`
	}
	return "{}"
}

func hasPlainFFN(family string) bool {
	return slices.Contains([]string{
		"gpt2", "gptj", "gpt_neox", "gpt_bigcode", "opt", "bloom", "falcon", "phi", "starcoder2",
		"nemotron", "nemotron_h", "persimmon", "arcee", "apertus",
	}, family)
}

// refuseUnknown fails on the marks of structures that Model cannot describe.
func refuseUnknown(outer, c config, family string) {
	for _, u := range []struct{ key, what string }{
		{"is_encoder_decoder", "an encoder-decoder model"},
		{"cross_attention_layers", "cross-attention"},
		{"block_configs", "a different shape in each layer"},
		{"num_key_value_heads_per_layer", "a different shape in each layer"},
		{"num_kv_shared_layers", "KV shared between layers"},
		{"hidden_size_per_layer_input", "an embedding for each layer"},
		{"index_topk", "sparse attention with an indexer"},
		{"compress_ratios", "compressed sparse attention"},
		{"linear_attn_config", "this kind of linear attention"},
		{"attn_type_list", "lightning attention"},
		{"hybrid_layer_pattern", "this layout of hybrid layers"},
		{"attn_layer_period", "Jamba's layout of layers"},
		{"block_types", "this layout of recurrent layers"},
		{"moe_latent_size", "a mixture of experts in a latent space"},
		{"zero_expert_num", "a mixture with zero-computation experts"},
		{"ffn_config", "this description of feed-forward layers"},
		{"attn_config", "this description of attention"},
	} {
		if c.on(u.key) || outer.on(u.key) {
			c.failf("%s: %s is not supported", u.key, u.what)
		}
	}
	if strings.Contains(family, "bert") || strings.HasPrefix(family, "rwkv") || strings.Contains(family, "mamba") {
		c.failf("model_type %q is not supported: it does not generate text from a KV cache", family)
	}
}

// refuseKeys fails if any key that is in use contains one of the marks.
func refuseKeys(c config, what string, marks ...string) {
	for _, key := range c.keys() {
		if c.on(key) && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(key, mark) }) {
			c.failf("%s: %s is not supported", key, what)
		}
	}
}

// contextLength follows vLLM: linear, dynamic and YaRN scaling stretch the stated length.
func contextLength(c config) int {
	length := c.need("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_sequence_length", "model_max_length")
	rope := c.object("rope_scaling", "rope_parameters")
	factor := get[float64](rope, "a number", "factor")
	if factor <= 1 || strings.HasPrefix(c.text("model_type"), "gemma3") {
		return length
	}
	switch rope.text("rope_type", "type") {
	case "yarn":
		return max(length, int(min(factor*float64(rope.count("original_max_position_embeddings")), maxLen)))
	case "linear", "dynamic":
		return int(min(factor*float64(length), maxLen))
	}
	return length
}

func readAttention(c config, m *Model) {
	m.KVHeads = m.Heads
	if keys := []string{"num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"}; c.has(keys...) {
		m.KVHeads = c.need(keys...)
	}
	if c.flag("multi_query") && !c.flag("new_decoder_architecture") {
		m.KVHeads = 1
	}
	m.HeadDim = c.count("head_dim", "attention_head_dim", "kv_channels")
	if c.has("kv_lora_rank") {
		m.Latent = Latent{
			QueryRank: c.count("q_lora_rank"), KVRank: c.need("kv_lora_rank"),
			RopeDim: c.need("qk_rope_head_dim"), ValueDim: c.need("v_head_dim"),
		}
		m.KVHeads, m.HeadDim = 1, c.need("qk_nope_head_dim")+m.Latent.RopeDim
	}
	if m.HeadDim == 0 {
		if m.Hidden%m.Heads != 0 {
			c.failf("head_dim is missing, and num_attention_heads %d does not divide hidden_size %d", m.Heads, m.Hidden)
		}
		m.HeadDim = m.Hidden / m.Heads
	}
}

func readFeedForward(c config, family string, m *Model) {
	width := []string{"intermediate_size_mlp", "intermediate_size", "ffn_hidden_size", "ffn_dim", "n_inner"}
	m.FFN = c.count(width...)
	if m.FFN == 0 && m.PlainFFN {
		m.FFN = 4 * m.Hidden
	}
	readExperts(c, family, m)
	if m.FFN == 0 && m.denseLayers() > 0 {
		c.need(width[1:]...)
	}
}

func readExperts(c config, family string, m *Model) {
	counts := []string{"n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"}
	if !c.has(counts...) {
		refuseKeys(c, "this description of experts", "expert", "moe_")
	}
	e := Experts{Count: c.count(counts...)}
	if e.Count <= 1 {
		return
	}
	e.Active = c.need("num_experts_per_tok", "experts_per_token", "num_experts_per_token", "top_k_experts", "moe_k", "moe_topk")
	e.Width = c.need("moe_intermediate_size", "expert_intermediate_size", "intermediate_size")
	e.SharedWidth = cmp.Or(
		c.count("shared_expert_intermediate_size", "moe_shared_expert_intermediate_size", "shared_intermediate_size"),
		e.Width*c.count("n_shared_experts", "num_shared_experts", "moe_num_shared_experts"))
	switch family {
	case "llama4":
		e.SharedWidth = e.Width
	case "gemma4": // the dense part runs beside the experts
		e.SharedWidth = m.FFN
	}
	e.Layers = expertLayers(c, m.Layers)
	if e.Layers > 0 {
		m.Experts = e
	}
}

func expertLayers(c config, layers int) int {
	switch {
	case c.has("hybrid_override_pattern"):
		return strings.Count(c.text("hybrid_override_pattern"), "E")
	case c.isList("moe_layers"):
		return len(c.counts("moe_layers"))
	case c.isList("moe_layer_freq"):
		return len(slices.DeleteFunc(c.counts("moe_layer_freq"), func(n int) bool { return n == 0 }))
	}
	first := c.count("first_k_dense_replace", "moe_layer_start_index", "num_dense_layers")
	step := max(1, c.count("decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq", "moe_layer_interval"))
	dense := c.counts("mlp_only_layers")
	n := 0
	for i := first; i < layers; i++ {
		if (i+1)%step == 0 && !slices.Contains(dense, i) {
			n++
		}
	}
	return n
}

// encoderParams estimates the vision and audio towers as plain transformers.
func encoderParams(outer config) int64 {
	var params int64
	for _, key := range []string{"vision_config", "audio_config"} {
		t := outer.object(key)
		t.err = new(error) // towers are described in many ways, and a small share of memory at most
		hidden := int64(min(t.count("embed_dim", "hidden_size", "vt_hidden_size", "d_model"), maxWidth))
		width := cmp.Or(int64(min(t.count("intermediate_size", "vt_intermediate_size", "encoder_ffn_dim"), maxWidth)), 4*hidden)
		layers := int64(min(t.count("num_hidden_layers", "depth", "vt_num_hidden_layers", "encoder_layers"), maxCount))
		params += layers * hidden * (4*hidden + 2*width)
	}
	return params
}
