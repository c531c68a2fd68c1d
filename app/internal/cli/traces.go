package cli

import (
	"time"

	"github.com/spf13/cobra"

	"tailroom/app/internal/input"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
)

// shortDigest is how much of a trace's digest is shown as its id.
const shortDigest = 8

func (a *app) tracesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "traces",
		Short: "List and forget the traces in the database",
		Example: `  tailroom inspect gateway.jsonl --keep --name monday
  tailroom traces
  tailroom replay trace:monday`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		db, err := a.existingStore(cmd.Context())
		if err != nil {
			return err
		}
		entries, err := db.Traces(cmd.Context())
		if err != nil {
			return err
		}
		type entryJSON struct {
			Digest    string    `json:"digest"`
			Name      string    `json:"name"`
			Requests  int       `json:"requests"`
			DurationS float64   `json:"duration_s"`
			Created   time.Time `json:"created"`
			Kept      bool      `json:"kept"`
			Runs      int       `json:"runs"`
		}
		list, t := []entryJSON{}, table.New("ID", "NAME", "STORED", ">REQUESTS", ">DURATION", ">RUNS", "KEPT")
		for _, e := range entries {
			list = append(list, entryJSON{e.Digest, e.Name, e.Requests, e.Duration.Seconds(), e.Created, e.Kept, e.Runs})
			t.Add(e.Digest[:min(len(e.Digest), shortDigest)], text.Shorten(e.Name, 60), e.Created.Local().Format("2006-01-02 15:04"),
				figure.Count(e.Requests), figure.Span(e.Duration), figure.Count(e.Runs), when(e.Kept, "yes"))
		}
		switch {
		case *asJSON:
			return a.printJSON(list)
		case len(list) == 0:
			a.notef("No traces are stored in %s yet. Try: tailroom inspect FILE --keep", db.Path())
		default:
			a.printTable(t)
		}
		return nil
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "forget NAME|ID",
		Short:   "Stop keeping a trace; it stays as long as a stored run needs it",
		Example: "  tailroom traces forget monday",
		Args:    needs(1, 1, "one stored trace, by name or id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := a.existingStore(cmd.Context())
			if err != nil {
				return err
			}
			entry, err := input.FindKept(cmd.Context(), db, args[0])
			if err != nil {
				return badInput(err)
			}
			if entry.Runs > 0 {
				a.notef("%s stays in the database for the %s of it.", entry.Name, figure.Plural(entry.Runs, "run"))
			}
			return db.ForgetTrace(cmd.Context(), entry.Digest)
		},
	})
	return cmd
}
