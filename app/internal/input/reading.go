package input

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailroom/app/internal/vllmlog"
	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// KeptPrefix starts a TRACE argument that names a trace in the database, by its name or the start of its digest.
const KeptPrefix = "trace:"

// AddTraceFlags gives a command that reads traffic, but does not replay it, the flags for reading.
func AddTraceFlags(cmd *cobra.Command) *Flags {
	f, set := new(Flags), cmd.Flags()
	set.SortFlags = false
	for _, k := range scenario.Knobs() {
		if name := k.Flag(); name == "hash-block-size" || name == "seed" {
			set.VarPF(&knobFlag{flags: f, knob: k}, name, "", k.Help)
			Group(set, readingGroup, name)
		}
	}
	f.AddReading(cmd)
	return f
}

const readingGroup = "Reading a file"

// AddReading gives a command the flags that say how to read a file and which
// part to take. AddFlags does so for a command whose usage names a TRACE.
func (f *Flags) AddReading(cmd *cobra.Command) {
	o, set := &f.reading, pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags = false
	addAs := func(heading string) {
		set.VisitAll(func(flag *pflag.Flag) {
			if cmd.Flags().Lookup(flag.Name) == nil {
				cmd.Flags().AddFlag(flag)
				Group(cmd.Flags(), heading, flag.Name)
			}
		})
	}
	set.StringVar(&o.Columns.Time, "time-column", "", "The `COLUMN` of arrival times: a name, a nested key with dots, or a number from 1.")
	set.StringVar(&o.Columns.Input, "input-column", "", "The `COLUMN` of prompt tokens.")
	set.StringVar(&o.Columns.Output, "output-column", "", "The `COLUMN` of output tokens.")
	set.StringVar(&o.Columns.TTFT, "ttft-column", "", "The `COLUMN` of recorded times to the first token.")
	set.StringVar(&o.Columns.E2E, "e2e-column", "", "The `COLUMN` of recorded times to the last token.")
	set.StringVar(&o.Columns.Class, "class-column", "", "The `COLUMN` of class labels.")
	set.StringVar(&o.Columns.Model, "model-column", "", "The `COLUMN` of model labels.")
	set.StringVar(&o.Columns.Status, "status-column", "", "The `COLUMN` of outcomes or HTTP statuses.")
	set.StringVar(&o.Columns.Session, "session-column", "", "The `COLUMN` of session or conversation ids.")
	set.Var((*unitFlag)(&o.TimeUnit), "time-unit", "The unit of arrival times that are numbers: s, ms, us, ns, min, h or days.")
	set.Var((*unitFlag)(&o.LatencyUnit), "latency-unit", "The unit of recorded latencies whose column names give none.")
	set.StringVar((*string)(&o.DateOrder), "date-order", "", "The `ORDER` in a date like 01/02/2024: dmy or mdy.")
	set.StringVar((*string)(&o.DecimalMark), "decimal-mark", "", "The decimal `MARK`, where 1,234 could be read two ways: point or comma.")
	set.BoolVar(&o.SkipBadRows, "skip-bad-rows", false, "Count and leave out rows that cannot be read, instead of stopping.")
	set.Float64Var(&o.Rate, "arrival-rate", 0, "Give a file or a scrape that has only lengths Poisson arrivals, `X` a second.")
	set.IntVar(&o.Benchmark, "benchmark", 0, "Read only benchmark `N` of a report that holds several.")
	set.DurationVar(&o.SessionSpread, "session-spread", 0, "Start the sessions of several agent-session files at random "+
		"over this `TIME` (default: the median session's length).")
	addAs(readingGroup)

	a := &o.Assume
	set.Var(optionalFlag{&a.Burstiness}, "burstiness", "The gaps between arrivals vary by `X` times their mean: "+
		"0 is even, and more is burstier (default 1, which is Poisson).")
	set.Var(optionalFlag{&a.LengthSpread}, "length-spread",
		"Lengths that have only a mean vary by `X` times it (default 1).")
	set.Var(optionalFlag{&a.PrefixReuse}, "prefix-reuse",
		"The `SHARE` of prompt tokens that repeat a prefix (default: the cache's hit rate if it came, else 0).")
	set.DurationVar(&a.ScrapeInterval, "scrape-interval", 0,
		"The `TIME` between scrapes (default: by their timestamps, the files' times or a query's counters).")
	addAs("Traffic from aggregates")

	s := &o.Select
	set.StringArrayVar(&s.Models, "only-model", nil, "Keep the requests with this model `LABEL`. Repeat it for more.")
	set.StringArrayVar(&s.Classes, "only-class", nil, "Keep the requests with this class `LABEL`. Repeat it for more.")
	TimeVar(set, &s.From, "from", "Start this `TIME` after the first arrival.")
	TimeVar(set, &s.To, "to", "Stop this `TIME` after the first arrival.")
	TimeVar(set, &s.Busiest, "busiest", "Keep the stretch of this `TIME` that has the most arrivals.")
	set.BoolVar(&s.Spread, "spread", false, "Spread arrivals that were logged in buckets, such as whole seconds, over their bucket.")
	set.BoolVar(&f.mix, "mix", false, "Start each trace at zero and overlay them, instead of reading them as parts of one log.")
	addAs("Choosing traffic")

	units := []string{"s", "ms", "us", "ns", "min", "h", "days"}
	for flag, values := range map[string][]string{
		"time-unit": units, "latency-unit": units, "date-order": {"dmy", "mdy"}, "decimal-mark": {"point", "comma"},
	} {
		complete(cmd, flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
}

// Reading returns the reading flags' values, with those knobs of a scenario that bear on reading.
func (f *Flags) Reading(s scenario.Scenario) read.Options {
	o := f.reading
	o.HashBlockSize, o.Seed = s.HashBlockSize, uint64(s.Seed)
	return o
}

// OnlyFiles reports whether sources are the files of one log, which can be read again with other options.
func (f *Flags) OnlyFiles(sources []string) bool {
	return !f.mix && !slices.ContainsFunc(sources, func(s string) bool { return s == read.Stdin || !isFile(s) })
}

func isFile(source string) bool {
	return !strings.HasPrefix(source, sample.Prefix) && !strings.HasPrefix(source, RunPrefix) && !strings.HasPrefix(source, KeptPrefix)
}

type unitFlag read.Unit

func (u *unitFlag) String() string { return read.Unit(*u).String() }
func (u *unitFlag) Type() string   { return "UNIT" }

func (u *unitFlag) Set(text string) error {
	unit, err := read.ParseUnit(text)
	*u = unitFlag(unit)
	return err
}

// optionalFlag is a number for which 0 is a choice too.
type optionalFlag struct{ value **float64 }

func (o optionalFlag) Type() string { return "X" }

func (o optionalFlag) String() string {
	if o.value == nil || *o.value == nil {
		return ""
	}
	return fmt.Sprint(**o.value)
}

func (o optionalFlag) Set(text string) error {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return errors.New("it is not a number")
	}
	*o.value = &v
	return nil
}

// FindKept returns the stored trace that a name or the start of a digest means. Of namesakes it takes the newest.
func FindKept(ctx context.Context, db *store.Store, ref string) (store.TraceEntry, error) {
	const shortestDigest = 4
	ref = strings.TrimPrefix(ref, KeptPrefix)
	entries, err := db.Traces(ctx)
	if err != nil {
		return store.TraceEntry{}, err
	}
	var byDigest []store.TraceEntry
	for _, e := range entries {
		if e.Name == ref {
			return e, nil
		}
		if len(ref) >= shortestDigest && strings.HasPrefix(e.Digest, ref) {
			byDigest = append(byDigest, e)
		}
	}
	switch len(byDigest) {
	case 0:
		return store.TraceEntry{}, fmt.Errorf("no stored trace is called %q; tailroom traces lists them", ref)
	case 1:
		return byDigest[0], nil
	}
	return store.TraceEntry{}, fmt.Errorf("%d stored traces have a digest that starts with %s", len(byDigest), ref)
}

func (f *Flags) loadKept(ctx context.Context, ref string, o Options) (*Input, error) {
	s, err := f.Scenario(scenario.Scenario{})
	if err != nil {
		return nil, err
	}
	db, err := o.Store(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := FindKept(ctx, db, ref)
	if err != nil {
		return nil, err
	}
	tr, err := db.Trace(ctx, entry.Digest)
	return &Input{Trace: tr, Scenario: s}, err
}

// loadMixed overlays sources of any kind. The scenario is that of the first.
func (f *Flags) loadMixed(ctx context.Context, sources []string, o Options) (*Input, error) {
	whole := *f
	whole.reading.Select = trace.Selection{Spread: f.reading.Select.Spread} // once mixed, no buckets show
	mixed := &Input{Report: &read.Report{}}
	var traces []*trace.Trace
	for i, source := range sources {
		in, err := whole.Load(ctx, []string{source}, o)
		if err != nil {
			return nil, err
		}
		if traces = append(traces, in.Trace); i == 0 {
			mixed.Scenario = in.Scenario
		}
		mixed.Report.Join(in.ReportOrOrigin(source))
	}
	all, err := trace.Mix(traces...)
	if err != nil {
		return nil, err
	}
	rest := f.reading.Select
	rest.Spread = false
	mixed.Trace, err = all.Select(rest, 0)
	return mixed, err
}

// ReportOrOrigin returns the Report, or for a source that is no file one that says what it is.
func (in *Input) ReportOrOrigin(source string) *read.Report {
	if in.Report != nil {
		return in.Report
	}
	file := read.File{Name: source, Format: "sample", Title: "Sample", Container: "generated"}
	if strings.HasPrefix(source, KeptPrefix) || strings.HasPrefix(source, RunPrefix) {
		file = read.File{Name: source, Format: "stored", Title: "Stored trace", Container: "database"}
	} else if vllmlog.Is(source) {
		file = read.File{Name: source, Format: "step-log", Title: "vLLM step log", Container: "JSON Lines"}
	}
	return &read.Report{Files: []read.File{file}}
}
