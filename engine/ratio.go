package engine

// SGLang's defaults, from its environ.py and schedule_policy.py.
const (
	firstRatio      = 0.7
	leastRatio      = 0.098
	ratioDecaySteps = 600
	maxNewTokens    = 4096 // no request is planned for more output than this
	retractionSteps = 20   // of decoding, for which a retraction tries to make room
)

// newTokenRatio is the share of their remaining output for which running
// requests keep blocks from newcomers. It mirrors SGLang's NewTokenRatioTracker.
type newTokenRatio struct {
	start float64
	steps int // of decoding since then
}

func (r *newTokenRatio) reset() { *r = newTokenRatio{start: firstRatio} }

func (r *newTokenRatio) decay(steps int) { r.steps += steps }

func (r *newTokenRatio) current() float64 {
	if r.steps == 0 {
		return r.start
	}
	return max(leastRatio, r.start-float64(float64(r.steps)*(firstRatio-leastRatio)/ratioDecaySteps))
}

// reserve is the tokens kept for a request that may generate so many more. It mirrors SGLang's PrefillAdder.
func (r *newTokenRatio) reserve(remaining int, isRunning bool) int {
	tokens := min(max(remaining, 0), maxNewTokens)
	if isRunning {
		return int(float64(tokens) * r.current())
	}
	return tokens
}

// estimateRatio mirrors estimate_new_token_ratio_after_retract.
func (s *scheduler) estimateRatio() {
	generated, limits := 0, 1
	for _, req := range s.running {
		generated += req.outputTokens() + retractionSteps
		limits += s.outputLimit(req)
	}
	s.admission.ratio = newTokenRatio{start: min(1, float64(generated)/float64(limits))}
}
