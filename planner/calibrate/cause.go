package calibrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailroom/engine/steptime"
	"tailroom/internal/percentile"
)

const checkDeployment = "check that the model, GPU and engine settings are those that were measured"

// clues are what is known of a poor fit.
type clues struct {
	*fitter
	measurement *Measurement
	profile     *steptime.Profile

	datasheet, builtInModel, fitted match
}

func (c *clues) isImpossible() bool {
	pace := c.datasheet.pace()
	// A TTFT or an E2E can also be short because there was less of a queue than in the replay.
	return pace != ttft && pace != e2e && c.datasheet.ratio[pace] < beyondDatasheet
}

// likelyCause is a sentence without its full stop. It names the one cause that the evidence points to.
func (c *clues) likelyCause(ctx context.Context) (cause string, err error) {
	if c.builtInModel, err = c.match(ctx, nil); err != nil {
		return "", err
	}
	if c.fitted, err = c.match(ctx, c.profile); err != nil {
		return "", err
	}
	if cause = c.faultOfTheLog(); cause != "" {
		return "Likely cause: " + cause, nil
	}
	better, err := c.betterDescriptions(ctx)
	switch {
	case err != nil:
		return "", err
	case len(better) > 0:
		return "Likely cause: " + explanation(better), nil
	}
	return "Likely cause: " + c.causeByPattern(), nil
}

// faultOfTheLog is a cause that lies in how the measurement was taken or written, or "".
func (c *clues) faultOfTheLog() string {
	// Times in the next unit are a thousand times off, give or take the model's own error and a queue.
	const wrongUnit = 200
	const fewestToJudge = 5 // held-out samples, which are a fifth of all
	pace := c.builtInModel.pace()
	speed, firstToken := c.builtInModel.ratio[pace], c.builtInModel.ratio[ttft]
	switch {
	case slices.Contains(c.measurement.kinds, kindStandIn):
		return "a CPU stand-in was measured, which does not behave as a GPU does"
	case c.builtIn && !c.isImpossible():
		return "the card was throttled, or busy with other work, during the measurement"
	case slices.Contains(c.measurement.kinds, kindIterations) && c.iterationsLookAsync():
		return "vLLM ran without --no-async-scheduling, so its iteration times are not step times"
	case speed < 1.0/wrongUnit:
		return fmt.Sprintf("the unit of time. The times of %s are %.0f times too short, "+
			"as if seconds had been read as milliseconds", pace, 1/speed)
	case speed > wrongUnit && !(firstToken < wrongUnit) && !c.wasRunHere():
		return fmt.Sprintf("the unit of time. The times of %s are %.0f times too long, "+
			"as if microseconds had been read as milliseconds", pace, speed)
	case firstToken < 1.0/wrongUnit && c.medianOf(ttft) < time.Millisecond:
		return fmt.Sprintf("the unit of time. The times of TTFT alone are %.0f times too short, "+
			"as if seconds had been read as milliseconds", 1/firstToken)
	case c.profile.Worst().Samples < fewestToJudge && c.rejected == 0 && !c.isImpossible():
		return "too few samples, among which one odd request decides the error. Measure 25 requests or more, and " +
			checkDeployment
	}
	return ""
}

// medianOf is the median measurement of a quantity that has samples.
func (c *clues) medianOf(q quantity) time.Duration {
	var all []float64
	for _, s := range c.samples {
		if s.quantity == q {
			all = append(all, s.measured)
		}
	}
	return time.Duration(percentile.Median(all))
}

// iterationsLookAsync reports whether steps fail to follow their batches. Under async scheduling vLLM
// times the wait for an earlier step, whereas another deployment would change all steps alike.
func (c *clues) iterationsLookAsync() bool {
	decodes, prefills := c.builtInModel.ratio[decodeStep], c.builtInModel.ratio[prefillStep]
	return !c.isImpossible() || !(prefills > decodes/2)
}

// wasRunHere reports whether Tailroom took the times itself, so that their unit is not in doubt.
func (c *clues) wasRunHere() bool { return c.builtIn || c.measurement.hasRun }

// causeByPattern reads the cause from which quantities miss, and in which direction.
func (c *clues) causeByPattern() string {
	const bias = 1 + steptime.PoorPercent/100.0
	pace := c.fitted.pace()
	onlyTTFT := pace != ttft && c.fitted.off[pace] <= steptime.PoorPercent && c.profile.Worst().What == ttft.String()
	switch speed, firstToken := c.builtInModel.ratio[pace], c.fitted.ratio[ttft]; {
	case c.rejected > 0:
		return fmt.Sprintf("max_model_len or the KV pool is too small, since the replay rejects %d requests "+
			"that were served", c.rejected)
	case c.isImpossible() && c.setup.Used.NumSpeculativeTokens > 0:
		return "a longer acceptance length, a smaller model, or faster hardware than described; " + checkDeployment
	case c.isImpossible():
		return "a smaller model, a faster GPU, more of them or narrower weights than described, " +
			"or speculative decoding; " + checkDeployment
	case onlyTTFT && firstToken > bias:
		return fmt.Sprintf("a queue that the replay does not have, since %s fits and TTFT is %.1f times the replay's. "+
			"The server had fewer slots or a smaller KV pool, or traffic that is not in the log", pace, firstToken)
	case onlyTTFT && firstToken < 1/bias:
		return fmt.Sprintf("prompts that were less work than in the replay, since %s fits and TTFT is %.2g of the "+
			"replay's. They hit the prefix cache, which the log does not show, or there were more replicas",
			pace, firstToken)
	case onlyTTFT:
		return fmt.Sprintf("waits that the log does not explain, since %s fits and TTFT is off in both directions. "+
			"A network or gateway added uneven delays, traffic or prefix hits are missing from the log, "+
			"or its arrival times are coarse", pace)
	case slices.ContainsFunc(c.fitted.ratio[:], func(r float64) bool { return r > bias || r < 1/bias }):
		return fmt.Sprintf("another deployment, since no fit follows the measurement, and %s took %.2g times "+
			"what this one should; %s", pace, speed, checkDeployment)
	}
	return fmt.Sprintf("the server's speed was not steady, since the times of %s scatter around any one fit. "+
		"It had other traffic, or the measurement mixes deployments", pace)
}
