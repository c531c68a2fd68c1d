package scrape

import (
	"cmp"
	"math"
	"slices"
)

const (
	verificationsTotal = "vllm:spec_decode_num_drafts_total" // vLLM calls the tokens of one stream and step a draft
	draftedTotal       = "vllm:spec_decode_num_draft_tokens_total"
	acceptedTotal      = "vllm:spec_decode_num_accepted_tokens_total"
	acceptedByPosition = "vllm:spec_decode_num_accepted_tokens_per_pos_total"
	lengthGauge        = "sglang:spec_accept_length"
	stepsGauge         = "sglang:spec_num_steps"
)

var speculation = []string{verificationsTotal, draftedTotal, acceptedTotal, acceptedByPosition, lengthGauge, stepsGauge}

// Acceptance is a server's tally of speculative decoding.
type Acceptance struct {
	Verifications float64 // times that one stream's drafts were checked, or a weight that grows with them
	Accepted      float64 // drafts, in those verifications
	Drafts        int     // the server's num_speculative_tokens, or 0 if it does not say

	IsRecent bool // it is SGLang's gauge of the last few steps, where vLLM counts since its start
}

// Length is the mean tokens that a verification gave, to two places as the engines log it, or 0 if there was none.
func (a Acceptance) Length() float64 {
	if a.Verifications <= 0 {
		return 0
	}
	return math.Round(100*(1+a.Accepted/a.Verifications)) / 100
}

// Add takes in a further tally.
func (a *Acceptance) Add(more Acceptance) {
	a.Verifications += more.Verifications
	a.Accepted += more.Accepted
	a.Drafts = cmp.Or(more.Drafts, a.Drafts)
}

// Since is what the counters have gained on an earlier reading. Ones that fell have started again from zero.
func (a Acceptance) Since(earlier Acceptance) Acceptance {
	if a.Verifications >= earlier.Verifications && a.Accepted >= earlier.Accepted {
		a.Verifications -= earlier.Verifications
		a.Accepted -= earlier.Accepted
	}
	return a
}

// OfStreams is the tally of some steps in which so many streams had a mean acceptance length.
func OfStreams(streams, length float64) Acceptance {
	if length < 1 {
		return Acceptance{} // SGLang's figure before its first decode
	}
	return Acceptance{Verifications: streams, Accepted: streams * (length - 1), IsRecent: true}
}

// ParseAcceptance reads the tally on one page. It is zero for a server that does not speculate.
func ParseAcceptance(page []byte, served string) (Acceptance, error) {
	families, err := parse(page, speculation)
	if err != nil {
		return Acceptance{}, err
	}
	values := func(name string) []float64 { return valuesOf(families[name], served, math.MaxInt64) }
	total := func(name string) (sum float64) {
		for _, v := range values(name) {
			sum += v
		}
		return sum
	}
	if lengths := values(lengthGauge); len(lengths) > 0 {
		a := Acceptance{Drafts: int(slices.Max(append(values(stepsGauge), 0))), IsRecent: true}
		for _, length := range lengths {
			a.Add(OfStreams(1/float64(len(lengths)), length))
		}
		return a, nil
	}

	a := Acceptance{Verifications: total(verificationsTotal), Accepted: total(acceptedTotal)}
	if engines := len(values(verificationsTotal)); engines > 0 {
		a.Drafts = len(values(acceptedByPosition)) / engines
	}
	if a.Drafts == 0 && a.Verifications > 0 {
		a.Drafts = int(math.Ceil(total(draftedTotal) / a.Verifications)) // a few verifications are of fewer drafts
	}
	return a, nil
}
