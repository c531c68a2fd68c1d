package input

import (
	"context"
	"strings"

	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
)

// IsSample reports whether sources are one sample:NAME.
func IsSample(sources []string) bool {
	return len(sources) == 1 && strings.HasPrefix(sources[0], sample.Prefix)
}

// SampleKnobs is the scenario that a sample:NAME brings.
func SampleKnobs(source string) (s scenario.Scenario, err error) {
	chosen, err := sample.Get(source)
	if err == nil {
		err = s.Apply(source, "", chosen.Scenario)
	}
	return s, err
}

// Open generates a sample:NAME, or reads files as one trace, under the seed and hash block size of s.
func Open(ctx context.Context, sources []string, reading read.Options, s scenario.Scenario, o Options) (*Input, error) {
	if IsSample(sources) {
		return openSample(ctx, sources[0], s)
	}
	reading.HashBlockSize, reading.Seed = s.HashBlockSize, uint64(s.Seed)
	reading.Stdin, reading.Progress = o.Stdin, o.Progress
	tr, report, err := read.Open(ctx, sources, reading)
	if err != nil {
		return nil, err
	}
	isCut := reading.Select.From > 0 || reading.Select.Busiest > 0
	return &Input{Trace: tr, Scenario: s, Report: report, isCut: isCut}, nil
}

func openSample(ctx context.Context, source string, s scenario.Scenario) (*Input, error) {
	chosen, err := sample.Get(source)
	if err != nil {
		return nil, err
	}
	if s.Seed != 0 {
		chosen.Recipe.Seed = uint64(s.Seed)
	}
	tr, err := chosen.Trace(ctx)
	if err != nil {
		return nil, err
	}
	return &Input{Trace: tr, Scenario: s}, nil
}
