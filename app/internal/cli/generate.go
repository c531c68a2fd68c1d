package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/app/internal/table"
	"tailroom/internal/figure"
	"tailroom/replay/generate"
	"tailroom/replay/read"
	"tailroom/replay/sample"
)

func (a *app) generateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate RECIPE --out FILE",
		Short: "Write seeded synthetic traffic from a recipe",
		Long: "Write seeded synthetic traffic as a native trace.\n\nRECIPE is a YAML or JSON file, - for standard input, sample:NAME, or a standard recipe:\n" +
			strings.Join(generate.StandardNames(), ", ") + ".",
		Example: `  tailroom generate --list
  tailroom generate steady --seed 7 --out steady.jsonl
  tailroom generate burst --show > mine.yaml`,
		Args:              needs(0, 1, "one recipe"),
		ValidArgsFunction: cobra.FixedCompletions(generate.StandardNames(), cobra.ShellCompDirectiveDefault),
	}
	out := cmd.Flags().String("out", "", "The `FILE` to write; .gz and .zst compress it, and - is standard output.")
	markOutputs(cmd, "out")
	seed := cmd.Flags().Uint64("seed", 0, "Use seed `N` in place of the recipe's own.")
	show := cmd.Flags().Bool("show", false, "Print the recipe, to start one of your own from.")
	list := cmd.Flags().Bool("list", false, "List the standard recipes and the samples.")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *list:
			return a.listRecipes(*asJSON)
		case len(args) == 0:
			return badInput(errors.New("generate needs a recipe; --list shows the standard ones"))
		case *asJSON && (*show || *out == "-"):
			return badInput(errors.New("--json cannot share standard output with --show or --out -"))
		case *out == "" && !*show:
			return badInput(errors.New("generate needs --out FILE, or --out - for standard output"))
		case *out != "" && *show:
			return badInput(errors.New("--show prints the recipe and writes nothing; leave out either it or --out"))
		}
		recipe, err := read.Recipe(args[0], a.stdin)
		if err != nil {
			return badInput(err)
		}
		if cmd.Flags().Changed("seed") {
			recipe.Seed = *seed
		}
		if *show {
			written, err := recipe.YAML()
			a.print(string(written))
			return err
		}
		bar := a.progress("Generating")
		tr, err := read.Generate(cmd.Context(), recipe, bar.share)
		if bar.done(); err != nil {
			return badInput(err)
		}
		a.warn(tr.Warnings...)
		if err := a.writeTrace(*out, tr); err != nil || *out == "-" {
			return err
		}
		tr.Name = *out
		file := read.File{Name: *out, Format: "native", Title: "Native trace", Container: "generated", Requests: len(tr.Requests)}
		if *asJSON {
			return a.printTraffic(tr, &read.Report{Files: []read.File{file}}, true)
		}
		a.printf("Wrote %s over %s to %s.\n",
			figure.Plural(len(tr.Requests), "request"), figure.Span(tr.Duration()), *out)
		return nil
	}
	return cmd
}

func (a *app) listRecipes(asJSON bool) error {
	type entry struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	}
	var entries []entry
	for _, name := range generate.StandardNames() {
		recipe, err := generate.Standard(name)
		if err != nil {
			return err
		}
		entries = append(entries, entry{name, recipe.Description})
	}
	samples, err := sample.All()
	if err != nil {
		return err
	}
	for _, s := range samples {
		entries = append(entries, entry{s.Source(), s.Description})
	}
	if asJSON {
		return a.printJSON(entries)
	}
	t := table.New("RECIPE", "TRAFFIC")
	for _, e := range entries {
		t.Add(e.Name, e.Description)
	}
	a.printTable(t)
	return nil
}
