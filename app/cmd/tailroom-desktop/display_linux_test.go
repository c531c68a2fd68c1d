package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// beProgram makes the test binary run as the program, which spares a second link.
const beProgram = "TAILROOM_TEST_BE_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(beProgram) != "" {
		main()
	}
	if os.Getenv(beForgetful) != "" {
		showForgetting()
	}
	m.Run()
}

// patience is long, as a busy machine paints slowly in software.
const patience = 3 * time.Minute

// display is a virtual screen, with a database and a home of its own.
type display struct {
	t             *testing.T
	env           []string
	database      string
	width, height int
}

func newDisplay(t *testing.T, width, height int) *display {
	t.Helper()
	for _, tool := range []string{"Xvfb", "xdotool", "import"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("TAILROOM_NEED_XVFB") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%s is not installed; make test installs it", tool)
		}
	}
	server := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", fmt.Sprintf("%dx%dx24", width, height))
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait()) })
	number, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("Xvfb did not start: %v", err)
	}
	home := t.TempDir()
	// A blinking cursor would have the whole window painted again and again.
	settings := filepath.Join(home, "fyne", "settings.json")
	if err := errors.Join(os.Mkdir(filepath.Dir(settings), 0o700), os.WriteFile(settings, []byte(`{"no_animations": true}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	d := &display{t: t, database: filepath.Join(home, "tailroom.db"), width: width, height: height}
	d.env = append(os.Environ(), "DISPLAY=:"+strings.TrimSpace(number), "HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_DATA_HOME="+home, "XDG_CACHE_HOME="+home,
		"TAILROOM_DB="+d.database, "LIBGL_ALWAYS_SOFTWARE=1", "FYNE_SCALE=1", "FYNE_DISABLE_DPI_DETECTION=true", "FYNE_THEME=light")
	return d
}

func (d *display) run(tool string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(d.t.Context(), tool, args...)
	cmd.Env = d.env
	return cmd.Output()
}

// window is the running program.
type window struct {
	*display
	id     string
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

func (d *display) start(args ...string) *window {
	d.t.Helper()
	w := &window{display: d, cmd: exec.Command(os.Args[0], args...), exited: make(chan struct{})}
	w.cmd.Env, w.cmd.Stdout, w.cmd.Stderr = append(d.env, beProgram+"=1"), &w.output, &w.output
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := w.cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	go func() {
		_ = w.cmd.Wait() // quit reads the status
		close(w.exited)
	}()
	d.t.Cleanup(func() {
		_ = w.cmd.Process.Kill() // it has usually gone
		<-w.exited
	})
	w.await("the window", func() bool {
		found, _ := d.run("xdotool", "search", "--onlyvisible", "--class", "Tailroom")
		w.id, _, _ = strings.Cut(string(found), "\n")
		return w.id != ""
	})
	if len(args) == 1 { // a trace without flags
		w.do("windowfocus", "--sync", w.id)
		w.acceptOpening(filepath.Base(args[0]))
	}
	w.awaitTitle(" – Tailroom")
	// With no window manager, nobody else places the window or gives it the keyboard.
	w.do("windowmove", w.id, "0", "0", "windowsize", w.id, strconv.Itoa(d.width), strconv.Itoa(d.height), "windowfocus", "--sync", w.id)
	w.do("mousemove", "30", strconv.Itoa(d.height-60))
	return w
}

func (w *window) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); {
		select {
		case <-w.exited:
			w.t.Fatalf("the program ended before %s:\n%s", what, &w.output)
		case <-time.After(100 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s; the title is %q", what, w.title())
		}
	}
}

func (w *window) title() string {
	title, _ := w.run("xdotool", "getwindowname", w.id)
	return string(title)
}

func (w *window) awaitTitle(part string) {
	w.t.Helper()
	w.await("a title with "+part, func() bool { return strings.Contains(w.title(), part) })
}

// acceptOpening presses Return until the dialog that opens a trace has taken it.
func (w *window) acceptOpening(name string) {
	w.t.Helper()
	w.await(name+" to open", func() bool {
		w.press("Return")
		return strings.Contains(w.title(), name)
	})
}

func (w *window) do(args ...string) {
	w.t.Helper()
	if _, err := w.run("xdotool", args...); err != nil {
		w.t.Fatalf("xdotool %q: %v", args, err)
	}
}

func (w *window) press(keys ...string) {
	w.t.Helper()
	w.do(append([]string{"key", "--delay", "40"}, keys...)...)
}

func (w *window) submit(text string) {
	w.t.Helper()
	w.do("type", "--", text)
	w.press("Return")
}

func (w *window) quit() {
	w.t.Helper()
	w.press("ctrl+q")
	select {
	case <-w.exited:
	case <-time.After(patience):
		_ = w.cmd.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-w.exited
		w.t.Fatalf("the program did not quit:\n%s", &w.output)
	}
	if !w.cmd.ProcessState.Success() {
		w.t.Fatalf("the program ended with %s:\n%s", w.cmd.ProcessState, &w.output)
	}
}

func (w *window) screen() image.Image {
	w.t.Helper()
	file, err := w.run("import", "-silent", "-window", "root", "-define", "png:compression-level=1", "png24:-")
	if err != nil {
		w.t.Fatal(err)
	}
	screen, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		w.t.Fatal(err)
	}
	return screen
}
