// Package vllmtest runs a real vLLM for tests, on the pretend GPU in its folder
// pretend. Tests skip, saying why, unless `make test-vllm` has named a vLLM.
package vllmtest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tailroom/internal/shareddata"
)

// Python returns a command of the Python that has vLLM, on the pretend GPU and with the plug-in in pluginDir.
func Python(t testing.TB, pluginDir string, args ...string) *exec.Cmd {
	t.Helper()
	python := os.Getenv("TAILROOM_VLLM_PYTHON")
	if python == "" {
		t.Skip("needs a real vLLM; `make test-vllm` installs one and runs this test")
	}
	cmd := exec.CommandContext(t.Context(), python, args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+pythonPath(t, pluginDir))
	return cmd
}

func pythonPath(t testing.TB, first string) string {
	path := append([]string{first, pretend(t)}, filepath.SplitList(os.Getenv("TAILROOM_VLLM_PATH"))...)
	return strings.Join(path, string(os.PathListSeparator))
}

func pretend(t testing.TB) string {
	return filepath.Join(shareddata.ModuleRoot(t), "internal", "vllmtest", "pretend")
}

// Model is the folder of a model with Llama 3.1 8B's shape, no weights, and a tokenizer of a hundred words.
func Model(t testing.TB) string { return filepath.Join(pretend(t), "model") }

// Program writes a `vllm` program that serves on the pretend GPU, and returns its path.
func Program(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PRETEND_PYTHONPATH", pythonPath(t, dir))
	files := map[string]string{"vllm": `#!/bin/sh
PYTHONPATH="$PYTHONPATH:$PRETEND_PYTHONPATH" exec "$TAILROOM_VLLM_PYTHON" -m vllm.entrypoints.cli.main "$@"
`}
	if Version(t) == "dev" { // its command line asks for the metadata that a build would have left
		files["vllm-0.1.dev0.egg-info"] = "Name: vllm\nVersion: 0.1.dev0\n"
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "vllm")
}

// Version returns vLLM's version, which is "dev" for a checkout that was never built.
func Version(t testing.TB) string {
	t.Helper()
	out, err := Python(t, t.TempDir(), "-c", "import vllm; print(vllm.__version__)").Output()
	words := strings.Fields(string(out))
	if err != nil || len(words) == 0 {
		t.Fatalf("vLLM cannot be imported: %v", err)
	}
	return words[len(words)-1]
}

// Case is an engine to start and the requests to give it. Every step takes 10 ms.
type Case struct {
	Args          []string          `json:"args"` // after "vllm serve"
	Env           map[string]string `json:"env"`
	Requests      []Request         `json:"requests"`
	HashBlockSize int               `json:"hash_block_size"`

	// Patch is Python that is run before the engine starts, with mocks that last as long as the case.
	Patch string `json:"patch"`
}

// Request is one of a Case's. Its index is its id.
type Request struct {
	ArrivalMS int64   `json:"arrival_ms"`
	CancelMS  int64   `json:"cancel_ms"` // or -1
	Prompt    int32   `json:"prompt"`
	Output    int32   `json:"output"`
	Priority  int32   `json:"priority"`
	HashIDs   []int32 `json:"hash_ids"`

	AcceptedDrafts []int `json:"accepted_drafts"` // as in a native trace

	Structured bool `json:"structured"` // it asks for structured output
}

// Result is what vLLM did with a Case.
type Result struct {
	Steps     []Step
	CPU       time.Duration `json:"cpu_ns"` // that the scheduler took
	Error     string        // what stopped it, if anything did
	Traceback string
}

// Step is one batch.
type Step struct {
	StartMS    float64    `json:"start_ms"`
	Scheduled  [][2]int32 // request and tokens, in grant order
	Preempted  []int32
	FreeBlocks int32 `json:"free_blocks"`
}

// Drive runs the cases on vLLM's engine core. They share one process, since Python takes long to start.
func Drive(t testing.TB, pluginDir string, cases []Case) []Result {
	t.Helper()
	var input bytes.Buffer
	for _, c := range cases {
		if err := json.NewEncoder(&input).Encode(c); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "results.json")
	cmd := Python(t, pluginDir, filepath.Join(pretend(t), "drive.py"), path)
	cmd.Stdin, cmd.Env = &input, append(cmd.Env, "VLLM_LOGGING_LEVEL=ERROR")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var results []Result
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	if err != nil || len(results) != len(cases) {
		t.Fatalf("%d results for %d cases: %v", len(results), len(cases), err)
	}
	return results
}
