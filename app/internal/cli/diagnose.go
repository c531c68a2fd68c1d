package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tailroom/app/internal/input"
	"tailroom/app/internal/report"
	"tailroom/engine/steptime"
	"tailroom/planner/diagnose"
)

func (a *app) diagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose RUN|LOG",
		Short: "Find what went wrong in a run, and the smallest change that helps",
		Long: `Confirms which percentile is off, locates the phase that grew, names the cause with its evidence, and
replays changes to find the smallest that helps. A run is held to its SLOs, or without any to what people
notice. With a baseline run or window, the question is what got worse. Times are on the run's clock.

A LOG is a file of requests with their recorded latencies. Describe the deployment behind it with the
scenario flags: the model is fitted to the baseline, and each possible fault is replayed against the log.`,
		Example: `  tailroom diagnose last
  tailroom diagnose today --baseline yesterday
  tailroom diagnose today.csv --baseline yesterday.csv --model qwen3-32b --gpu h200 --replicas 4
  tailroom diagnose today --from 40m --to 50m --baseline-to 30m
  tailroom diagnose last --out fixed.yaml`,
		Args:              needs(1, 1, "a RUN, or a LOG of latencies"),
		ValidArgsFunction: a.completeRunOrLog,
	}
	var q inquiry
	flags := cmd.Flags()
	baseline := flags.String("baseline", "", "Ask what got worse since this `RUN`, or this log.")
	input.TimeVar(flags, &q.Window.From, "from", "Take only the requests that arrived from this `TIME` on.")
	input.TimeVar(flags, &q.Window.To, "to", "Take only the requests that arrived before this `TIME`.")
	input.TimeVar(flags, &q.BaselineWindow.From, "baseline-from",
		"Start the baseline at this `TIME`. Without --baseline it is a window of the same run.")
	input.TimeVar(flags, &q.BaselineWindow.To, "baseline-to",
		"End the baseline at this `TIME`. Without --baseline or --from, the rest of the run is diagnosed.")
	quick := flags.Bool("no-verify", false, "Replay no changes.")
	out := flags.String("out", "", "Write the scenario with the first finding's fix to this `FILE`.")
	markOutputs(cmd, "out")
	asJSON := jsonFlag(cmd)
	reports := a.addReports(cmd)
	_ = cmd.RegisterFlagCompletionFunc("baseline", a.completeRunOrLog) // fails only for a flag that does not exist
	q.deployment = input.AddFlags(cmd)
	q.deployment.AddReading(cmd)
	cmd.MarkFlagsMutuallyExclusive("no-verify", "out")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(checkWindow("", q.Window), checkWindow("baseline-", q.BaselineWindow)); err != nil {
			return badInput(err)
		}
		if *baseline == "" && (flags.Changed("baseline-from") || flags.Changed("baseline-to")) {
			if *baseline = args[0]; !flags.Changed("from") && !flags.Changed("to") {
				q.Window.From = q.BaselineWindow.To
			}
		}
		ctx := cmd.Context()
		defer reports.discard()
		if err := reports.open(); err != nil {
			return err
		}
		if err := a.openInquiry(ctx, &q, args[0], *baseline); err != nil {
			return err
		}
		found, err := a.diagnose(ctx, q.Case, !*quick)
		if err != nil {
			return err
		}
		if err := a.writeFix(*out, found); err != nil {
			return err
		}
		err = reports.write(func() *report.Document { return report.OfDiagnosis(a.forReport(cmd, &q, found, *quick)) })
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(struct {
				ID *int64 `json:"id"` // null for a log
				*diagnose.Report
				ExpectedError *steptime.ExpectedError `json:"expected_error,omitempty"`
			}{q.subject.id(), found, q.Run.Summary.ExpectedError})
		}
		a.printDiagnosis(q.subject.title(), found, a.applying(cmd, q.subject, found, *out))
		a.printTrust(q.Run.Summary.ExpectedError)
		return nil
	}
	return cmd
}

func (a *app) diagnose(ctx context.Context, c diagnose.Case, verify bool) (*diagnose.Report, error) {
	bar := a.progress("Fitting the model")
	found, err := diagnose.Investigate(ctx, c, bar.share)
	if bar.done(); err != nil || !verify {
		return found, badInput(err)
	}
	bar = a.progress("Replaying changes")
	defer bar.done()
	return found, found.Verify(ctx, bar.share)
}

func checkWindow(prefix string, w diagnose.Window) error {
	switch {
	case min(w.From, w.To) < 0:
		return fmt.Errorf("--%sfrom and --%[1]sto cannot be negative", prefix)
	case w.To > 0 && w.To <= w.From:
		return fmt.Errorf("--%sto %v is not after --%[1]sfrom %[3]v", prefix, w.To, w.From)
	}
	return nil
}

func (a *app) writeFix(path string, found *diagnose.Report) error {
	if path == "" {
		return nil
	}
	if len(found.Findings) == 0 || found.Findings[0].Fix == nil {
		a.notef("There is no fix, so %s was not written.", path)
		return nil
	}
	a.warnOfReportName(path)
	data, err := found.Findings[0].Fix.Scenario.Encode(path)
	if err != nil {
		return err
	}
	return a.writeFile(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
