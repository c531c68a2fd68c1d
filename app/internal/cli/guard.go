package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailroom/app/internal/atomicfile"
	"tailroom/internal/lazy"
	"tailroom/internal/userfile"
	"tailroom/internal/vllmplugin"
	"tailroom/store"
)

// outputAnnotation marks a flag that names where to write. Its values are the
// files written inside the flag's folder, or one empty string if it names a file.
const outputAnnotation = "tailroom_output"

// markOutputs declares flags that name files to write. createFile takes no other path.
func markOutputs(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = cmd.Flags().SetAnnotation(name, outputAnnotation, []string{""}) // fails only for an absent flag
	}
}

// markPluginFolder declares a flag that names the folder for vllmplugin.Write.
func markPluginFolder(cmd *cobra.Command, flag string) {
	_ = cmd.Flags().SetAnnotation(flag, outputAnnotation, vllmplugin.Files()) // fails only for an absent flag
}

// destination is a file that the command line asks for.
type destination struct{ flag, path string }

func destinationsOf(cmd *cobra.Command) (all []destination) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		paths := []string{flag.Value.String()}
		if repeated, ok := flag.Value.(pflag.SliceValue); ok {
			paths = repeated.GetSlice()
		}
		for _, path := range paths {
			for _, inside := range flag.Annotations[outputAnnotation] {
				switch {
				case path != "" && inside != "":
					all = append(all, destination{flag.Name, filepath.Join(path, inside)})
				case path != "-" && inside == "":
					all = append(all, destination{flag.Name, path})
				}
			}
		}
	})
	return all
}

// guard keeps a command's outputs off each other, the database and every file that the command reads.
type guard struct {
	destinations []destination
	clash        context.Context // cancelled with the refusal, once an output has been opened as an input
	refuse       context.CancelCauseFunc
}

// guarded runs a command under a guard. Inputs are not listed beforehand, since one may name
// others. Instead the command is stopped as soon as it opens a file that it would write.
func (a *app) guarded(cmd *cobra.Command, run func() error) error {
	g := &a.guard
	g.destinations = destinationsOf(cmd)
	g.clash, g.refuse = context.WithCancelCause(context.Background())
	if err := a.checkDestinations(cmd); err != nil {
		return badInput(err)
	}
	ctx, stopWork := context.WithCancel(cmd.Context())
	defer stopWork()
	cmd.SetContext(ctx)
	stopWatching := userfile.Watch(func(input string) {
		if err := g.spare(input); err != nil {
			g.refuse(badInput(err))
			stopWork()
		}
	})
	defer stopWatching()
	err := run()
	return cmp.Or(g.refusal(), err)
}

// checkpointFile matches what an engine loads from a model's folder.
var checkpointFile = lazy.Regexp(`^tokenizer|config\.json$|\.(safetensors|index\.json|gguf|bin)$`)

// checkDestinations refuses what can be told from the command line alone.
func (a *app) checkDestinations(cmd *cobra.Command) error {
	database, _ := store.DefaultPath() // without one there is nothing to protect
	all := a.guard.destinations
	for i, d := range all {
		switch {
		case atomicfile.IsDatabase(d.path, cmp.Or(a.dbPath, database)):
			return fmt.Errorf("--%s cannot write %s: it is the database, or a file that belongs to it", d.flag, d.path)
		case isRedirectedFrom(a.stdin, d.path):
			return fmt.Errorf("--%s cannot write %s: it is being read as standard input", d.flag, d.path)
		case slices.ContainsFunc(all[:i], d.collides):
			return fmt.Errorf("two outputs cannot both go to %s", d.path)
		}
	}
	// An engine opens these, and Tailroom does not.
	weights, _ := cmd.Flags().GetString("weights")
	program, _ := cmd.Flags().GetString("engine-program")
	inputs := []string{weights, program}
	inFolder, _ := os.ReadDir(weights) // none if it is a file or an id
	for _, file := range inFolder {
		if checkpointFile().MatchString(file.Name()) {
			inputs = append(inputs, filepath.Join(weights, file.Name()))
		}
	}
	for _, input := range inputs {
		if err := a.guard.spare(input); err != nil {
			return err
		}
	}
	return nil
}

func (d destination) collides(other destination) bool {
	switch {
	case d.path == other.path:
		return d.path != "" && d.path != os.DevNull
	case atomicfile.NamesDescriptor(d.path) && atomicfile.NamesDescriptor(other.path):
		return false // both are appended to, as after >log 2>&1
	}
	return atomicfile.Same(d.path, other.path)
}

func isRedirectedFrom(stream any, path string) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	opened, errOpened := file.Stat()
	named, errNamed := os.Stat(path)
	return errOpened == nil && errNamed == nil && opened.Mode().IsRegular() && os.SameFile(opened, named)
}

// spare refuses an input that is also an output.
func (g *guard) spare(input string) error {
	for _, d := range g.destinations {
		if atomicfile.Same(d.path, input) {
			return fmt.Errorf("--%s cannot write %s: it is being read%s; choose another name",
				d.flag, d.path, when(input != d.path, " as "+input))
		}
	}
	return nil
}

// refusal is nil until the command has opened one of its outputs as an input. After that nothing may be written.
func (g *guard) refusal() error { return context.Cause(g.clash) }

// allow says whether a file may be written now.
func (g *guard) allow(path string) error {
	if !slices.ContainsFunc(g.destinations, func(d destination) bool { return d.path == path }) {
		return fmt.Errorf("cannot write %s: its flag is not declared as an output", path)
	}
	return g.refusal()
}

// guardedFile asks the guard again at Commit, since a file may be started before the inputs are read.
type guardedFile struct {
	*atomicfile.File
	guard *guard
}

func (f guardedFile) Commit() error {
	if err := f.guard.refusal(); err != nil {
		return err
	}
	return f.File.Commit()
}
