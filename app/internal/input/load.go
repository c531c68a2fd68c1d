package input

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// RunPrefix starts a TRACE argument that names a stored run, whose trace and scenario are taken.
const RunPrefix = "run:"

// Input is what a replay takes.
type Input struct {
	Trace    *trace.Trace
	Scenario scenario.Scenario
	Report   *read.Report // how files were read; nil for a sample or a stored run
}

// Options are what Load needs from its program. Any may be nil.
type Options struct {
	Stdin    io.Reader
	Progress func(read.Progress)
	Store    func(context.Context) (*store.Store, error) // called only for run:RUN; Load does not close it
}

// Load reads the TRACE arguments: files, - for standard input, sample:NAME or
// run:RUN. The scenario is the sample's or the run's own, under the flags.
func (f *Flags) Load(ctx context.Context, sources []string, o Options) (*Input, error) {
	standsAlone := func(s string) bool { return strings.HasPrefix(s, sample.Prefix) || strings.HasPrefix(s, RunPrefix) }
	switch {
	case len(sources) == 0:
		return nil, errors.New("name a trace: a file, - for standard input, or " + sample.Prefix + sample.Default)
	case len(sources) > 1 && slices.ContainsFunc(sources, standsAlone):
		return nil, errors.New("a sample or a stored run cannot be joined with other traces")
	case strings.HasPrefix(sources[0], sample.Prefix):
		return f.loadSample(ctx, sources[0])
	case strings.HasPrefix(sources[0], RunPrefix) && o.Store != nil:
		return f.loadRun(ctx, strings.TrimPrefix(sources[0], RunPrefix), o)
	}
	return f.loadFiles(ctx, sources, o)
}

func (f *Flags) loadFiles(ctx context.Context, sources []string, o Options) (*Input, error) {
	s, err := f.Scenario(scenario.Scenario{})
	if err != nil {
		return nil, err
	}
	tr, report, err := read.Open(ctx, sources, read.Options{HashBlockSize: s.HashBlockSize, Stdin: o.Stdin, Progress: o.Progress})
	if err != nil {
		return nil, err
	}
	return &Input{Trace: tr, Scenario: s, Report: report}, nil
}

func (f *Flags) loadSample(ctx context.Context, source string) (*Input, error) {
	chosen, err := sample.Get(source)
	if err != nil {
		return nil, err
	}
	var s scenario.Scenario
	if err := s.Apply(source, "", chosen.Scenario); err != nil {
		return nil, err
	}
	if s, err = f.Scenario(s); err != nil {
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

func (f *Flags) loadRun(ctx context.Context, ref string, o Options) (*Input, error) {
	db, err := o.Store(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := db.Find(ctx, ref)
	if err != nil {
		return nil, err
	}
	run, err := db.LoadSummary(ctx, entry.ID)
	if err != nil {
		return nil, err
	}
	s, err := f.Scenario(run.Setup.Given)
	if err != nil {
		return nil, err
	}
	// A run may have come from someone else, and must not choose where requests go.
	if s.Executor == scenario.ExecutorServer {
		if own, _ := f.Scenario(scenario.Scenario{}); own.URL == "" {
			return nil, errors.New(RunPrefix + ref + " was measured on a server; give --url to send its traffic again, or --executor model to estimate it")
		}
	}
	tr, err := db.TraceOf(ctx, entry.ID)
	if err != nil {
		return nil, err
	}
	return &Input{Trace: tr, Scenario: s}, nil
}

// CompleteTrace completes a TRACE argument: the samples, and else files.
func CompleteTrace(_ *cobra.Command, _ []string, typed string) (sources []string, _ cobra.ShellCompDirective) {
	if strings.HasPrefix(typed, "sam") {
		for _, name := range sample.Names() {
			if source := sample.Prefix + name; strings.HasPrefix(source, typed) {
				sources = append(sources, source)
			}
		}
	}
	return sources, cobra.ShellCompDirectiveDefault
}
