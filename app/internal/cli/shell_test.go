package cli

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// shell runs commands against a database and a folder of its own.
type shell struct {
	t     *testing.T
	dir   string
	stdin string
}

func newShell(t *testing.T) *shell { return &shell{t: t, dir: t.TempDir()} }

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) database() string { return s.path("runs.db") }

// write makes a file in the shell's folder and returns its path.
func (s *shell) write(name, content string) string {
	s.t.Helper()
	if err := os.WriteFile(s.path(name), []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return s.path(name)
}

func (s *shell) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.path(name))
	if err != nil {
		s.t.Fatal(err)
	}
	return string(data)
}

func (s *shell) run(args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = Run(s.t.Context(), append([]string{"--db=" + s.database()}, args...), strings.NewReader(s.stdin), &out, &errs)
	return out.String(), errs.String(), status
}

// ok runs a command that must succeed, and returns its output.
func (s *shell) ok(args ...string) string {
	s.t.Helper()
	stdout, stderr, status := s.run(args...)
	if status != exitDone {
		s.t.Fatalf("tailroom %q: status %d: %s", args, status, stderr)
	}
	return stdout
}

// fails runs a command that must end with a status, and with one error that holds some words.
func (s *shell) fails(status int, words string, args ...string) {
	s.t.Helper()
	stdout, stderr, got := s.run(args...)
	_, message, _ := strings.Cut(stderr, "tailroom: ")
	if got != status || !strings.Contains(message, words) || strings.Count(message, "\n") != 1 {
		s.t.Errorf("tailroom %q: got status %d and %q, want %d and one line with %q", args, got, stderr, status, words)
	}
	if status == exitBadInput && stdout != "" {
		s.t.Errorf("tailroom %q printed a result for bad input: %q", args, stdout)
	}
}

// decoded runs a command with --json and reads its one value.
func decoded[T any](s *shell, args ...string) (value T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.ok(append(args, "--json")...)), &value); err != nil {
		s.t.Fatalf("tailroom %q --json: %v", args, err)
	}
	return value
}

// golden compares output with a file in testdata, which go test -update rewrites.
func (s *shell) golden(name, got string) {
	s.t.Helper()
	path := filepath.Join("testdata", name)
	got = strings.ReplaceAll(got, s.dir, "DIR")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			s.t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		s.t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}
