package engine

import (
	"cmp"
	"math"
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

// rules are the ways in which engines differ that no knob expresses.
type rules struct {
	noBudget       bool
	loneIgnoresCap bool // the chunk cap does not bind a request that has the engine to itself
	unnamedFirst   bool // released blocks that cache nothing are reused first
	wastesToken    bool // async scheduling computes one token past a request's end
	passesOver     bool // with chunking off, a prompt too long for the budget left does not block those behind it
	holdsPrompt    bool // the whole prompt's blocks are taken at admission
	retractsYoung  bool // the victim has the least output, then the longest prompt
}

// personality is an engine's rules and defaults.
type personality struct {
	rules
	defaults Config
	large    Config // what changes on a large GPU
}

func (n Name) personality() personality {
	switch n {
	case VLLM010:
		return personality{
			rules:    rules{wastesToken: true, passesOver: true},
			defaults: Config{MaxNumBatchedTokens: 2048, MaxNumSeqs: 256, AsyncScheduling: Off, KVAdmission: AdmitChunk},
			large:    Config{MaxNumBatchedTokens: 8192, MaxNumSeqs: 1024},
		}
	case SGLang:
		return personality{
			rules:    rules{retractsYoung: true, wastesToken: true},
			defaults: Config{MaxNumBatchedTokens: 2048, MaxNumSeqs: 2048, BlockSize: 1, EnableMixedChunk: Off, KVAdmission: AdmitEstimate},
			large:    Config{MaxNumBatchedTokens: 8192},
		}
	case TRTLLM:
		return personality{
			defaults: Config{MaxNumBatchedTokens: 8192, MaxNumSeqs: 2048, BlockSize: 32, EnableChunkedPrefill: Off, KVAdmission: AdmitMax},
		}
	case Sarathi:
		return personality{
			rules:    rules{holdsPrompt: true},
			defaults: Config{MaxNumBatchedTokens: 512, MaxNumSeqs: 128, EnablePrefixCaching: Off, AsyncScheduling: Off, KVAdmission: AdmitPrompt},
		}
	case Orca:
		return personality{
			rules:    rules{noBudget: true},
			defaults: Config{MaxNumSeqs: 128, EnableChunkedPrefill: Off, EnablePrefixCaching: Off, AsyncScheduling: Off, KVAdmission: AdmitMax},
		}
	default:
		return personality{
			rules:    rules{loneIgnoresCap: true, unnamedFirst: true},
			defaults: Config{MaxNumBatchedTokens: 2048, MaxNumSeqs: 256, KVAdmission: AdmitPrompt},
			large:    Config{MaxNumBatchedTokens: 8192, MaxNumSeqs: 1024},
		}
	}
}

// IsVLLM reports whether the engine is a release of vLLM.
func (n Name) IsVLLM() bool { return n == VLLM || n == VLLM010 }

// WithDefaults fills the unset knobs, other than MaxModelLen, as the engine
// would, keeping them in agreement with those that are set. largeGPU picks the
// defaults that engines use on cards of the H100's class.
func (c Config) WithDefaults(largeGPU bool) Config {
	c.Engine = cmp.Or(c.Engine, VLLM)
	p := c.Engine.personality()
	d := p.defaults
	if largeGPU {
		d.MaxNumBatchedTokens = cmp.Or(p.large.MaxNumBatchedTokens, d.MaxNumBatchedTokens)
		d.MaxNumSeqs = cmp.Or(p.large.MaxNumSeqs, d.MaxNumSeqs)
	}
	switch {
	case p.noBudget:
		c.MaxNumBatchedTokens = 0
	case c.Engine.IsVLLM():
		c.MaxNumBatchedTokens = cmp.Or(c.MaxNumBatchedTokens, max(d.MaxNumBatchedTokens, c.MaxNumSeqs))
	default:
		c.MaxNumBatchedTokens = cmp.Or(c.MaxNumBatchedTokens, d.MaxNumBatchedTokens)
	}
	if c.Engine != Sarathi {
		d.MaxNumSeqs = min(d.MaxNumSeqs, c.budget())
	}
	c.MaxNumSeqs = cmp.Or(c.MaxNumSeqs, d.MaxNumSeqs)
	c.BlockSize = cmp.Or(c.BlockSize, d.BlockSize, 16)
	c.EnableChunkedPrefill = cmp.Or(c.EnableChunkedPrefill, d.EnableChunkedPrefill, On)
	c.EnablePrefixCaching = cmp.Or(c.EnablePrefixCaching, d.EnablePrefixCaching, On)
	c.EnableMixedChunk = cmp.Or(c.EnableMixedChunk, d.EnableMixedChunk, On)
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

// budget is the most tokens a step may hold.
func (c *Config) budget() int { return cmp.Or(c.MaxNumBatchedTokens, math.MaxInt32) }

// FreeFloor is the prefill that a prompt with a slot gets in every step anyway,
// so that a floor up to this value changes nothing.
func (c *Config) FreeFloor() int { return max(0, c.MaxNumBatchedTokens-c.MaxNumSeqs+1) }
