package engine

import (
	"cmp"
	"math"
	"strings"

	"tailroom/internal/vllmrelease"
)

// Name picks whose scheduling rules a replica follows.
type Name string

// The engines.
const (
	VLLM    Name = "vllm"
	VLLM010 Name = "vllm-0.10"
	SGLang  Name = "sglang"
	TRTLLM  Name = "trtllm"
	Sarathi Name = "sarathi"
	Orca    Name = "orca"
)

// Names lists the engines, the default first.
func Names() []Name { return []Name{VLLM, VLLM010, SGLang, TRTLLM, Sarathi, Orca} }

// engineRules are the ways in which engines differ that no knob expresses.
type engineRules struct {
	noBudget        bool
	loneIgnoresCap  bool // the chunk cap does not bind a request that has the engine to itself
	unhashedFirst   bool // freed blocks that cache nothing are reused first
	wastesToken     bool // async scheduling computes one token past a request's end
	passesOver      bool // with chunking off, a prompt too long for the budget left does not block those behind it
	holdsPrompt     bool // the whole prompt's blocks are taken at admission
	checksMaxTokens bool // a max_tokens that does not fit in the context is refused, and not lowered

	holdsTwoChunks bool // under async scheduling a window slides only past the batches that have landed
	padsDecodes    bool // a request that is admitted for one token is given drafts like those running

	retracts        bool // a victim is picked by length and goes to the back of the queue
	unbudgetsDecode bool // the budget bounds prompts alone
}

// engineTraits are an engine's rules and defaults.
type engineTraits struct {
	engineRules
	defaults Config
	tiers    []tier // from the smallest GPUs up
}

// tier is the defaults that change from some size of GPU on.
type tier struct {
	fromGiB  int64
	notA100  bool
	defaults Config
}

// vllmLarge mirrors vLLM's EngineArgs.get_batch_defaults for its API server.
var vllmLarge = tier{fromGiB: 70, notA100: true, defaults: Config{MaxNumBatchedTokens: 8192, MaxNumSeqs: 1024}}

// sglangUnchunkedBudget is SGLang's max_prefill_tokens, which is its budget when chunking is off.
const sglangUnchunkedBudget = 16384

// sglangSpeculativeSlots is SGLang's max_running_requests under speculation.
const sglangSpeculativeSlots = 48

func budgetFrom(gib int64, budget int) tier {
	return tier{fromGiB: gib, defaults: Config{MaxNumBatchedTokens: budget}}
}

func (c *Config) traits() (t engineTraits) {
	switch c.Engine {
	case VLLM010:
		t.engineRules = engineRules{wastesToken: true, passesOver: true, checksMaxTokens: true}
		t.defaults = Config{MaxNumBatchedTokens: 2048, MaxNumSeqs: 256, AsyncScheduling: Off, KVAdmission: AdmitChunk}
		t.tiers = []tier{vllmLarge}
	case SGLang:
		t.engineRules = engineRules{retracts: true, unbudgetsDecode: true, wastesToken: true, checksMaxTokens: true}
		t.defaults = Config{
			MaxNumBatchedTokens: 2048, MaxNumSeqs: 2048, BlockSize: 1, EnableMixedChunk: Off, KVAdmission: AdmitRatio,
		}
		t.tiers = []tier{budgetFrom(35, 4096), budgetFrom(60, 8192), budgetFrom(160, 16384)}
	case TRTLLM:
		t.defaults = Config{
			MaxNumBatchedTokens: 8192, MaxNumSeqs: 2048, BlockSize: 32, EnableChunkedPrefill: Off, KVAdmission: AdmitMax,
		}
	case Sarathi:
		t.holdsPrompt = true
		t.defaults = Config{
			MaxNumBatchedTokens: 512, MaxNumSeqs: 128, EnablePrefixCaching: Off, AsyncScheduling: Off,
			KVAdmission: AdmitPrompt,
		}
	case Orca:
		t.noBudget = true
		t.defaults = Config{
			MaxNumSeqs: 128, EnableChunkedPrefill: Off, EnablePrefixCaching: Off, AsyncScheduling: Off,
			KVAdmission: AdmitMax,
		}
	default:
		return vllmTraits(vllmrelease.Of(c.VLLMVersion))
	}
	return t
}

func vllmTraits(release vllmrelease.Release) engineTraits {
	t := engineTraits{
		engineRules: engineRules{
			loneIgnoresCap:  release >= vllmrelease.LoneRequestUncapped,
			unhashedFirst:   release >= vllmrelease.UnhashedBlocksFirst,
			holdsTwoChunks:  release >= vllmrelease.WindowHoldsTwoChunks,
			padsDecodes:     release >= vllmrelease.PaddedAdmission,
			checksMaxTokens: true,
		},
		defaults: Config{MaxNumBatchedTokens: 2048, MaxNumSeqs: 256, KVAdmission: AdmitChunk},
		tiers:    []tier{vllmLarge},
	}
	if release >= vllmrelease.WholePromptAdmission {
		t.defaults.KVAdmission = AdmitPrompt
	}
	if release >= vllmrelease.LargestBudget {
		t.tiers = append(t.tiers, budgetFrom(160, 16384))
	}
	return t
}

// IsVLLM reports whether the engine is a release of vLLM.
func (n Name) IsVLLM() bool { return n == VLLM || n == VLLM010 }

// WithDefaults is WithDefaultsOn an H100 if largeGPU is true, and on a card of 24 GiB if not.
func (c Config) WithDefaults(largeGPU bool) Config {
	if largeGPU {
		return c.WithDefaultsOn("h100", 80<<30)
	}
	return c.WithDefaultsOn("", 24<<30)
}

// WithDefaultsOn fills the unset knobs, other than MaxModelLen, as the engine would
// on a GPU of that name and memory, keeping them in agreement with those that are set.
func (c Config) WithDefaultsOn(gpu string, memoryBytes int64) Config {
	versionsEngine := VLLM
	if vllmrelease.Of(c.VLLMVersion) < vllmrelease.AsyncByDefault {
		versionsEngine = VLLM010
	}
	c.Engine = cmp.Or(c.Engine, versionsEngine)
	if c.Engine != versionsEngine {
		c.VLLMVersion = ""
	}
	p := c.traits()
	d := p.defaults
	isA100 := strings.Contains(strings.ToLower(gpu), "a100")
	for _, t := range p.tiers {
		if memoryBytes >= t.fromGiB<<30 && (!t.notA100 || !isA100) {
			d.MaxNumBatchedTokens = cmp.Or(t.defaults.MaxNumBatchedTokens, d.MaxNumBatchedTokens)
			d.MaxNumSeqs = cmp.Or(t.defaults.MaxNumSeqs, d.MaxNumSeqs)
		}
	}
	if c.Engine == SGLang && c.EnableChunkedPrefill == Off {
		d.MaxNumBatchedTokens = sglangUnchunkedBudget
	}
	if c.Engine == SGLang && c.NumSpeculativeTokens > 0 {
		d.MaxNumSeqs = sglangSpeculativeSlots
	}
	switch {
	case p.noBudget:
		c.MaxNumBatchedTokens = 0
	case c.Engine.IsVLLM(): // vLLM itself would refuse more slots than its default budget; the scenario warns of that
		c.MaxNumBatchedTokens = cmp.Or(c.MaxNumBatchedTokens, max(d.MaxNumBatchedTokens, c.MaxNumSeqs))
	default:
		c.MaxNumBatchedTokens = cmp.Or(c.MaxNumBatchedTokens, d.MaxNumBatchedTokens)
	}
	if c.Engine != Sarathi && !p.unbudgetsDecode {
		d.MaxNumSeqs = min(d.MaxNumSeqs, c.budget())
	}
	c.MaxNumSeqs = cmp.Or(c.MaxNumSeqs, d.MaxNumSeqs)
	c.BlockSize = cmp.Or(c.BlockSize, d.BlockSize, 16)
	c.EnableChunkedPrefill = cmp.Or(c.EnableChunkedPrefill, d.EnableChunkedPrefill, On)
	c.EnablePrefixCaching = cmp.Or(c.EnablePrefixCaching, d.EnablePrefixCaching, On)
	c.EnableMixedChunk = cmp.Or(c.EnableMixedChunk, d.EnableMixedChunk, On)
	if c.NumSpeculativeTokens > 0 {
		c.SpeculativeMethod = cmp.Or(c.SpeculativeMethod, EAGLE)
		c.AcceptanceLength = cmp.Or(c.AcceptanceLength, UsualAcceptanceLength(c.NumSpeculativeTokens))
		if !c.HasDraftModel() {
			d.AsyncScheduling = Off // the host finds the drafts, so it needs the last step's tokens
		}
	}
	c.AsyncScheduling = cmp.Or(c.AsyncScheduling, d.AsyncScheduling, On)
	c.SchedulingPolicy = cmp.Or(c.SchedulingPolicy, FCFS)
	c.KVAdmission = cmp.Or(c.KVAdmission, d.KVAdmission)
	c.LongPromptTokens = cmp.Or(c.LongPromptTokens, 4096)
	c.DefaultMaxTokens = cmp.Or(c.DefaultMaxTokens, 2048)
	if c.SchedulingPolicy == Shortest {
		c.ShortestAgeing = cmp.Or(c.ShortestAgeing, 1000)
	}
	if c.PrefillAgeAfter > 0 {
		c.PrefillAgeShare = cmp.Or(c.PrefillAgeShare, 0.25)
	}
	return c
}

// needsPlugin reports whether a policy is set that vLLM has only with Tailroom's plug-in.
func (c *Config) needsPlugin() bool {
	return c.PrefillFloor > 0 || c.PrefillAgeAfter > 0 || c.MaxLongPrefills > 0
}

// budget is the most tokens a step may hold.
func (c *Config) budget() int { return orUnbounded(c.MaxNumBatchedTokens) }

// orUnbounded reads a limit for which 0 is none.
func orUnbounded(limit int) int {
	if limit == 0 {
		return math.MaxInt32
	}
	return limit
}

// FreeFloor is the prefill that a prompt with a slot gets in every step anyway,
// so that a floor up to this value changes nothing.
func (c *Config) FreeFloor() int {
	return max(0, c.MaxNumBatchedTokens-(1+c.NumSpeculativeTokens)*(c.MaxNumSeqs-1))
}
