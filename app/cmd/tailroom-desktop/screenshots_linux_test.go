package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tailroom/app/internal/ui/uitest"
)

// TestScreenshots takes the manual's pictures. `make screenshots` runs it.
func TestScreenshots(t *testing.T) {
	folder := os.Getenv("TAILROOM_SCREENSHOTS")
	if folder == "" {
		t.Skip("make screenshots runs this")
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	w := newDisplay(t, 1440, 900).start()
	shoot := func(name string) {
		w.rest()
		if _, err := w.run("import", "-silent", "-window", "root", "-quality", "90", "-strip", "png24:"+filepath.Join(folder, name+".png")); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	press := func(keys ...string) {
		w.press(keys...)
		w.rest()
	}
	click := func(x, y string) {
		w.do("mousemove", "--sync", x, y, "click", "1")
		w.rest()
	}
	const nextTab, previousTab = "ctrl+bracketright", "ctrl+bracketleft"

	shoot("first-run")
	w.save("no floor")
	press(previousTab, previousTab)
	shoot("diagnosis")
	press(previousTab, "ctrl+equal", "ctrl+equal", "ctrl+equal", "ctrl+equal")
	click("425", "628") // the slowest request
	w.do("mousemove", "30", "800")
	shoot("timeline")
	click("430", "566") // all requests
	w.do("mousemove", "30", "800")
	press("ctrl+0")
	w.press("ctrl+o")
	w.submit(uitest.TraceFile(t))
	shoot("opening")
	press("Escape")
	press(nextTab, nextTab, nextTab, "ctrl+p", "ctrl+f", "Prior", "Prior", "Prior", "Prior", "Escape")
	shoot("replay")
	w.save("floor 128")

	press("ctrl+shift+d")
	w.do("mousemove", "--sync", "946", "560")
	w.rest()
	w.do("click", "--repeat", "15", "--delay", "50", "4")
	shoot("steps-dark")
	w.do("mousemove", "30", "800")
	press("ctrl+shift+l", "ctrl+0", "ctrl+5")
	click("103", "197") // the older run first, as the baseline
	click("103", "164")
	shoot("runs")
	click("1105", "842")
	shoot("comparison")
	w.quit()
}

// rest waits until the program has used next to no processor time for a second, and is not waiting for any.
func (w *window) rest() {
	w.t.Helper()
	quiet, before := 0, 0
	w.await("the window to rest", func() bool {
		used, running := w.activity()
		if quiet++; used > before+1 || running {
			quiet = 0
		}
		before = used
		return quiet >= 10
	})
}

// activity is the clock ticks that the program has used, and whether a thread of it is runnable.
func (w *window) activity() (ticks int, running bool) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", w.cmd.Process.Pid)) // the pattern is sound
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread) // a thread may have gone
		_, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 12 {
			user, _ := strconv.Atoi(fields[11])
			system, _ := strconv.Atoi(fields[12])
			ticks, running = ticks+user+system, running || fields[0] == "R"
		}
	}
	return ticks, running
}
