package scenario

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/internal/figure"
)

// CarryPool adapts a given KV pool that s has kept from a configuration with other drafts, so that the pool and the
// draft model together take the memory that they took there. The error says that the draft model would leave no pool.
func (s *Scenario) CarryPool(from *engine.Config) error {
	sameDrafts := s.NumSpeculativeTokens == from.NumSpeculativeTokens && s.SpeculativeMethod == from.SpeculativeMethod
	if s.NumGPUBlocksOverride == 0 || sameDrafts {
		return nil
	}
	was, wasKnown := s.memoryWithDrafts(from)
	is, isKnown := s.memoryWithDrafts(&s.Config)
	if !wasKnown || !isKnown || was.DrafterBytes == is.DrafterBytes {
		return nil // Resolve reports a deployment that cannot be sized
	}
	shared := was.KVBytes + was.DrafterBytes
	blockBytes := float64(is.KVBytes) / float64(is.Layout.Blocks)
	blocks := int(math.Round(float64(shared-is.DrafterBytes) / blockBytes))
	if blocks < 2 {
		return refuse("num_gpu_blocks_override num_speculative_tokens",
			"the draft model takes %s, which leaves nothing of the given KV pool of %s; "+
				"set num_gpu_blocks_override anew",
			figure.Bytes(is.DrafterBytes), figure.Bytes(was.KVBytes))
	}
	s.NumGPUBlocksOverride = is.Override(blocks)
	return nil
}

// memoryWithDrafts is the memory sum under a configuration's drafts, whether or not the other knobs agree with them.
func (s *Scenario) memoryWithDrafts(c *engine.Config) (memory deploy.Memory, ok bool) {
	su := &Setup{Given: *s, Used: *s}
	su.Used.NumSpeculativeTokens, su.Used.SpeculativeMethod = c.NumSpeculativeTokens, c.SpeculativeMethod
	if su.chooseHardware() != nil || su.fillDefaults() != nil {
		return memory, false
	}
	_ = su.sizePool() // it makes the sum before it refuses a pool that is too small
	return su.Memory, su.Memory.Layout.Blocks > 0
}

// speculativeMethod is a choice that also takes vLLM's name for EAGLE-3.
func (k Knob) speculativeMethod(field func(*Scenario) *engine.SpeculativeMethod) *Knob {
	knob := choice(k, field, engine.EAGLE, engine.MTP, engine.NGram)
	knob.value = aliased{knob.value, "eagle3", string(engine.EAGLE)}
	return knob
}

// aliased is a value with a second name for one of its choices.
type aliased struct {
	value
	alias, name string
}

func (a aliased) set(k *Knob, s *Scenario, text string) error {
	if strings.EqualFold(text, a.alias) {
		text = a.name
	}
	return a.value.set(k, s, text)
}

// acceptanceLength is a number that is often mistaken for the acceptance rate, which vLLM logs beside it.
func (k Knob) acceptanceLength(field func(*Scenario) *float64) *Knob {
	parse := func(k *Knob, text string) (float64, error) {
		number, isPercentage := strings.CutSuffix(text, "%")
		if v, err := strconv.ParseFloat(number, 64); err == nil && v > 0 && (v < 1 || isPercentage) {
			return 0, fmt.Errorf("%s looks like a rate, but this is a length: the mean tokens that a stream gets "+
				"from a step, which is 1 + num_speculative_tokens × the share of drafts that are accepted", text)
		}
		return parseFloat(k, text)
	}
	return k.with(KindFloat, plain[float64]{field, parse, formatFloat})
}
