package fromlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"tailroom/engine"
)

const (
	draftsKnob = "num_speculative_tokens"
	methodKnob = "speculative_method"

	speculativeConfig = "speculative_config"
)

// speculation is vLLM's --speculative-config, in whatever spellings it came.
type speculation struct {
	flag  setting        // the last that gave it whole, as it was written
	whole map[string]any // that flag's keys
	parts map[string]any // keys that have flags of their own, which win
}

func (s speculation) keys() map[string]any { return merged(s.whole, s.parts) }

// speculationFlags are the flags that stand for one key of the config: today's short ones, and those before 0.8.
var speculationFlags = map[string]string{
	"spec_method": "method", "spec_model": "model", "spec_tokens": draftsKnob,
	"speculative_model": "model", draftsKnob: draftsKnob,
	"ngram_prompt_lookup_max": "prompt_lookup_max", "ngram_prompt_lookup_min": "prompt_lookup_min",
}

func isSpeculation(key string) bool { return key == speculativeConfig || speculationFlags[key] != "" }

// speculationFlag takes in one such flag. A whole config is JSON, a Python dict, or the log's SpeculativeConfig(...).
func (im *Import) speculationFlag(key, name, value string) {
	s := &im.speculation
	_, dotted, _ := strings.Cut(name, ".")
	part := cmp.Or(speculationFlags[key], dotted)
	switch printed, isPrinted := strings.CutPrefix(value, "SpeculativeConfig("); {
	case value == "None":
	case part != "":
		s.parts = merged(s.parts, keysOf([]setting{{part, value}}))
	case isPrinted:
		items, _ := pythonItems(printed, "=")
		s.parts = merged(s.parts, keysOf(items))
	default:
		s.flag, s.whole = setting{name, value}, objectOf(value)
	}
}

// objectOf reads a config. One that is not valid, as where a variable stands for a value, gives its plain keys.
func objectOf(text string) map[string]any {
	var object map[string]any
	err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, ": None", ": null")), &object)
	maps.DeleteFunc(object, func(_ string, value any) bool { return value == nil })
	if _, notJSON := json.Marshal(object); err != nil || notJSON != nil || len(object) == 0 {
		items, _ := pythonItems(strings.TrimPrefix(strings.Join(strings.Fields(text), " "), "{"), ":")
		return keysOf(items)
	}
	keys := map[string]any{}
	for key, value := range object {
		keys[configKey(key)] = value
	}
	return keys
}

func keysOf(items []setting) map[string]any {
	keys := map[string]any{}
	for _, item := range items {
		var value any = item.value
		if item.value != "None" {
			_ = json.Unmarshal([]byte(item.value), &value) // what is not JSON is a string
			keys[configKey(item.knob)] = value
		}
	}
	return keys
}

// configKey gives a key the name that --speculative-config has for it, where the log prints another.
func configKey(key string) string {
	key = strings.ReplaceAll(key, "-", "_")
	return cmp.Or(map[string]string{"num_spec_tokens": draftsKnob, "draft_model": "model"}[key], key)
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// settleSpeculation sets the knobs once all of vLLM's flags have been seen.
func (im *Import) settleSpeculation() {
	s := im.speculation
	keys := s.keys()
	method, model, drafts := textOf(keys["method"]), textOf(keys["model"]), textOf(keys[draftsKnob])
	if method+model+drafts == "" {
		if s.flag.knob != "" && !slices.Contains([]string{"{}", "null"}, strings.TrimSpace(s.flag.value)) {
			im.leaveOpen(draftsKnob, s.flag)
		}
		return
	}
	written := s.flag.value
	if len(s.parts) > 0 || !json.Valid([]byte(written)) {
		data, _ := json.Marshal(keys) // each key came from JSON, or was tried as JSON
		written = string(data)
	}
	im.remember(speculativeConfig, written)

	method = cmp.Or(method, methodOfModel(model, im.models))
	im.setDrafter(method, setting{"its speculative config's " + draftsKnob, drafts})
	// VllmConfig.__post_init__ turns async scheduling off for these.
	synchronous := []string{"ngram", "suffix", "medusa", "mlp_speculator", "custom_class"}
	im.synchronousDrafts = slices.Contains(synchronous, method)
	varyDrafts := []string{"speculative_token_tree", "disable_by_batch_size", "num_speculative_tokens_per_batch_size"}
	for _, key := range varyDrafts {
		if keys[key] != nil {
			addOnce(&im.NotModelled, flagName(speculativeConfig)+"."+key)
		}
	}
}

// methodOfModel guesses from the draft model's name, as SpeculativeConfig.__post_init__ first does.
func methodOfModel(drafter string, served []string) string {
	for _, method := range []string{"ngram", "eagle", "dflash", "dspark", "medusa", "mtp"} {
		if strings.Contains(strings.ToLower(drafter), method) {
			return method
		}
	}
	isGemmas := strings.HasSuffix(drafter, "-assistant") // Gemma 4 has its MTP layers in such a checkpoint
	if drafter == "" || isGemmas || slices.Contains(served, drafter) {
		return "mtp"
	}
	return "draft_model"
}

// nearestDrafter is the method that models an engine's own, and how that one differs if it does.
func nearestDrafter(method string) (nearest engine.SpeculativeMethod, difference string) {
	switch method {
	case "eagle", "eagle3":
		return engine.EAGLE, ""
	case "nextn":
		return engine.MTP, ""
	case "ngram", "[ngram]":
		return engine.NGram, ""
	case "suffix", "custom_class":
		return engine.NGram, "its number of drafts may vary from step to step"
	case "ngram_gpu":
		return engine.EAGLE, "it too leaves async scheduling on, but it has no weights or KV of its own"
	case "dflash", "dspark", "medusa":
		return engine.EAGLE, "it makes all its drafts in one pass, so its steps are shorter than estimated"
	case "draft_model", "standalone", "drafttarget":
		return engine.EAGLE, "a whole draft model takes more time and memory than EAGLE's one layer"
	}
	if strings.HasSuffix(method, "mtp") {
		return engine.MTP, ""
	}
	return engine.EAGLE, "its time and memory may differ"
}

// setDrafter sets the knobs for any engine's name of a method, and the flag that gives its number of drafts, if any.
func (im *Import) setDrafter(method string, drafts setting) {
	nearest, difference := nearestDrafter(strings.ToLower(method))
	if isUnresolved(method) || method == "true" {
		im.leaveOpen(methodKnob, setting{"its method of speculation", method})
	} else {
		im.set(methodKnob, string(nearest))
		if difference != "" {
			im.notef("its speculation by %.40s is modelled as %s, the nearest method: %s", method, nearest, difference)
		}
	}
	if drafts.value == "" {
		drafts.value = "3"
		if nearest == engine.MTP {
			drafts.value = "1" // most models have one such layer
		}
		im.notef("it leaves the number of drafts to the model, so %s is assumed: set %s if that is wrong",
			drafts.value, draftsKnob)
	}
	if n, err := strconv.Atoi(drafts.value); err != nil || n < 0 {
		im.leaveOpen(draftsKnob, drafts)
		return
	}
	im.set(draftsKnob, drafts.value)
}

// WithoutSpeculation returns the import as if its server made no drafts. Fill needs it for a
// user who turns them off, since a scenario does not tell 0 drafts from a knob that is unset.
func (im *Import) WithoutSpeculation() *Import {
	plain := *im
	plain.withoutDrafts = true
	return &plain
}

// hasOtherDrafter reports whether the user has added drafts, taken them away, or chosen another method.
func (f *filler) hasOtherDrafter() bool {
	logged, own := engine.SpeculativeMethod(f.value(methodKnob)), f.s.SpeculativeMethod
	if logged == "" {
		return f.s.NumSpeculativeTokens > 0
	}
	return f.withoutDrafts || cmp.Or(own, logged) != logged
}

// yieldsToDrafter reports whether a setting of the input's has lost its point, because the user changed the drafter.
func (f *filler) yieldsToDrafter(knob string) bool {
	switch knob {
	case draftsKnob, methodKnob:
		return f.withoutDrafts
	case "async_scheduling":
		isRefused := f.s.SpeculativeMethod == engine.NGram && f.Engine().IsVLLM()
		return f.hasOtherDrafter() && (f.synchronousDrafts || isRefused)
	}
	return false
}

// impliedByDrafts sets what follows from speculation, and the drafts of an input that shows them only in its metrics.
func (f *filler) impliedByDrafts() error {
	if f.withoutDrafts {
		return nil
	}
	if drafts := f.acceptance.Drafts; drafts > 0 && f.value(draftsKnob) == "" {
		f.s.NumSpeculativeTokens = cmp.Or(f.s.NumSpeculativeTokens, drafts)
		if f.s.SpeculativeMethod == "" {
			f.notef("its metrics show %d drafts a step, but not what makes them: set %s", drafts, methodKnob)
		}
	}
	if f.synchronousDrafts && !f.hasOtherDrafter() && f.s.AsyncScheduling == engine.Unset {
		f.s.AsyncScheduling = engine.Off
	}
	if f.s.Engine == engine.SGLang && f.value(methodKnob) != "" && f.s.MaxNumSeqs == 0 {
		f.notef("under speculation, SGLang's --max-running-requests is %d by default", f.s.WithDefaults(false).MaxNumSeqs)
	}
	return nil
}
