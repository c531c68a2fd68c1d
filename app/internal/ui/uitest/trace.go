package uitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TraceFile writes traffic.jsonl, a small trace of chats and a few long prompts, and returns its path.
func TraceFile(t testing.TB) string {
	t.Helper()
	var lines strings.Builder
	for i := range 300 {
		input, output := 40+i%60, 100+i%200
		if i%15 == 7 {
			input, output = 6000, 20
		}
		fmt.Fprintf(&lines, `{"timestamp": %d, "input_length": %d, "output_length": %d}`+"\n", 40*i, input, output)
	}
	path := filepath.Join(t.TempDir(), "traffic.jsonl")
	if err := os.WriteFile(path, []byte(lines.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
