package launch

import (
	"slices"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// This file holds the knobs of models whose layers fall into several KV groups.

// retentionVariable is where vLLM reads prefix_cache_retention_interval.
const retentionVariable = "VLLM_PREFIX_CACHE_RETENTION_INTERVAL"

// oneGroup is the rule for kv_groups, given the flag that makes every layer keep every token.
func oneGroup(flag string) rule {
	return rule{
		nearest: func(value string) string {
			if value != "0" {
				return ""
			}
			return value
		},
		write: when("0", args(flag)),
		lack:  "the groups are the model's own; only 0 can be asked for, and not of a model with recurrent layers",
	}
}

// vllmPool gives the pool in vLLM's blocks, which may be larger than block_size.
func vllmPool(flag, _ string, su *scenario.Setup) setting {
	s := args(flag, itoa(su.Memory.Layout.Blocks))
	if size := su.Memory.EnlargedBlockSize; size > 0 {
		return s.roughly("in blocks of " + itoa(size) + " tokens, to which vLLM is expected to enlarge this model's")
	}
	return s
}

// yieldToWholePrompts turns prefix caching off where it was asked for, and vLLM would not start with it.
func yieldToWholePrompts(s *scenario.Scenario) {
	if s.EnableChunkedPrefill != engine.Off || s.EnablePrefixCaching != engine.On {
		return
	}
	if su, err := scenario.Resolve(*s); err == nil && su.RefusesCaching() {
		s.EnablePrefixCaching = engine.Off
	}
}

// cachingNote says why a command turns off prefix caching that the scenario does not.
func cachingNote(asked, kept *scenario.Setup) string {
	if !kept.RefusesCaching() || asked.Given.EnablePrefixCaching == engine.Off {
		return ""
	}
	return "Prefix caching is off, since vLLM does not start a recurrent model with it unless chunked prefill is on."
}

// retains reports whether a retention interval would have a group to act on. vLLM does not start with one otherwise.
func retains(su *scenario.Setup) bool {
	forgets := func(g engine.KVGroup) bool { return g.Window > 0 || g.Recurrent }
	return su.Used.EnablePrefixCaching == engine.On && slices.ContainsFunc(su.Memory.Layout.Groups.List(), forgets)
}

// retentionOf is a setup's retention interval as text, or "" if it has none.
func retentionOf(su *scenario.Setup) string {
	if interval := su.Given.PrefixCacheRetentionInterval; interval.Set {
		return itoa(interval.Value)
	}
	return ""
}

func vllmRetention(_, tokens string, su *scenario.Setup) setting {
	if !retains(su) {
		return setting{note: "left out, since no window or recurrent layers cache a prefix"}
	}
	return setting{
		env:  map[string]string{retentionVariable: tokens},
		note: "as vLLM of August 2026 reads it; a release without this variable ignores it",
	}
}

// retentionStep is the number of which vLLM needs the retention interval to be a multiple: its largest block.
func retentionStep(su *scenario.Setup) int {
	if !retains(su) {
		return 1
	}
	step := su.Used.BlockSize
	for _, g := range su.Memory.Layout.Groups.List() {
		step = max(step, g.BlockSize)
	}
	return step
}
