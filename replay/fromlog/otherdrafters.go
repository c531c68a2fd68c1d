package fromlog

import (
	"cmp"
	"strconv"
	"strings"
)

// sglangSpeculation reads SGLang's --speculative-* flags, and returns the rest.
func (im *Import) sglangSpeculation(given []setting) (rest []setting) {
	flags := map[string]setting{}
	for _, s := range given {
		key, _ := canonical(s.knob, "")
		switch key = strings.TrimPrefix(key, "speculative_"); key {
		case "algorithm", "draft_model_path", "num_steps", "num_draft_tokens", "eagle_topk",
			"dflash_block_size", "dspark_block_size":
			flags[key] = s
		default:
			rest = append(rest, s)
		}
	}
	method, drafts := strings.ToLower(flags["algorithm"].value), flags["num_steps"]
	// SGLang counts the last sampled token among the draft tokens that it verifies.
	verified := cmp.Or(flags["num_draft_tokens"], flags["dflash_block_size"])
	switch method {
	case "", "none":
		return rest
	case "ngram":
		drafts = oneFewer(cmp.Or(verified, setting{value: "12"}))
	case "dflash", "dspark":
		drafts = cmp.Or(oneFewer(verified), flags["dspark_block_size"])
	case "eagle":
		if flags["draft_model_path"].value == "" {
			method = "mtp" // the layer comes with the model
		}
	}
	drafts = cmp.Or(drafts, oneFewer(verified))
	if drafts.value == "" && (method == "mtp" || method == "nextn") {
		drafts.value = "3" // as _auto_choose_speculative_params does for such models
	}
	im.setDrafter(method, drafts)
	if number(flags["eagle_topk"].value) > 1 && method != "ngram" {
		im.notef("its tree of drafts is modelled as a chain of that depth, so its steps are longer than estimated")
	}
	return rest
}

func oneFewer(count setting) setting {
	if n, err := strconv.Atoi(count.value); err == nil {
		count.value = strconv.Itoa(n - 1)
	}
	return count
}

// trtllmSpeculation reads the speculative_config section of TensorRT-LLM's options, and returns the rest.
func (im *Import) trtllmSpeculation(options []setting) (rest []setting) {
	section := map[string]setting{}
	for _, s := range options {
		if key, ok := strings.CutPrefix(s.knob, speculativeConfig+"."); ok {
			section[key] = s
		} else {
			rest = append(rest, s)
		}
	}
	if len(section) > 0 {
		method := cmp.Or(section["decoding_type"].value, "an unnamed method")
		im.setDrafter(method, cmp.Or(section["max_draft_len"], section["num_nextn_predict_layers"]))
	}
	return rest
}
