package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/report"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/store"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List, rename, tag, annotate and delete stored runs",
		Example: `  tailroom runs
  tailroom runs --search "tag:prod h100"
  tailroom runs rename 7 baseline`,
		Args: cobra.NoArgs,
	}
	search := cmd.Flags().String("search", "", "List only the runs that have all these `WORDS`; tag:T asks for a tag.")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		db, err := a.existingStore(cmd.Context())
		if err != nil {
			return err
		}
		entries, err := db.List(cmd.Context())
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e store.Entry) bool { return !e.Matches(*search) })
		switch {
		case *asJSON:
			return a.printJSON(entries)
		case len(entries) > 0:
			a.printTable(entryTable(entries))
		case *search != "":
			a.notef("No run matches %q.", *search)
		default:
			a.notef("No runs are stored in %s yet. Try: tailroom replay sample:starved-prompts", db.Path())
		}
		return nil
	}
	cmd.AddCommand(a.renameCommand(), a.tagCommand(), a.noteCommand(), a.deleteCommand())
	return cmd
}

func entryTable(entries []store.Entry) *table.Table {
	t := table.New(">ID", "NAME", "SAVED", "TIMING", "DEPLOYMENT", ">REQUESTS", ">TTFT P99", ">ITL P99", "SLO", "TAGS")
	for _, e := range entries {
		slo := ifAny(e.SLOMet, func(met bool) string { return when(met, "met") + when(!met, "missed") })
		t.Add(strconv.FormatInt(e.ID, 10), text.Shorten(e.Name, 60), e.Created.Local().Format("2006-01-02 15:04"),
			string(e.Timing), text.Shorten(describe.StoredLine(e.Deployment, e.Settings), 60),
			figure.Count(e.Offered), e.TTFTP99.String(), e.ITLP99.String(), slo, strings.Join(e.Tags, " "))
	}
	return t
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Print a stored run as replay did",
		Example: `  tailroom show last
  tailroom show baseline --json
  tailroom show baseline --report run.html
  tailroom show 7 --requests-out requests.jsonl --scenario-out scenario.yaml`,
		Args:              needs(1, 1, "one run, by id or name"),
		ValidArgsFunction: a.completeRun,
	}
	outputs, reports := addRunOutputs(cmd), a.addReports(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		entry, err := a.findRun(ctx, args[0])
		if err != nil {
			return err
		}
		defer outputs.discard()
		if err := outputs.open(a); err != nil {
			return err
		}
		defer reports.discard()
		if err := reports.open(); err != nil {
			return err
		}
		run, err := a.db.LoadSummary(ctx, entry.ID)
		if err != nil {
			return err
		}
		needsTrace := reports.wanted() || outputs.wantsCacheSizes(run)
		if needsTrace || outputs.requests.path != "" {
			if run, err = a.db.Load(ctx, entry.ID); err != nil {
				return err
			}
		}
		shown := report.NewRun(run, &entry, a.db.Path())
		if needsTrace || describe.MayHaveRecords(run) {
			if err := shown.LoadTraffic(ctx, a.db); err != nil {
				return err
			}
		}
		err = reports.write(func() *report.Document { return report.OfRun(shown) })
		return cmp.Or(outputs.finish(a, &entry, run, shown.Traffic), err)
	}
	return cmd
}

// relabelCommand completes a command whose first argument is a run and whose others edit its label.
func (a *app) relabelCommand(cmd *cobra.Command, edit func(label *store.Label, args []string)) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.ValidArgsFunction = a.completeRun
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		entry, err := a.findRun(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.db.Relabel(ctx, func(l *store.Label) { edit(l, args[1:]) }, entry.ID); err != nil {
			return err
		}
		if entry, err = a.db.Find(ctx, strconv.FormatInt(entry.ID, 10)); err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(entry)
		}
		a.printTable(entryTable([]store.Entry{entry}))
		return nil
	}
	return cmd
}

func (a *app) renameCommand() *cobra.Command {
	return a.relabelCommand(&cobra.Command{
		Use: "rename RUN NAME", Short: "Give a run another name", Example: "  tailroom runs rename 7 baseline",
		Args: needs(2, 2, "a run and its new name"),
	}, func(l *store.Label, args []string) { l.Name = args[0] })
}

func (a *app) noteCommand() *cobra.Command {
	return a.relabelCommand(&cobra.Command{
		Use: "note RUN TEXT", Short: "Replace a run's note; an empty text removes it", Example: `  tailroom runs note baseline "Monday's peak, before the floor"`,
		Args: needs(2, 2, "a run and its note"),
	}, func(l *store.Label, args []string) { l.Note = args[0] })
}

func (a *app) tagCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tag RUN TAG...", Short: "Add tags to a run, or remove them",
		Example: "  tailroom runs tag 7 prod peak\n  tailroom runs tag 7 peak --remove",
		Args:    needs(2, -1, "a run and at least one tag"),
	}
	remove := cmd.Flags().Bool("remove", false, "Take the tags off.")
	return a.relabelCommand(cmd, func(l *store.Label, args []string) {
		tags := store.SplitTags(strings.Join(args, " "))
		if *remove {
			l.Tags = slices.DeleteFunc(l.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
		} else {
			l.Tags = append(l.Tags, tags...)
		}
	})
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete RUN...", Short: "Delete runs, all of them or none", Example: "  tailroom runs delete 7 8 scratch",
		Args: needs(1, -1, "at least one run"), ValidArgsFunction: a.completeRun,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, refs []string) error {
		entries, err := a.findExactly(cmd.Context(), refs)
		if err != nil {
			return err
		}
		if err := a.db.Delete(cmd.Context(), store.IDs(entries)...); err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(entries)
		}
		for _, e := range entries {
			a.printf("Deleted run %d: %s\n", e.ID, e.Name)
		}
		return nil
	}
	return cmd
}

// findExactly resolves RUN arguments, each run once, and refuses a name that several runs have.
func (a *app) findExactly(ctx context.Context, refs []string) (entries []store.Entry, _ error) {
	db, err := a.existingStore(ctx)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		found, err := db.FindAll(ctx, ref)
		switch {
		case err != nil:
			return nil, err
		case len(found) > 1:
			return nil, badInput(fmt.Errorf("runs %v are all named %q; give an id", store.IDs(found), ref))
		case !slices.Contains(store.IDs(entries), found[0].ID):
			entries = append(entries, found[0])
		}
	}
	return entries, nil
}
