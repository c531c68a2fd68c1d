package opening

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

// source is what a text or a file turned out to be. One field is set.
type source struct {
	imported *fromlog.Import
	scenario *scenario.Scenario
	knob     string // model or gpu, which the file describes
	path     string // of that file
}

func readText(text string) (source, error) {
	im, err := fromlog.Read("pasted text", ".", strings.NewReader(text))
	return source{imported: im}, err
}

func readFile(path string) (source, error) {
	const maxSettingsBytes = 1 << 20
	info, err := os.Stat(path)
	if err != nil {
		return source{}, err
	}
	mayBeSettings := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	if info.IsDir() || mayBeSettings && info.Size() <= maxSettingsBytes {
		var s scenario.Scenario
		if s.ApplyFile(path) == nil && !workbench.Same(s, scenario.Scenario{}) {
			return source{scenario: &s}, nil
		}
		for _, knob := range []string{"model", "gpu"} {
			if s.Set(knob, path) == nil {
				return source{knob: knob, path: path}, nil
			}
		}
	}
	if !info.IsDir() {
		if im, err := deployment.ReadImport(path); !errors.Is(err, fromlog.ErrUnrecognised) {
			return source{imported: im}, err
		}
	}
	return source{}, fmt.Errorf("%s is no start-up log, script, manifest, scenario or model's config; "+
		"to open it as a trace, cancel this dialog first", filepath.Base(path))
}

// TakeFile is a bench opener that gives every file to the dialog while that is open.
func TakeFile(b *bench.Bench, path string) bool {
	d, isOpen := kit.DialogOwner[*dialog](b.Window)
	if isOpen {
		d.openFile(path)
	}
	return isOpen
}

// openFile queues a file, since several may be dropped at once, such as a log and its model's config.
func (d *dialog) openFile(path string) {
	d.queued = append(d.queued, func() (source, error) { return readFile(path) })
	d.readNext()
}

// pasted takes several lines past the field, since a log or a manifest needs its line breaks and may be huge.
func (d *dialog) pasted(text string) (taken bool) {
	const longestLine = 2000
	if len(text) <= longestLine && !strings.Contains(strings.TrimSpace(text), "\n") {
		return false
	}
	d.queued = append(d.queued, func() (source, error) { return readText(text) })
	d.readNext()
	return true
}

func (d *dialog) readNext() {
	if len(d.queued) > 0 && !d.reading.Busy() {
		read := d.queued[0]
		d.queued = d.queued[1:]
		job.Start(d.reading, "Reading", func(context.Context, job.Report) (source, error) { return read() },
			func(s source, err error) {
				if d.unreadable = err; err == nil {
					d.take(s)
				}
				d.readNext()
			})
	}
	d.update()
}

func (d *dialog) take(s source) {
	switch {
	case s.scenario != nil:
		d.clearCommand()
		d.start(*s.scenario)
		d.origin = nil
	case s.imported != nil:
		d.clearCommand()
		d.draft.take(s.imported)
	default:
		d.unreadable = d.draft.choose(home.Knob(s.knob), s.path)
	}
}

// typed reads the field after each keystroke. Emptying it takes back what it gave.
func (d *dialog) typed(text string) {
	var s source
	d.unreadable, d.badCommand = nil, nil
	if strings.TrimSpace(text) != "" {
		s, d.badCommand = readText(text)
	}
	d.draft.take(s.imported)
	d.update()
}

func (d *dialog) clearCommand() {
	d.command.OnChanged, d.badCommand = nil, nil
	d.command.Display("")
	d.command.OnChanged = d.typed
}
