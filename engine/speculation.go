package engine

import (
	"cmp"
	"math"
	"sort"
)

// SpeculativeMethod says where drafts come from.
type SpeculativeMethod string

// The methods.
const (
	EAGLE SpeculativeMethod = "eagle" // a small draft model
	MTP   SpeculativeMethod = "mtp"   // the model's own multi-token prediction layer, which is scheduled like EAGLE
	NGram SpeculativeMethod = "ngram" // repeats of the request's earlier tokens, found on the host
)

// HasDraftModel reports whether drafts come from layers that take GPU time, weights and KV.
func (c *Config) HasDraftModel() bool {
	return c.NumSpeculativeTokens > 0 && c.SpeculativeMethod != NGram
}

// The usual chance that the first draft is accepted, and what each further position multiplies
// it by. They are a least-squares fit to published acceptance lengths: see docs/speculation.md.
const (
	usualFirstAcceptance = 0.872
	usualAcceptanceDecay = 0.713
)

// acceptanceCurve gives the chance that each draft is accepted, with all those before it. It is the usual
// curve raised to this power, so a larger one stands for a worse drafter, and 0 for one that is always right.
type acceptanceCurve float64

func (power acceptanceCurve) at(position int) float64 {
	return math.Pow(usualFirstAcceptance*math.Pow(usualAcceptanceDecay, float64(position)), float64(power))
}

func (power acceptanceCurve) length(drafts int) float64 {
	length := 1.0
	for position := range drafts {
		length += power.at(position)
	}
	return length
}

// curveWith finds the curve that has an acceptance length at so many drafts.
func curveWith(length float64, drafts int) acceptanceCurve {
	const finest, steps = 1e-6, 200_000_000
	step := sort.Search(steps, func(i int) bool { return acceptanceCurve(float64(i)*finest).length(drafts) <= length })
	return acceptanceCurve(float64(step) * finest)
}

func toHundredths(length float64) float64 { return math.Round(length*100) / 100 }

// UsualAcceptanceLength is the acceptance length assumed for so many drafts where none is given.
func UsualAcceptanceLength(drafts int) float64 {
	return toHundredths(acceptanceCurve(1).length(drafts))
}

// AcceptanceLengthWith estimates the acceptance length that the same drafter would have with another number of drafts.
func (c *Config) AcceptanceLengthWith(drafts int) float64 {
	if c.NumSpeculativeTokens == 0 || c.AcceptanceLength == 0 {
		return UsualAcceptanceLength(drafts)
	}
	return toHundredths(curveWith(c.AcceptanceLength, c.NumSpeculativeTokens).length(drafts))
}

// CarryAcceptance adapts an acceptance length that c has kept from another configuration. For another number
// of drafts it becomes what the same drafter would then have. With no drafts, or another method, it is unset.
func (c *Config) CarryAcceptance(from *Config) {
	switch drafts := c.NumSpeculativeTokens; {
	case from.AcceptanceLength == 0 || from.NumSpeculativeTokens == 0:
	case drafts == 0 || cmp.Or(c.SpeculativeMethod, EAGLE) != cmp.Or(from.SpeculativeMethod, EAGLE):
		c.AcceptanceLength = 0
	case drafts != from.NumSpeculativeTokens:
		c.AcceptanceLength = from.AcceptanceLengthWith(drafts)
	}
}

// rejectionSampler stands in for vLLM's RejectionSampler: it says how many drafts the model agrees with.
type rejectionSampler struct {
	seed    uint64
	chances []uint64 // by position, out of 2^32
}

func newRejectionSampler(c *Config, seed uint64) rejectionSampler {
	sampler := rejectionSampler{seed: mix(seed)}
	if c.NumSpeculativeTokens > 0 {
		curve := curveWith(c.AcceptanceLength, c.NumSpeculativeTokens)
		for position := range c.NumSpeculativeTokens {
			sampler.chances = append(sampler.chances, uint64(curve.at(position)*(1<<32)))
		}
	}
	return sampler
}

// accepted depends only on the seed, the request and how far its output has
// come, so that two scenarios which are compared meet the same luck.
func (s *rejectionSampler) accepted(req *request) int {
	generated := req.outputTokens()
	if listed := req.AcceptedDrafts; len(listed) > 0 {
		return min(req.scheduledDrafts, int(listed[generated%len(listed)]))
	}
	if !req.decoding {
		return 0 // the drafts of a padded admission are placeholders
	}
	draw := mix(s.seed^uint64(req.ID)<<32^uint64(generated)) >> 32
	accepted := 0
	for _, chance := range s.chances[:req.scheduledDrafts] {
		accepted += int((draw - chance) >> 63) // 1 if the draw is below it, without a branch that cannot be foreseen
	}
	return accepted
}

// mix is the output function of the SplitMix64 generator.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
