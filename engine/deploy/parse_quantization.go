package deploy

import (
	"slices"
	"strings"
)

func readQuantization(c config, m *Model) {
	// vLLM serves 32-bit checkpoints at 16 bits.
	switch dtype := strings.TrimPrefix(c.text("torch_dtype", "dtype"), "torch."); dtype {
	case "", "bfloat16", "float16", "float32", auto:
	case "float8_e4m3fn":
		m.Quantization = fp8
	default:
		c.failf("torch_dtype %q is not supported", dtype)
	}
	q := c.object("quantization_config", "compression_config")
	if len(q.values) == 0 {
		return
	}
	m.Quantization = checkpointFormat(q)
	m.FP8KV = q.object("kv_cache_scheme").count("num_bits") == 8 || strings.EqualFold(q.text("kv_cache_quant_algo"), fp8)
	kept := q.texts("modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules")
	m.OnlyExpertsQuantized = m.Experts.Layers > 0 && (m.Quantization == "mxfp4" || slices.ContainsFunc(kept, isAttentionModule))
}

// isAttentionModule reports whether a pattern of modules takes in the attention matrices.
func isAttentionModule(pattern string) bool {
	pattern = strings.TrimRight(pattern, ".*")
	return !strings.Contains(pattern, "vis") && !strings.Contains(pattern, "mtp") &&
		(strings.HasSuffix(pattern, "self_attn") || strings.HasSuffix(pattern, "self_attn.o_proj"))
}

func checkpointFormat(q config) string {
	method := strings.ToLower(q.text("quant_method"))
	switch {
	case q.has("quant_algo"):
		method = strings.ToLower(q.text("quant_algo"))
	case q.has("config_groups"):
		return groupFormat(q.object("config_groups"))
	case q.flag("load_in_8bit"):
		return "int8"
	case q.has("bits", "w_bit"):
		switch bits := q.count("bits", "w_bit"); bits {
		case 4:
		case 8:
			return "int8"
		default:
			q.failf("quantization_config: %d-bit weights are not supported", bits)
		}
	}
	format, ok := QuantizationNamed(method)
	if !ok || format == auto {
		q.failf("quantization_config: the method %q is not supported", method)
	}
	return format
}

// groupFormat reads the groups of a compressed-tensors checkpoint, which must agree.
func groupFormat(groups config) string {
	format := ""
	for _, name := range groups.keys() {
		w := groups.object(name).object("weights")
		var own string
		switch bits, float := w.count("num_bits"), w.text("type") == "float"; {
		case bits == 8 && float:
			own = fp8
		case bits == 8:
			own = "int8"
		case bits == 4 && float && w.count("group_size") == 32:
			own = "mxfp4"
		case bits == 4 && float:
			own = "nvfp4"
		case bits == 4:
			own = int4
		default:
			groups.failf("quantization_config: %d-bit weights are not supported", bits)
		}
		if format != "" && own != format {
			groups.failf("quantization_config: a mix of %s and %s weights is not supported", format, own)
		}
		format = own
	}
	return format
}
