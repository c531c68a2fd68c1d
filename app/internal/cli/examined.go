package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/app/internal/input"
	"tailroom/app/internal/report"
	"tailroom/planner/diagnose"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// examined is what an argument of diagnose names: a stored run, or a log of latencies.
type examined struct {
	ref   string
	entry *store.Entry // nil for a log
	run   *result.Run  // of a log, nil until it is described
	trace *trace.Trace // or nil
	own   scenario.Scenario
}

// openExamined takes a name for a stored run's if there is one. But a replay of a log is by default named after
// the file, and then it is the file's own latencies that are asked about.
func (a *app) openExamined(ctx context.Context, flags *input.Flags, ref string) (*examined, error) {
	name, onlyRun := strings.CutPrefix(ref, input.RunPrefix)
	_, noFile := os.Stat(ref)
	isSource := !onlyRun && (noFile == nil || !input.IsPath(ref))
	db, err := a.existingStore(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := db.Find(ctx, ref); err == nil {
		name = ref
	}
	entry, err := db.Find(ctx, name)
	switch {
	case errors.Is(err, store.ErrNotFound) && isSource:
		return a.openLog(ctx, flags, ref)
	case errors.Is(err, store.ErrNotFound) && !onlyRun:
		return nil, fmt.Errorf("%w, and no such file", err)
	case err != nil:
		return nil, err
	case noFile == nil && entry.Timing != result.Measured && entry.Trace.Name == filepath.Base(ref):
		if log, err := a.openLog(ctx, flags, ref); err == nil {
			a.notef("Taking the latencies in the file %s. Its stored replay is %s%d.", ref, input.RunPrefix, entry.ID)
			return log, nil
		}
	}
	x := &examined{ref: ref}
	if entry, x.run, err = a.loadRun(ctx, name); err != nil {
		return nil, err
	}
	x.entry, x.own = &entry, x.run.KnobsAsMeasured()
	if x.trace, err = a.db.TraceOf(ctx, entry.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return x, nil
}

func (a *app) openLog(ctx context.Context, flags *input.Flags, ref string) (*examined, error) {
	in, err := a.load(ctx, flags, []string{ref})
	if err != nil {
		return nil, err
	}
	if !in.Trace.HasLatencies() {
		const format = "%s records no latencies; name their columns with --ttft-column or --e2e-column, " +
			"and --latency-unit if the names give none, or replay it and diagnose the run"
		return nil, badInput(fmt.Errorf(format, ref))
	}
	return &examined{ref: ref, trace: in.Trace, own: in.Scenario}, nil
}

// fromOutside reports whether only latencies were seen, so that the deployment is for the user to describe.
func (x *examined) fromOutside() bool { return x != nil && (x.entry == nil || !x.run.HasCauses()) }

// describe lays the scenario flags over what is known of the deployment: a run's own knobs, and for a log those
// of the stored run that it is compared with.
func (x *examined) describe(flags *input.Flags, other *examined) (err error) {
	if !x.fromOutside() || (x.entry != nil && !flags.Given()) {
		return nil
	}
	s := x.own
	if x.entry == nil && other != nil && other.entry != nil {
		s = other.own
	}
	if s, err = flags.Scenario(s.Modelled()); err != nil {
		return err
	}
	if s.TakesRealTime() {
		return badInput(errors.New("diagnose measures nothing, so its executor must be model or fixed, with no --url"))
	}
	if x.entry == nil {
		x.run, err = replay.Logged(x.trace, s)
		return err
	}
	run := *x.run
	if run.Setup, err = scenario.Resolve(s); err != nil {
		return err
	}
	if x.trace != nil {
		classes, err := run.Setup.Classify(x.trace)
		if err != nil {
			return err
		}
		if !slices.Equal(classes.Names(), run.Classes) {
			const format = "run %d was measured with the classes %q, which cannot be changed"
			return badInput(fmt.Errorf(format, x.entry.ID, run.Classes))
		}
	}
	x.run = &run
	return nil
}

// inquiry is what diagnose was asked about.
type inquiry struct {
	diagnose.Case
	subject, baseline *examined // the baseline may be nil, or the subject
	deployment        *input.Flags
}

// openInquiry reads the run and any baseline.
func (a *app) openInquiry(ctx context.Context, q *inquiry, ref, baseline string) (err error) {
	flags := q.deployment
	if flags.Typed("load") != "" || flags.Typed("concurrency") != "" {
		return badInput(errors.New("diagnose takes traffic as it came; --load and --concurrency are for replay"))
	}
	if q.subject, err = a.openExamined(ctx, flags, ref); err != nil {
		return err
	}
	var other *examined
	if baseline != "" && baseline != ref {
		if other, err = a.openExamined(ctx, flags, baseline); err != nil {
			return err
		}
	}
	if flags.Given() && !q.subject.fromOutside() && !other.fromOutside() {
		const format = "the scenario flags describe the deployment behind a log or a server, and run %d has its own; " +
			"give them to tailroom replay run:%[1]d"
		return badInput(fmt.Errorf(format, q.subject.entry.ID))
	}
	if err := cmp.Or(q.subject.describe(flags, other), other.describe(flags, q.subject)); err != nil {
		return err
	}
	for _, x := range []*examined{q.subject, other} {
		if x != nil && x.entry == nil {
			a.warn(x.trace.Warnings...)
		}
	}
	q.Run, q.Trace = q.subject.run, q.subject.trace
	if baseline != "" {
		q.baseline = cmp.Or(other, q.subject)
		q.Baseline, q.BaselineTrace = q.baseline.run, q.baseline.trace
	}
	return nil
}

// forReport is a diagnosis with what its report's command needs.
func (a *app) forReport(cmd *cobra.Command, q *inquiry, found *diagnose.Report, unverified bool) report.Diagnosis {
	x := report.Diagnosis{Report: found, Case: q.Case, Entry: q.subject.entry, Database: a.dbPath}
	x.Unverified = unverified
	logs := &report.Logs{Source: q.subject.source(), Reading: a.readingFlags(cmd)}
	if q.baseline != nil {
		x.BaselineEntry, logs.Baseline = q.baseline.entry, q.baseline.source()
	}
	if q.deployment.Given() {
		logs.Deployment, _ = q.deployment.Scenario(scenario.Scenario{}) // the flags have been applied once already
	}
	if q.deployment.Given() || x.Entry == nil || q.baseline != nil && x.BaselineEntry == nil {
		x.Logs = logs
	}
	return x
}

// source is an argument that names the same run or log later, and from another folder.
func (x *examined) source() string {
	if x.entry != nil {
		return fmt.Sprint(input.RunPrefix, x.entry.ID)
	}
	return absoluteSource(x.ref)
}

func (x *examined) id() *int64 {
	if x.entry == nil {
		return nil
	}
	return &x.entry.ID
}

// completeRunOrLog offers files where no run fits what was typed.
func (a *app) completeRunOrLog(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if refs, directive := a.completeRun(cmd, args, typed); len(refs) > 0 {
		return refs, directive
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func (x *examined) title() string {
	if x.entry == nil {
		return x.trace.Name
	}
	return fmt.Sprintf("Run %d", x.entry.ID)
}
