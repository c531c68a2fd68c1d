package local

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tailroom/app/internal/tether"
	"tailroom/internal/lazy"
	"tailroom/internal/vllmrelease"
	"tailroom/planner/launch"
)

// versionLimit allows for importing PyTorch from a cold disk.
const versionLimit = 2 * time.Minute

// packageVersion reads a Python package's version from the environment that holds its program, or returns "".
func packageVersion(program, name string) string {
	program, err := filepath.EvalSymlinks(program)
	if err != nil || name == "" {
		return ""
	}
	prefix := os.DirFS(filepath.Dir(filepath.Dir(program)))
	found, _ := fs.Glob(prefix, "lib/python*/*-packages/"+name+"-[0-9]*.dist-info") // the pattern is well formed
	versions := make([]string, len(found))
	for i, folder := range found {
		versions[i] = strings.TrimSuffix(strings.TrimPrefix(filepath.Base(folder), name+"-"), ".dist-info")
	}
	// conda links python3.1 to python3.12, so one package may be found twice.
	if versions = slices.Compact(versions); len(versions) != 1 {
		return ""
	}
	return versions[0]
}

// versionLine matches vLLM's bare number, "sglang version: 0.5.9" and llama.cpp's "version: 9222 (3c585b3)".
var versionLine = lazy.Regexp(`^(?:(?:sglang )?version: (\d.{0,60})|(\d+\.\d+\S{0,60}))$`)

// askVersion runs the program to learn its version. It returns "" if the program does not say.
func (in Installed) askVersion(ctx context.Context) (string, error) {
	var output engineLog
	process, err := tether.Start(tether.Command{
		Args:   []string{in.Path, in.versionArg},
		Env:    environment(nil),
		Output: &output,
	})
	if err != nil {
		return "", fmt.Errorf("%s cannot be run: %w", in.Path, err)
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
	case <-time.After(versionLimit):
	}
	process.Stop()
	version := ""
	for _, line := range output.lastLines() {
		if match := versionLine().FindStringSubmatch(line); match != nil {
			version = match[1] + match[2]
		}
	}
	return version, ctx.Err()
}

// dialect is the set of flags that the installed version takes.
func (in Installed) dialect() launch.Target {
	if in.target == launch.VLLM && vllmrelease.Of(in.Version) < vllmrelease.AsyncByDefault {
		return launch.VLLM010
	}
	return in.target
}
