package launch

import (
	"cmp"
	"errors"
	"slices"

	"tailroom/engine"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

// This file finds the flags in which an export differs from the user's own command.

// The two flags that size the pool.
const (
	poolInBlocks = "--num-gpu-blocks-override"
	poolInBytes  = "--kv-cache-memory-bytes"
)

const pinnedPoolNote = poolInBlocks + " pins the KV pool that was replayed, where your server sized its own. " +
	"Without that flag vLLM sizes the pool again, and it may then differ from the replay's."

// read gives the setup that a command starts on the export's GPU. What cannot be read of it, such as an
// unknown model or a shell variable, is left unset. Where it could not run, Used is only what it gives.
func (e *editor) read(im *fromlog.Import) *scenario.Setup {
	base := e.kept.Given.Clone()
	base.Model = scenario.Source{}
	base.GPUsPerNode = 0
	base.KVGroups = engine.KVGroups{}
	base.PrefixCacheRetentionInterval = engine.OptionalInt{}
	base.AcceptanceLength = 0 // which the command's own drafts may not reach
	if !e.dialect.engine.IsVLLM() {
		base.Engine, base.EnableMixedChunk = "", engine.Unset
	}
	for _, k := range scenario.Knobs() {
		if k.Real.VLLM != "" || slices.Contains(pluginKnobs, k.Name) {
			_ = k.Set(&base, "") // any knob can be unset
		}
	}
	var unread []*scenario.Knob
	s, _, err := im.Fill(base)
	for ; err != nil; s, _, err = im.Fill(base) {
		k := knobAtFault(err)
		if k == nil || slices.Contains(unread, k) || k.Copy(&base, &e.kept.Used) != nil {
			break
		}
		unread = append(unread, k)
	}
	setup := &scenario.Setup{Given: s.Clone(), Used: s}
	s.Model = cmp.Or(s.Model, e.kept.Used.Model)
	if resolved, err := scenario.Resolve(s); err == nil {
		setup.Used, setup.Deployment, setup.Memory = resolved.Used, resolved.Deployment, resolved.Memory
	}
	for _, k := range unread {
		_, _ = k.Set(&setup.Given, ""), k.Set(&setup.Used, "")
	}
	return setup
}

func knobAtFault(err error) *scenario.Knob {
	var problem *scenario.Error
	if !errors.As(err, &problem) || len(problem.Knobs) == 0 {
		return nil
	}
	k, _ := scenario.Lookup(problem.Knobs[0])
	return k
}

// differences lists the knobs in which a command does not start what was exported.
func (e *editor) differences(have *scenario.Setup) (knobs []*scenario.Knob) {
	for _, k := range scenario.Knobs() {
		if k.Real.VLLM != "" && e.differs(k, have) {
			knobs = append(knobs, k)
		}
	}
	return knobs
}

func (e *editor) differs(k *scenario.Knob, have *scenario.Setup) bool {
	want, is := k.Get(&e.kept.Used), k.Get(&have.Used)
	switch {
	case idleValues[k.Name] != "":
		return cmp.Or(want, idleValues[k.Name]) != cmp.Or(is, idleValues[k.Name])
	case k.Name == "quantization" && have.Deployment.TensorParallel > 0:
		// The same format has several names, and other weights may be what brings it.
		return have.Deployment.WeightFormat() != e.kept.Deployment.WeightFormat() && e.valueOf(k) != k.Get(&have.Given)
	case k.Name == "long_prefill_token_threshold":
		return is != e.valueOf(k)
	case k.Name == "num_gpu_blocks_override" && is != "" && want != "":
		// Where vLLM enlarges the blocks, several values of the knob give one pool.
		return is != want && have.Memory.Layout.Blocks != e.kept.Memory.Layout.Blocks
	case k.Name == "speculative_method":
		return is != want && e.kept.Used.NumSpeculativeTokens > 0
	case k.Name == "enable_prefix_caching" && e.kept.RefusesCaching():
		return have.Given.EnablePrefixCaching != engine.Off
	}
	isNamed := k.Get(&e.kept.Given) != "" || k.Get(&have.Given) != "" || is == ""
	return is != want && (isNamed || e.mustName(k, have))
}

// mustName reports whether a knob that has moved is written even where it is only a default.
// In a replay such a default follows other knobs, whereas vLLM would refuse to start.
func (e *editor) mustName(k *scenario.Knob, have *scenario.Setup) bool {
	switch k.Name {
	case "max_num_batched_tokens", "max_num_seqs", "speculative_method":
		return true
	case "enable_prefix_caching":
		return e.kept.RefusesCaching()
	case "max_model_len":
		// A command that runs with no limit of its own shows that its pool is not the limit.
		whole := e.kept.Deployment.Model.MaxLen
		ranWhole := have.Given.MaxModelLen > 0 || have.Used.MaxModelLen == whole
		return e.kept.Used.MaxModelLen < whole && (ranWhole || e.kept.Used.EnableChunkedPrefill == engine.Off)
	}
	return false
}

// valueOf is the export's value of a knob as vLLM's flag takes it, or "" for no flag.
func (e *editor) valueOf(k *scenario.Knob) string {
	switch k.Name {
	case "speculative_method":
		drafts, _ := scenario.Lookup("num_speculative_tokens") // whose flag holds both
		return e.valueOf(drafts)
	case "quantization", "long_prefill_token_threshold", "num_gpu_blocks_override", "num_speculative_tokens":
		d := e.dialect
		if !d.engine.IsVLLM() {
			d = vllm()
		}
		if written := d.write(k, e.kept).args; len(written) > 1 {
			return written[1]
		}
		return ""
	case "kv_admission":
		return map[engine.Admission]string{engine.AdmitPrompt: "true", engine.AdmitChunk: "false"}[e.kept.Used.KVAdmission]
	}
	return k.Get(&e.kept.Used)
}

func (e *editor) changeKnobs(before *scenario.Setup) {
	for _, k := range e.differences(before) {
		flag, to := k.Real.VLLM, e.valueOf(k)
		from := cmp.Or(e.origin.Value(flag), k.Get(&before.Given))
		if k.Get(&e.kept.Given) == "" && !e.mustName(k, before) {
			if k.Get(&before.Given) == "" {
				continue
			}
			to = "" // the default serves
		}
		if k.Name == "num_gpu_blocks_override" && e.origin.Value(poolInBytes) != "" {
			from = e.origin.Value(flag)
			e.change(poolInBytes, "")
		}
		if flag == speculativeConfig {
			from = e.origin.Value(flag)
		}
		e.changeFrom(flag, from, to)
	}
	k, _ := scenario.Lookup("quantization")
	needs := vllm().write(k, e.kept)
	if needs.approximate && before.Used.Quantization != e.kept.Used.Quantization {
		e.ByHand = append(e.ByHand, "For quantization "+e.kept.Used.Quantization+", "+needs.note+".")
	}
}

// changeGenerated adds what a generated command writes in another way than the source, though no knob differs:
// the name of the weights, and a pool that the source's server sized by itself or in bytes.
func (e *editor) changeGenerated(weights string) {
	e.change("--model", weights)
	if e.kept.Used.NumGPUBlocksOverride > 0 && e.origin.Value(poolInBlocks) == "" {
		e.change(poolInBlocks, itoa(e.kept.Memory.Layout.Blocks))
		e.change(poolInBytes, "")
	}
}

// poolNote says why a command pins a pool that the server of a log did not.
func (e *Edit) poolNote() string {
	isNew := func(c Change) bool { return c.Flag == poolInBlocks && c.From == "" }
	if e.Kind != fromlog.StartupLog || !slices.ContainsFunc(e.Changes, isNew) || e.changes(poolInBytes) {
		return ""
	}
	return pinnedPoolNote
}

// changeGroups turns vLLM's hybrid KV cache manager off or on.
func (e *editor) changeGroups(before *scenario.Setup) {
	switch want := e.kept.Used.KVGroups; {
	case want == before.Used.KVGroups:
	case len(want.List()) > 0:
		e.change(noHybridManager, "true")
	default:
		e.changeFrom(noHybridManager, "true", "")
	}
}

// changeRetention leaves the variable out where the source has the interval already, or has a flag for it.
func (e *editor) changeRetention(before *scenario.Setup) {
	const flag = "--prefix-cache-retention-interval"
	hasFlag := e.origin.Value(flag) != ""
	if hasFlag {
		e.change(flag, retentionOf(e.kept))
	}
	if hasFlag || retentionOf(before) == retentionOf(e.kept) {
		delete(e.env, retentionVariable)
	}
}

// overrideTheRest names the knobs that are still wrong after an edit, and reports whether there were any.
// A flag that was taken away may have come from the command's --config file, or have moved a default.
func (e *editor) overrideTheRest(have *scenario.Setup) bool {
	wrong := e.differences(have)
	for _, k := range wrong {
		to := e.valueOf(k)
		if k.Name == "long_prefill_token_threshold" || k.Name == "watermark" {
			to = cmp.Or(to, "0") // which is vLLM's own default
		}
		e.change(k.Real.VLLM, to)
	}
	return len(wrong) > 0
}
