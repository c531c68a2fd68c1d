// Package llamatest runs a real llama-server on loopback for tests, with a tiny
// generated model. Tests skip, saying why, where the program is not installed.
package llamatest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

// Program returns the path of llama-server: TAILROOM_LLAMA_SERVER, the one that
// `make llama-server` installs, or one on the PATH. With the variable set, a
// missing program is a failure and not a skip.
func Program(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TAILROOM_LLAMA_SERVER"); path != "" {
		return path
	}
	cache, _ := os.UserCacheDir() // without one, the first place simply has nothing
	for _, place := range []string{filepath.Join(cache, "tailroom", "llama.cpp", "bin", "llama-server"), "llama-server"} {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	t.Skip("llama-server is not installed; `make llama-server` installs it")
	return ""
}

// Model writes the tiny model under a file name of the caller's choice and returns its path.
func Model(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, tinyModel(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Start runs a command line that ends in llama-server's arguments, on a port of
// its own, until the test ends. It returns the server's URL once it serves.
func Start(t testing.TB, command ...string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "llama-server.log"))
	if err != nil {
		t.Fatal(err)
	}
	own := []string{"--host", "127.0.0.1", "--port", "0", "--threads", "1", "--no-webui", "--offline", "--cache-ram", "0"}
	server := exec.Command(command[0], slices.Concat(command[1:], own)...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_, _ = server.Wait(), log.Close()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill() // it may have exited
		<-exited
	})

	listening := regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)\s`)
	for giveUp := time.After(time.Minute); ; {
		text, _ := os.ReadFile(log.Name())
		if match := listening.FindSubmatch(text); match != nil {
			return string(match[1])
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			text, _ = os.ReadFile(log.Name())
			t.Fatalf("llama-server exited:\n%s", text)
		case <-giveUp:
			t.Fatalf("llama-server did not start:\n%s", text)
		}
	}
}
