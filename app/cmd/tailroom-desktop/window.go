package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/app"
	"github.com/go-gl/glfw/v3.3/glfw"

	"tailroom/app/internal/input"
	"tailroom/app/internal/ui"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/version"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
)

const (
	appID          = "io.tailroom.Tailroom"
	withoutDisplay = "; the tailroom command does the same work without a window"

	// A desktop's work area has to hold the window's borders and title bar too, whose size is not known beforehand.
	frameWidth, frameHeight = 16, 64
)

// probeDisplay finds out what Fyne would panic or exit on, and how much room there is.
func probeDisplay() (room fyne.Size, err error) {
	if runtime.GOOS != "windows" && runtime.GOOS != "darwin" && os.Getenv("DISPLAY") == "" {
		return room, errors.New("there is no display, as DISPLAY is not set" + withoutDisplay)
	}
	defer func() {
		// GLFW's binding reports a failed Init by panicking at the next call.
		if recover() != nil {
			err = fmt.Errorf("the display %q cannot be opened%s", os.Getenv("DISPLAY"), withoutDisplay)
		}
	}()
	if err := glfw.Init(); err != nil {
		return room, fmt.Errorf("%w%s", err, withoutDisplay)
	}
	glfw.WindowHint(glfw.Visible, glfw.False)
	probe, err := glfw.CreateWindow(1, 1, "", nil, nil)
	if err != nil {
		return room, fmt.Errorf("the display has no OpenGL (%w)%s", err, withoutDisplay)
	}
	probe.Destroy()
	glfw.DefaultWindowHints()
	if monitor := glfw.GetPrimaryMonitor(); monitor != nil {
		_, _, width, height := monitor.GetWorkarea()
		room = fyne.NewSize(float32(width-frameWidth), float32(height-frameHeight))
	}
	return room, nil
}

func showWindow(ctx context.Context, r request) error {
	room, err := probeDisplay()
	if err != nil {
		return err
	}
	app.SetMetadata(fyne.AppMetadata{ID: appID, Name: "Tailroom", Version: version.String(), Icon: ui.Icon(), Migrations: map[string]bool{"fyneDo": true}})
	a := app.NewWithID(appID)
	w := a.NewWindow("Tailroom")
	w.SetMaster()
	b := bench.New(w, ui.Options(r.database))
	left, sessionErr := ui.LoadSession(b)
	left.Look.Apply()
	shell := ui.New(b)
	w.Resize(fyne.NewSize(left.Width, left.Height))
	// Large type makes the menu bar taller, and Fyne refits the content only to a menu that is set.
	a.Settings().AddListener(func(fyne.Settings) { fyne.Do(func() { w.SetMainMenu(w.MainMenu()) }) })

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a.Lifecycle().SetOnStarted(func() {
		if scale := w.Canvas().Scale(); !room.IsZero() {
			w.Resize(w.Canvas().Size().Min(fyne.NewSize(room.Width/scale, room.Height/scale)))
			w.CenterOnScreen()
		}
		go onSignal(ctx, shell.QuitNow)
		go keepRepainting(ctx, w.Canvas(), renewEvery)
		r.open(b, shell, left)
		b.Fail(sessionErr, kit.Action{Label: "Use another database…", Do: b.ChooseDatabase})
	})
	stopped := takeStopHook(a)
	w.ShowAndRun()
	stopped()
	return b.Close()
}

// onSignal answers the first request to terminate, until ctx ends; a second one kills the program.
func onSignal(ctx context.Context, quit func()) {
	// Fyne listens too, and would quit without saving. It starts to on another goroutine, so let that go first.
	time.Sleep(100 * time.Millisecond)
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	select {
	case <-signals:
		fyne.Do(quit)
	case <-ctx.Done():
	}
}

// open puts on the workbench what the command line asks for.
func (r request) open(b *bench.Bench, shell *ui.Shell, left ui.Session) {
	if len(r.sources) == 0 && !r.flags.Given() {
		shell.Restore(left)
		return
	}
	knobs, err := r.flags.Scenario(scenario.Scenario{})
	b.Origin = r.flags.Origin()
	sources := r.sources
	if len(sources) == 0 {
		sources = []string{sample.Prefix + sample.Default}
		if err == nil {
			b.SetScenario(knobs) // so that they outlast the sample
		}
	}
	if err == nil && r.flags.OnlyFiles(sources) {
		b.SetScenario(knobs) // so that they outlast a dialog about the files' columns
		if r.flags.Given() {
			b.OpenWith(sources, r.flags.Reading(knobs), knobs)
		} else {
			b.OpenSources(sources, r.flags.Reading(knobs))
		}
		return
	}
	b.Load(func(ctx context.Context, o input.Options) (*input.Input, error) {
		return r.flags.Load(ctx, sources, o)
	}, func(err error) { b.Fail(err) })
}
