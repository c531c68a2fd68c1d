package drill

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"tailroom/engine"
	"tailroom/replay"
	"tailroom/replay/generate"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// service is a deployment and traffic that it serves with ease.
type service struct {
	scenario scenario.Scenario
	class    generate.Class
}

const requestsADay = 1200

func between(rng *rand.Rand, low, high float64) float64 { return low + (high-low)*rng.Float64() }

// newService draws a deployment and a shape of traffic, and takes the rate from the step-time model.
func newService(rng *rand.Rand) (*service, error) {
	deployments := [][2]string{{"llama-3.1-8b", "h100"}, {"llama-3.1-8b", "a100-80gb"}, {"qwen2.5-7b", "l40s"}, {"qwen3-32b", "h200"}}
	picked := deployments[rng.IntN(len(deployments))]
	s := scenario.Scenario{Model: scenario.Source{Name: picked[0]}, GPU: scenario.Source{Name: picked[1]}}
	s.MaxNumBatchedTokens, s.MaxNumSeqs = 2048<<rng.IntN(2), 256
	setup, err := scenario.Resolve(s)
	if err != nil {
		return nil, err
	}
	model, err := setup.StepModel()
	if err != nil {
		return nil, err
	}
	input, output := between(rng, 250, 600), between(rng, 120, 300)
	var prompt engine.Totals
	prompt.Add(0, int(input), 0)
	return &service{scenario: s, class: generate.Class{
		Name: "chat", Count: requestsADay,
		Arrivals: generate.Arrivals{Rate: between(rng, 0.1, 0.16) / model.StepTime(prompt).Seconds(), CV: between(rng, 0.9, 1.3)},
		Prefix:   &generate.Prefix{Tokens: 512 * (2 + rng.IntN(2)), Groups: 2 + rng.IntN(5)},
		Input:    generate.Length{Mean: input, SD: input * between(rng, 0.3, 0.7), Max: 2000},
		Output:   generate.Length{Mean: output, SD: output * between(rng, 0.3, 0.8), Max: 1500},
	}}, nil
}

// day draws one day's traffic and replays it.
func (s *service) day(ctx context.Context, name string, seed uint64) (*trace.Trace, *result.Run, error) {
	recipe := generate.Recipe{Seed: seed, Classes: []generate.Class{s.class}}
	tr, err := recipe.Generate(ctx, generate.Options{})
	if err != nil {
		return nil, nil, fmt.Errorf("making %s's traffic: %w", name, err)
	}
	tr.Name = name
	run, err := replay.Run(ctx, tr, s.scenario, replay.Options{})
	return tr, run, err
}

// objectives are SLOs that some healthy runs meet with room to spare.
func objectives(runs ...*result.Run) []scenario.SLO {
	const room = 1.25
	slos := []scenario.SLO{{Metric: scenario.TTFT, Percentile: 95}, {Metric: scenario.TPOT, Percentile: 95}}
	for i, unit := range []time.Duration{10 * time.Millisecond, time.Millisecond} {
		for _, run := range runs {
			limit := time.Duration(room * float64(run.Summary.Tail(slos[i].Metric).P95))
			slos[i].Limit = max(slos[i].Limit, limit.Truncate(unit)+unit)
		}
	}
	return slos
}
