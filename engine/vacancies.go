package engine

import (
	"cmp"
	"math"

	"tailroom/engine/internal/kv"
)

// admission is the slots and blocks that there are to give out, after what policies keep back.
type admission struct {
	// Set once.
	usable, watermark int
	claims            bool // running requests have a claim on blocks that they do not yet hold
	reservesKV        bool
	reserving         []uint16  // the classes with reservations
	reserved          []holding // by class

	// Learned as requests run.
	outputs []meanOutput // by class
	ratio   newTokenRatio

	// Set by surveyVacancies.
	slots, blocks int
	longPrefills  int
	reservedOnly  bool      // a request ahead lacks blocks, so only reserved ones may be given out
	used          []holding // by class, where any class has reservations

	decodesAlone bool // the running requests got decodes in this step, and no prefill

	// unchanged says that admitting again would admit nobody, for the same cause, however
	// many decode steps pass. Whatever else happens clears it. Only the accelerator reads it.
	unchanged bool

	passedOver, peeked []ranked // scratch
}

// holding is an amount of slots and blocks.
type holding struct{ slots, blocks int }

// meanOutput sums up the finished requests of a class.
type meanOutput struct{ requests, tokens, mean int }

func (a *admission) init(opts *Options, manager *kv.Manager) {
	kind := opts.Config.KVAdmission
	a.usable = manager.Usable()
	a.watermark = int(opts.Config.Watermark * float64(opts.Layout.Blocks))
	a.claims = kind == AdmitEstimate || kind == AdmitMax || kind == AdmitRatio
	a.reserved = make([]holding, len(opts.Classes))
	a.used = make([]holding, len(opts.Classes))
	a.outputs = make([]meanOutput, len(opts.Classes))
	a.ratio.reset()
	for i, c := range opts.Classes {
		if c.ReservedSeqs > 0 || c.ReservedKV > 0 {
			a.reserving = append(a.reserving, uint16(i))
			a.reserved[i] = holding{slots: c.ReservedSeqs, blocks: int(math.Floor(c.ReservedKV * float64(a.usable)))}
			a.reservesKV = a.reservesKV || c.ReservedKV > 0
		}
	}
}

// learn takes note of a request's output length, once it has finished.
func (a *admission) learn(req *request) {
	c := &a.outputs[req.Class]
	c.requests++
	c.tokens += req.outputTokens()
	c.mean = ceilDiv(c.tokens, c.requests)
}

// surveyVacancies takes stock. It visits every running request only under the policies that need that.
func (s *scheduler) surveyVacancies() {
	a := &s.admission
	a.slots, a.blocks = s.cfg.MaxNumSeqs-len(s.running), s.kv.Free()
	a.longPrefills, a.reservedOnly = 0, false
	if s.cfg.MaxLongPrefills > 0 {
		for _, req := range s.active {
			if !req.decoding && req.lane.long {
				a.longPrefills++
			}
		}
	}
	if len(a.reserving) == 0 && (!a.claims || a.slots <= 0) {
		return
	}
	clear(a.used)
	for _, req := range s.running {
		held, numTokens := s.cohort.standing(req)
		if a.claims {
			claimed := max(held, s.kv.Spec().Holds(s.claim(req, numTokens)))
			a.blocks -= claimed - held
			held = claimed
		}
		a.used[req.Class].slots++
		a.used[req.Class].blocks += held
	}
}

// claim is how many tokens admission plans for a request that has so many.
func (s *scheduler) claim(req *request, numTokens int) int {
	a := &s.admission
	if !a.claims || req.HandOff || (req.status == running && req.finishing) {
		return numTokens
	}
	output := s.outputLimit(req)
	if mean := a.outputs[req.Class].mean; s.cfg.KVAdmission == AdmitEstimate && mean > 0 {
		output = min(output, mean)
	}
	end := min(int(req.Prompt)+output, s.cfg.MaxModelLen)
	if s.cfg.KVAdmission == AdmitRatio {
		return numTokens + a.ratio.reserve(end-numTokens, req.status == running)
	}
	return max(numTokens, end-1) // the last token is never computed
}

// outputLimit is the most output that a request is taken to ask for.
func (s *scheduler) outputLimit(req *request) int {
	return cmp.Or(int(req.MaxTokens), s.cfg.DefaultMaxTokens)
}

func (a *admission) occupy(req *request, blocks int) {
	a.slots--
	a.blocks -= blocks
	a.used[req.Class].slots++
	a.used[req.Class].blocks += blocks
	if req.lane.long {
		a.longPrefills++
	}
}

// keptFrom is what the other classes have reserved and are not using.
func (a *admission) keptFrom(class uint16) (kept holding) {
	for _, other := range a.reserving {
		if other != class {
			kept.slots += max(0, a.reserved[other].slots-a.used[other].slots)
			kept.blocks += max(0, a.reserved[other].blocks-a.used[other].blocks)
		}
	}
	return kept
}

func (a *admission) unusedShare(class uint16) int {
	return a.reserved[class].blocks - a.used[class].blocks
}

// withinShare reports whether a class holds no more blocks than it has reserved.
func (a *admission) withinShare(class uint16) bool {
	return a.reserved[class].blocks > 0 && a.unusedShare(class) >= 0
}

// blocksOpenTo is the most blocks that one request of a class could ever hold.
func (a *admission) blocksOpenTo(class uint16) int {
	blocks := a.usable
	for _, other := range a.reserving {
		if other != class {
			blocks -= a.reserved[other].blocks
		}
	}
	return blocks
}

// hasSlotFor reports whether the other classes' reservations leave a class any slot at all.
func (a *admission) hasSlotFor(class uint16, slots int) bool {
	for _, other := range a.reserving {
		if other != class {
			slots -= a.reserved[other].slots
		}
	}
	return slots > 0
}
