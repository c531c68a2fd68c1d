package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/internal/shareddata"
)

// The store's own test checks every value in these files. This one checks that the commands can use them.
func TestCommandsWorkOnEveryFormatThatWasReleased(t *testing.T) {
	folders, err := filepath.Glob(filepath.Join(shareddata.ModuleRoot(t), "store", "testdata", "v*"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("there are no fixtures (%v)", err)
	}
	for _, folder := range folders {
		s := newShell(t)
		if err := os.CopyFS(s.dir, os.DirFS(folder)); err != nil {
			t.Fatal(err)
		}
		for line, want := range map[string]string{
			"show fleet":                 "Hand-offs",
			"explain squeezed":           "first token",
			"diagnose squeezed --json":   "findings",
			"compare squeezed measured":  "Against “squeezed”",
			"searches last --json":       "best",
			"profiles lab":               "llama-3.1-8b",
			"replay run:fleet --no-save": "[calibrated]",
			"import DIR/runs.tailroom":   "Already stored as run 3",
			"replay trace:monday --no-save --scenario DIR/scenario.yaml": "[calibrated]",
		} {
			args := strings.Fields(line)
			for i := range args {
				args[i] = strings.Replace(args[i], "DIR", s.dir, 1)
			}
			if got := s.ok(args...); !strings.Contains(got, want) {
				t.Errorf("%s: tailroom %s printed %.200q, without %q", folder, line, got, want)
			}
		}
	}
}
