package result

import (
	"time"

	"tailroom/engine"
)

// Bin sums up some steps and keeps their extremes. With no Steps its other fields mean nothing.
type Bin struct {
	Steps         int64
	Busy          time.Duration
	PrefillTokens int64
	DecodeTokens  int64
	Preemptions   int64

	Drafts, AcceptedDrafts int64 // verified beside DecodeTokens, and those of them that became output

	Longest                time.Duration // of one step
	MinTokens, MaxTokens   int32         // prefill, decode and drafts together
	MinPrefill, MaxPrefill int32
	MinDecodes, MaxDecodes int32
	MinFree, MaxFree       int32
	MaxRunning, MaxWaiting int32
}

// Add counts one step.
func (b *Bin) Add(s *engine.Step) {
	tokens := s.Tokens()
	if b.Steps == 0 {
		*b = Bin{MinTokens: tokens, MinPrefill: s.PrefillTokens, MinDecodes: s.Decodes, MinFree: s.FreeBlocks}
	}
	b.Steps++
	b.Busy += s.Duration
	b.PrefillTokens += int64(s.PrefillTokens)
	b.DecodeTokens += int64(s.Decodes)
	b.Preemptions += int64(s.Preemptions)
	b.Drafts += int64(s.Drafts)
	b.AcceptedDrafts += int64(s.AcceptedDrafts)
	b.Longest = max(b.Longest, s.Duration)
	b.MinTokens, b.MaxTokens = min(b.MinTokens, tokens), max(b.MaxTokens, tokens)
	b.MinPrefill, b.MaxPrefill = min(b.MinPrefill, s.PrefillTokens), max(b.MaxPrefill, s.PrefillTokens)
	b.MinDecodes, b.MaxDecodes = min(b.MinDecodes, s.Decodes), max(b.MaxDecodes, s.Decodes)
	b.MinFree, b.MaxFree = min(b.MinFree, s.FreeBlocks), max(b.MaxFree, s.FreeBlocks)
	b.MaxRunning, b.MaxWaiting = max(b.MaxRunning, s.Running), max(b.MaxWaiting, s.Waiting)
}

// Merge adds the steps of another bin.
func (b *Bin) Merge(o *Bin) {
	switch {
	case o.Steps == 0:
		return
	case b.Steps == 0:
		*b = *o
		return
	}
	b.Steps += o.Steps
	b.Busy += o.Busy
	b.PrefillTokens += o.PrefillTokens
	b.DecodeTokens += o.DecodeTokens
	b.Preemptions += o.Preemptions
	b.Drafts += o.Drafts
	b.AcceptedDrafts += o.AcceptedDrafts
	b.Longest = max(b.Longest, o.Longest)
	b.MinTokens, b.MaxTokens = min(b.MinTokens, o.MinTokens), max(b.MaxTokens, o.MaxTokens)
	b.MinPrefill, b.MaxPrefill = min(b.MinPrefill, o.MinPrefill), max(b.MaxPrefill, o.MaxPrefill)
	b.MinDecodes, b.MaxDecodes = min(b.MinDecodes, o.MinDecodes), max(b.MaxDecodes, o.MaxDecodes)
	b.MinFree, b.MaxFree = min(b.MinFree, o.MinFree), max(b.MaxFree, o.MaxFree)
	b.MaxRunning, b.MaxWaiting = max(b.MaxRunning, o.MaxRunning), max(b.MaxWaiting, o.MaxWaiting)
}
