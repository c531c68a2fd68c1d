package deploy

import (
	"cmp"
	"strings"
)

// mixers counts a model's layers by what mixes their tokens; the rest have full attention.
type mixers struct{ windowed, linear, mamba int }

func readMixers(c config, family string, m *Model) {
	window := 0
	if c.flag("use_sliding_window") || !c.has("use_sliding_window") && !strings.HasPrefix(family, "qwen") {
		window = c.count("sliding_window", "attention_chunk_size", "sliding_window_size")
	}
	n := countMixers(c, window, m)

	if n.windowed > 0 && window < m.MaxLen {
		m.Window = Window{Tokens: window, Layers: n.windowed, KVHeads: m.KVHeads, HeadDim: m.HeadDim}
	}
	m.KVHeads = cmp.Or(c.count("num_global_key_value_heads"), m.KVHeads)
	m.HeadDim = cmp.Or(c.count("global_head_dim"), m.HeadDim)

	switch {
	case n.linear > 0:
		m.Recurrent = gatedDeltaNet(c, n.linear, m.Hidden)
	case n.mamba > 0:
		m.Recurrent = mamba2(c, n.mamba, m.Hidden)
	default:
		refuseKeys(c, "this layout of recurrent layers", "mamba", "ssm_", "linear_attn", "linear_num", "conv_L_cache", "state_size")
	}
}

func countMixers(c config, window int, m *Model) (n mixers) {
	switch key, listed := c.first("layer_types", "layers_block_type"); {
	case listed:
		return listedMixers(c, key, m.Layers)
	case c.has("hybrid_override_pattern"):
		return patternMixers(c, m)
	case c.has("full_attention_interval"):
		n.linear = m.Layers - m.Layers/c.need("full_attention_interval")
	case window == 0:
	case strings.HasPrefix(string(c.values["sliding_window_pattern"]), `"`): // such as "LLLG"
		pattern := cmp.Or(c.text("sliding_window_pattern"), "G")
		n.windowed = m.Layers * strings.Count(pattern, "L") / len(pattern)
	case c.has("sliding_window_pattern"):
		n.windowed = m.Layers - m.Layers/c.need("sliding_window_pattern")
	default:
		n.windowed = max(0, m.Layers-c.count("max_window_layers"))
	}
	return n
}

func listedMixers(c config, key string, layers int) (n mixers) {
	kinds := c.texts(key)
	for _, kind := range kinds {
		switch kind {
		case "full_attention", "attention":
		case "sliding_attention", "chunked_attention":
			n.windowed++
		case "linear_attention":
			n.linear++
		case "mamba":
			n.mamba++
		default:
			c.failf("%s: layers of type %q are not supported", key, kind)
		}
	}
	if len(kinds) != layers {
		c.failf("%s lists %d layers, and num_hidden_layers is %d", key, len(kinds), layers)
	}
	return n
}

// patternMixers reads Nemotron-H's layout, which counts mixers and feed-forward parts as layers of their own.
func patternMixers(c config, m *Model) (n mixers) {
	pattern := c.text("hybrid_override_pattern")
	if odd := strings.Trim(pattern, "M*-E"); odd != "" {
		c.failf("hybrid_override_pattern: layers of type %q are not supported", odd[:1])
	}
	n.mamba = strings.Count(pattern, "M")
	m.Layers = n.mamba + strings.Count(pattern, "*")
	m.BareLayers = 2*m.Layers - len(pattern)
	return n
}

// A recurrent layer keeps a 32-bit state and the last 16-bit inputs of a short convolution.
func recurrent(layers, params, state, channels, kernel int) Recurrent {
	return Recurrent{
		Layers:     layers,
		Params:     int64(params + channels*kernel),
		StateBytes: int64(4*state + 2*channels*(kernel-1)),
	}
}

func gatedDeltaNet(c config, layers, hidden int) Recurrent {
	keyDim, valueHeads := c.small("linear_key_head_dim"), c.small("linear_num_value_heads")
	values := valueHeads * c.small("linear_value_head_dim")
	channels := 2*c.small("linear_num_key_heads")*keyDim + values
	return recurrent(layers, hidden*(channels+2*values+2*valueHeads), values*keyDim, channels, c.small("linear_conv_kernel_dim"))
}

func mamba2(c config, layers, hidden int) Recurrent {
	heads, state := c.small("mamba_num_heads", "mamba_n_heads"), c.small("ssm_state_size", "mamba_d_state")
	inner := heads * c.small("mamba_head_dim", "mamba_d_head")
	channels := inner + 2*c.small("n_groups", "mamba_n_groups")*state
	return recurrent(layers, hidden*(channels+2*inner+heads), inner*state, channels, c.small("conv_kernel", "mamba_d_conv"))
}

// small is need for a size that will be multiplied by several others.
func (c config) small(keys ...string) int {
	v := c.need(keys...)
	if v > maxCount {
		c.failf("%s is %d; it must be at most %d", keys[0], v, maxCount)
	}
	return v
}
