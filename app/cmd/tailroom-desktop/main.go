// Command tailroom-desktop is Tailroom's window. It takes a trace and the same
// scenario flags as `tailroom replay`; with neither it comes back as it was left.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tailroom/app/internal/input"
	"tailroom/app/internal/text"
	"tailroom/internal/version"
	"tailroom/replay/scenario"
	"tailroom/store"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

// failure is an error that is not the fault of the command line.
type failure struct{ error }

func run(args []string, stdout, stderr io.Writer) (status int) {
	cmd := &cobra.Command{
		Use:   "tailroom-desktop [TRACE]",
		Short: "Replay LLM traffic, and watch the tails follow the knobs",
		Long: "Opens Tailroom's window on a trace: a file, - for standard input, sample:NAME or run:RUN.\n" +
			"Without one, the window comes back as it was left.",
		Example: "  tailroom-desktop requests.csv --model qwen3-8b --gpu l40s --slo ttft.p99=2s",
		Version: version.String(), Args: cobra.ArbitraryArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	var r request
	cmd.Flags().StringVar(&r.database, "db", "", "Keep runs in this database `FILE`; else "+store.PathVariable+", else one in your data directory.")
	r.flags = input.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, sources []string) error {
		r.sources = sources
		if err := r.check(); err != nil {
			return err
		}
		if err := showWindow(cmd.Context(), r); err != nil {
			return failure{err}
		}
		return nil
	}
	cmd.SetUsageFunc(input.Usage)
	cmd.SetArgs(args)
	cmd.SetOut(stdout)
	cmd.SetErr(stderr)
	err := cmd.ExecuteContext(context.Background())
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "tailroom-desktop:", text.Block(err.Error()))
	if errors.As(err, new(failure)) {
		return 1
	}
	return 2
}

// request is what the command line asks for.
type request struct {
	database string
	sources  []string
	flags    *input.Flags
}

// check refuses what is plainly wrong before a window opens. The rest is explained in the window.
func (r request) check() error {
	if _, err := r.flags.Scenario(scenario.Scenario{}); err != nil {
		return err
	}
	for _, source := range r.sources {
		if _, err := os.Stat(source); err != nil && input.IsPath(source) {
			return fmt.Errorf("%s: %w", source, errors.Unwrap(err))
		}
	}
	return nil
}
