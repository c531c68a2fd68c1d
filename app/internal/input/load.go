package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/app/internal/vllmlog"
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

	isCut bool // a window was taken from the files, so the trace does not start when they do
}

// Options are what Load needs from its program. Any may be nil.
type Options struct {
	Stdin    io.Reader
	Progress func(read.Progress)
	Store    func(context.Context) (*store.Store, error) // called only for run:RUN and trace:NAME; Load does not close it
}

// Load reads the TRACE arguments: files, - for standard input, sample:NAME, trace:NAME
// or run:RUN. The scenario is the sample's or the run's own, under the flags.
func (f *Flags) Load(ctx context.Context, sources []string, o Options) (*Input, error) {
	var in *Input
	var err error
	switch {
	case len(sources) == 0:
		return nil, errors.New("name a trace: a file, - for standard input, or " + sample.Prefix + sample.Default)
	case len(sources) > 1 && f.mix:
		return f.loadMixed(ctx, sources, o)
	case len(sources) == 1 && vllmlog.Is(sources[0]):
		in, err = f.loadStepLog(ctx, sources[0])
	case slices.ContainsFunc(sources, vllmlog.Is):
		return nil, errors.New("a step log has its own clock and knobs, and cannot be joined with other traces; " +
			"--mix overlays them")
	case !slices.ContainsFunc(sources, func(s string) bool { return !isFile(s) }):
		return f.loadFiles(ctx, sources, o)
	case len(sources) > 1:
		return nil, errors.New("a sample, a stored run or a stored trace cannot be joined with other traces; --mix overlays them")
	case strings.HasPrefix(sources[0], sample.Prefix):
		in, err = f.loadSample(ctx, sources[0])
	case o.Store == nil:
		return f.loadFiles(ctx, sources, o)
	case strings.HasPrefix(sources[0], RunPrefix):
		in, err = f.loadRun(ctx, strings.TrimPrefix(sources[0], RunPrefix), o)
	default:
		in, err = f.loadKept(ctx, sources[0], o)
	}
	if err != nil {
		return nil, err
	}
	if in.Trace, err = in.Trace.Select(f.reading.Select, uint64(in.Scenario.Seed)); err != nil {
		return nil, err
	}
	return in, nil
}

func (f *Flags) loadFiles(ctx context.Context, sources []string, o Options) (*Input, error) {
	s, err := f.Scenario(scenario.Scenario{})
	if err != nil {
		return nil, err
	}
	return Open(ctx, sources, f.reading, s, o)
}

// loadStepLog takes the traffic of the vLLM plug-in's log, and the engine's settings under the flags.
func (f *Flags) loadStepLog(ctx context.Context, path string) (*Input, error) {
	s, _, err := f.OverStepLog(path) // the trace has the same warnings
	if err != nil {
		return nil, err
	}
	_, tr, err := vllmlog.Read(ctx, path, s)
	if err != nil {
		return nil, err
	}
	tr.Source = path
	return &Input{Trace: tr, Scenario: s}, nil
}

// OverStepLog is Scenario over the settings in the vLLM plug-in's log, with warnings of what it had to assume.
func (f *Flags) OverStepLog(path string) (s scenario.Scenario, assumed []string, err error) {
	if s, err = f.Scenario(s); err == nil {
		s, assumed, err = vllmlog.Scenario(path, s)
	}
	if err == nil {
		s, err = f.Scenario(s)
	}
	return s, assumed, err
}

func (f *Flags) loadSample(ctx context.Context, source string) (*Input, error) {
	s, err := SampleKnobs(source)
	if err == nil {
		s, err = f.Scenario(s)
	}
	if err != nil {
		return nil, err
	}
	return openSample(ctx, source, s)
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
	if err == nil && !s.TakesRealTime() { // a server will measure its drafts anew
		s, err = f.Scenario(run.KnobsAsMeasured())
		own, _ := f.over(scenario.Scenario{})
		if run.Summary.Server != nil && s.AcceptanceLength > 0 && own.AcceptanceLength == 0 {
			fmt.Fprintf(f.cmd.ErrOrStderr(), "note: acceptance_length %g comes from a run with made-up prompts; "+
				"for your own traffic, take it from your server's log or metrics\n", s.AcceptanceLength)
		}
	}
	if err != nil {
		return nil, err
	}
	// A run may have come from someone else, and must not choose where requests go.
	if s.UsesServer() {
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

// IsPath reports whether a TRACE argument names a file.
func IsPath(source string) bool {
	return source != read.Stdin && !slices.ContainsFunc([]string{sample.Prefix, RunPrefix, KeptPrefix}, func(p string) bool { return strings.HasPrefix(source, p) })
}
