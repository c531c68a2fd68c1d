package cli

import (
	"io"
	"testing"
)

// Every invocation builds every command, inside the time that a short replay has.
func BenchmarkStart(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Run(b.Context(), []string{"--version"}, nil, io.Discard, io.Discard)
	}
}
