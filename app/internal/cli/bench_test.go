package cli

import (
	"io"
	"testing"
)

// Building the command line counts toward the time of a short replay.
func BenchmarkStart(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Run(b.Context(), []string{"replay"}, nil, io.Discard, io.Discard)
	}
}
