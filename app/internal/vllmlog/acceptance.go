package vllmlog

import (
	"math"

	"tailroom/engine"
	"tailroom/internal/vllmplugin"
)

// acceptanceLength is the mean tokens that a stream got from a step, or 0 if the log does not show it.
//
// It leaves out a request's first token, the steps that the end of its output could have cut short, and those in
// which a draft model's drafts were dropped. An n-gram drafter that found no drafts counts as one that was wrong,
// since in a replay it always offers them all.
func acceptanceLength(log *vllmplugin.Log) float64 {
	e := &log.Engine
	if e.Drafts == 0 {
		return 0
	}
	toCome := make([]int32, len(log.Requests))
	for _, s := range log.Steps {
		for i, request := range s.Requests {
			toCome[request] += s.Emitted[i]
		}
	}
	decoding := make([]bool, len(log.Requests))
	var steps, tokens int64
	for _, s := range log.Steps {
		for _, request := range s.Preempted {
			decoding[request] = false
		}
		for i, request := range s.Requests {
			triedAll := int(s.Drafts[i]) == e.Drafts || e.SpeculativeMethod == string(engine.NGram)
			if decoding[request] && triedAll && int(toCome[request]) > e.Drafts {
				steps++
				tokens += int64(s.Emitted[i])
			}
			decoding[request] = s.Emitted[i] > 0
			toCome[request] -= s.Emitted[i]
		}
	}
	if steps == 0 {
		return 0
	}
	return max(1, math.Round(100*float64(tokens)/float64(steps))/100)
}
