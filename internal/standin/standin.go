// Package standin points tests at the GPU worker on its stand-in driver, which
// `make test-cuda` builds before it runs the tests that have StandIn in their names.
package standin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Use makes the workers that a test starts run on the stand-in, or skips the
// test. Each setting is a NAME=value that the stand-in's source describes.
func Use(t *testing.T, settings ...string) {
	t.Helper()
	folder := os.Getenv("TAILROOM_STANDIN")
	if folder == "" {
		t.Skip("needs the stand-in driver; run make test-cuda")
	}
	t.Setenv("TAILROOM_CUDA_WORKER", filepath.Join(folder, "tailroom-cuda"))
	t.Setenv("TAILROOM_CUBLAS", filepath.Join(folder, "libcublas.so.12"))
	t.Setenv("LD_LIBRARY_PATH", folder)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}
