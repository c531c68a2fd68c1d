package cli

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tailroom/app/internal/backup"
	"tailroom/app/internal/chart"
	"tailroom/app/internal/input"
	"tailroom/app/internal/report"
	"tailroom/app/internal/vllmlog"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// exportJob is one invocation of export.
type exportJob struct {
	*app
	out, chart    string
	all, perfetto bool
	from, to      time.Duration
}

func (a *app) exportCommand() *cobra.Command {
	j := &exportJob{app: a}
	cmd := &cobra.Command{
		Use:   "export RUN... --out FILE",
		Short: "Write runs for another database, or one as a Perfetto trace or a chart",
		Long: `Export writes runs, with their names, tags, notes and traces, as one file for tailroom import. Traces hold
lengths, times and labels, and no prompt text. A damaged run is named and left out, the rest are written, and the
exit status is 1. If FILE held a good copy of that run, the old file is kept under another name.

With --perfetto it writes one run's steps and requests for ui.perfetto.dev instead, compressed if FILE ends
in .gz. With --chart it draws one of the run's charts as .png, .svg or .pdf.`,
		Example: `  tailroom export before after --out peak.tailroom
  tailroom export --all --out backup.tailroom
  tailroom export 7 --perfetto --from 10m --to 12m --out steps.json.gz
  tailroom export 7 --chart allocation --out allocation.png`,
		ValidArgsFunction: a.completeRun,
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&j.out, "out", "", "The `FILE` to write, or - for standard output.")
	markOutputs(cmd, "out")
	set.BoolVar(&j.all, "all", false, "Export every stored run.")
	set.BoolVar(&j.perfetto, "perfetto", false, "Write a Perfetto trace.")
	set.StringVar(&j.chart, "chart", "", "Draw the chart of this `NAME`, such as ttft, itl, allocation, headroom or waiting.")
	input.TimeVar(set, &j.from, "from", "Start a Perfetto trace or a chart at this `TIME` of the run.")
	input.TimeVar(set, &j.to, "to", "End it at this `TIME`.")
	asJSON := jsonFlag(cmd)
	cmd.Args = func(_ *cobra.Command, refs []string) error { return j.check(refs, *asJSON) }
	cmd.RunE = func(cmd *cobra.Command, refs []string) error { return j.run(cmd.Context(), refs, *asJSON) }
	return cmd
}

func (j *exportJob) run(ctx context.Context, refs []string, asJSON bool) error {
	entries, err := j.choose(ctx, refs)
	if err != nil {
		return err
	}
	var leftOut error
	if j.writesArchive() {
		if entries, leftOut, err = backup.Prepare(ctx, j.db, entries, j.out); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return fmt.Errorf("nothing was written, since %w", leftOut)
	}
	if err := j.write(ctx, entries); err != nil {
		return err
	}
	switch {
	case asJSON:
		return cmp.Or(j.printJSON(entries), leftOut)
	case j.out != "-":
		j.printf("Exported %s to %s\n", figure.Plural(len(entries), "run"), j.out)
	}
	return leftOut
}

func (j *exportJob) writesArchive() bool { return !j.perfetto && j.chart == "" }

func (j *exportJob) check(refs []string, asJSON bool) error {
	_, notPicture := chart.FormatOf(j.out)
	_, notReport := report.FormatOf(j.out)
	switch ofOneRun := !j.writesArchive(); {
	case j.all == (len(refs) > 0):
		return errors.New("export needs runs, by id or name, or else --all")
	case j.out == "":
		return errors.New("export needs --out FILE, such as runs" + store.ArchiveExtension)
	case j.out == "-" && asJSON:
		return errors.New("--out and --json cannot both go to standard output")
	case j.perfetto && j.chart != "":
		return errors.New("give either --perfetto or --chart")
	case ofOneRun && len(refs) != 1:
		return errors.New("--perfetto and --chart take one run")
	case !ofOneRun && (notPicture == nil || notReport == nil):
		return errors.New("exported runs go in a " + store.ArchiveExtension + " file; for " + j.out + " add --perfetto or --chart, or use compare or show --report")
	case !ofOneRun && (j.from != 0 || j.to != 0):
		return errors.New("--from and --to need --perfetto or --chart")
	case j.from < 0 || (j.to != 0 && j.to <= j.from):
		return errors.New("--from must not be negative, and --to must be after it")
	}
	return nil
}

func (j *exportJob) choose(ctx context.Context, refs []string) (entries []store.Entry, _ error) {
	if j.all {
		db, err := j.existingStore(ctx)
		if err != nil {
			return nil, err
		}
		if entries, err = db.List(ctx); err == nil && len(entries) == 0 {
			err = badInput(errors.New("no runs are stored in " + db.Path()))
		}
		slices.Reverse(entries)
		return entries, err
	}
	for _, ref := range refs {
		entry, err := j.findRun(ctx, ref)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(store.IDs(entries), entry.ID) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (j *exportJob) write(ctx context.Context, entries []store.Entry) error {
	if j.writesArchive() {
		return j.writeFile(j.out, func(w io.Writer) error { return j.db.Export(ctx, w, store.IDs(entries)...) })
	}
	run, err := j.db.Load(ctx, entries[0].ID)
	if err != nil {
		return err
	}
	_, end := run.Span()
	if j.from > end {
		return badInput(errors.New("--from is past the run's end, at " + figure.Instant(end)))
	}
	if j.chart != "" {
		var view chart.View
		if j.from != 0 || j.to != 0 {
			view.From, view.To = j.from, cmp.Or(j.to, end)
		}
		write, err := chartWriter(report.FiguresOf(run), j.chart, j.out, view)
		if err != nil {
			return badInput(err)
		}
		return j.writeFile(j.out, write)
	}
	return j.writeFile(j.out, func(w io.Writer) error {
		if !strings.HasSuffix(j.out, ".gz") {
			return report.WritePerfetto(ctx, w, run, j.from, j.to)
		}
		packed := gzip.NewWriter(w)
		return cmp.Or(report.WritePerfetto(ctx, packed, run, j.from, j.to), packed.Close())
	})
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Add exported runs, or vLLM's step logs, to the database",
		Long: `Import adds the runs in files that tailroom export wrote, under new ids. It adds all of them or none, and
leaves alone one that the database has already, unless it is damaged there. To read a traffic log, give it to
replay or inspect.

A step log from the vLLM plug-in becomes a new measured run each time. The engine's settings come from the log;
the flags give the SLOs and classes, and the model and GPU where the log's are not in the catalogue.`,
		Example: `  tailroom import peak.tailroom
  tailroom import steps.jsonl --slo ttft.p99=2s`,
		Args: needs(1, -1, "a file that export wrote, or - for standard input"),
	}
	asJSON := jsonFlag(cmd)
	flags := input.AddFlags(cmd, scenario.GroupDeployment)
	cmd.Flags().Lookup("slo").Hidden = false
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flags.Given() && !slices.ContainsFunc(paths, vllmlog.Is) {
			return badInput(errors.New("an exported run keeps its own knobs and SLOs; these flags are for a step log"))
		}
		own, err := flags.Scenario(scenario.Scenario{})
		if err != nil {
			return err
		}
		imported, err := a.importFiles(cmd.Context(), paths, own)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(paths, vllmlog.Is) { // reading one may have assumed its model and GPU
			if err := a.warnOfRuns(cmd.Context(), imported); err != nil {
				return err
			}
		}
		if *asJSON {
			return a.printJSON(imported)
		}
		for _, run := range imported {
			a.printf("%s run %d: %s\n", cmp.Or(when(run.Present, "Already stored as"), "Imported as"), run.ID, run.Name)
		}
		return nil
	}
	return cmd
}

func (a *app) warnOfRuns(ctx context.Context, imported []store.Imported) error {
	for _, entry := range imported {
		run, err := a.db.LoadSummary(ctx, entry.ID)
		if err != nil {
			return err
		}
		a.warn(run.Summary.Warnings...)
	}
	return nil
}

func (a *app) importFiles(ctx context.Context, paths []string, own scenario.Scenario) ([]store.Imported, error) {
	var archives []*store.Archive
	for _, path := range paths {
		archive, err := a.readArchive(ctx, path, own)
		if err != nil {
			return nil, badInput(err)
		}
		archives = append(archives, archive)
	}
	db, err := a.store(ctx)
	if err != nil {
		return nil, err
	}
	return db.Import(ctx, archives...)
}

func (a *app) readArchive(ctx context.Context, path string, own scenario.Scenario) (*store.Archive, error) {
	switch {
	case path == "-":
		return store.ReadArchive(ctx, "standard input", a.stdin)
	case vllmlog.Is(path):
		return vllmlog.Archive(ctx, path, own)
	}
	return store.OpenArchive(ctx, path)
}
