package read

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailroom/replay/trace"
)

func openText(t testing.TB, content string, o Options) (*trace.Trace, *Report, error) {
	o.Stdin = strings.NewReader(content)
	return Open(t.Context(), []string{Stdin}, o)
}

func mustRead(t *testing.T, content string, o Options) *trace.Trace {
	t.Helper()
	tr, _, err := openText(t, content, o)
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// spell writes each request as "arrival input/output" and whatever else it has.
func spell(tr *trace.Trace) []string {
	var lines []string
	for i := range tr.Requests {
		r := &tr.Requests[i]
		line := fmt.Sprintf("%v %d/%d", r.Arrival, r.Input, r.Output)
		add := func(has bool, name string, value any) {
			if has {
				line += fmt.Sprintf(" %s%v", name, value)
			}
		}
		add(r.TTFT != trace.None, "ttft=", r.TTFT)
		add(r.E2E != trace.None, "e2e=", r.E2E)
		add(r.Cancel != trace.None, "left=", r.Cancel)
		add(r.Class != 0, "class=", tr.ClassOf(r))
		add(r.Model != 0, "model=", tr.ModelOf(r))
		add(r.HasPriority, "priority=", r.Priority)
		add(r.MaxTokens != 0, "max=", r.MaxTokens)
		add(r.Status != trace.Unrecorded, "", r.Status)
		add(r.HashCount != 0, fmt.Sprint(tr.HashBlockSize, "×"), tr.Prefix(r))
		lines = append(lines, line)
	}
	return lines
}

func wantRequests(t *testing.T, tr *trace.Trace, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, spell(tr)); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}

// wantWarnings checks that there is one warning with each of the given words, in order, and no other.
func wantWarnings(t *testing.T, tr *trace.Trace, words ...string) {
	t.Helper()
	ok := len(tr.Warnings) == len(words)
	for i := 0; ok && i < len(words); i++ {
		ok = strings.Contains(tr.Warnings[i], words[i])
	}
	if !ok {
		t.Errorf("warnings are %q, want them to say %q", tr.Warnings, words)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error is %v, want it to say %q", err, word)
		}
	}
}
