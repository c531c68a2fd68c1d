// Package traffic is the Traffic screen: how the workbench's trace was read and
// what is in it, the choice of a part of it, the library of stored traces, and
// the dialogs that map a file's columns and build a recipe.
package traffic

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/trace"
)

// screen holds the whole of the trace, so that any choice from it can be taken back.
type screen struct {
	b *bench.Bench
	derivation
	shown *trace.Trace // the workbench's, when the screen last followed it

	choice   *choice
	overview *overview
	library  *library

	columns, assumptions, export *widget.Button
	writing                      *kit.Task
}

// New builds the screen.
func New(b *bench.Bench) fyne.CanvasObject { return newScreen(b).content() }

func newScreen(b *bench.Bench) *screen {
	s := &screen{b: b, writing: kit.NewTask()}
	s.overview = newOverview(s)
	s.choice = newChoice(s)
	s.library = newLibrary(s)
	s.columns = widget.NewButtonWithIcon("Columns…", theme.ListIcon(), func() { showMapping(b, s.sources, s.reading, nil) })
	s.assumptions = widget.NewButtonWithIcon("Assumptions…", theme.SettingsIcon(), func() {
		showAssumptions(b, s.sources, s.reading, nil)
	})
	s.export = widget.NewButtonWithIcon("Export…", theme.DownloadIcon(), s.askToExport)
	b.OnClose(func() { <-s.writing.Ended() })
	return s
}

func (s *screen) content() fyne.CanvasObject {
	side := kit.Width(280, kit.Column(kit.Gap, s.choice.content(), kit.Grow(1, s.library.content())))
	page := kit.Page("Traffic", "The trace itself, before Load scales it.",
		kit.Row(kit.Gap, side, kit.Grow(1, s.overview.veil)),
		s.writing, s.choice.task, s.columns, s.assumptions, s.export,
		widget.NewButtonWithIcon("Generate…", theme.ContentAddIcon(), func() { showRecipe(s.b) }),
		kit.Primary("Open…", theme.FolderOpenIcon(), s.b.ChooseTrace))
	// A choice being worked out must not land on top of a trace that was opened meanwhile.
	s.b.On(workbench.TraceChanged, s.choice.task.Drop)
	return s.b.Watch(workbench.TraceChanged, page, s.follow)
}

// follow shows the workbench's trace, as a part of its whole if it is one.
func (s *screen) follow() {
	tr, before := s.b.Trace(), s.whole
	if tr == s.shown && tr != nil {
		return
	}
	s.shown, s.derivation = tr, derivationOf(s.b)
	s.overview.showArrivals(s.labelled, s.selection, s.whole != before)
	s.choice.follow()
	kit.SetEnabled(s.columns, s.report != nil && len(s.sources) > 0)
	if s.assumptions.Hide(); len(s.sources) > 0 && s.report != nil && s.report.FromAggregates() {
		s.assumptions.Show()
		kit.SetEnabled(s.columns, len(s.report.Files[0].Columns) > 0) // metrics have none
	}
	kit.SetEnabled(s.export, tr != nil)
	s.overview.describe(tr)
}

// give puts a part of the whole on the workbench.
func (s *screen) give(part chosen) {
	d := s.derivation
	d.selection, d.labelled = part.selection, part.labelled
	remember(part.cut, d)
	s.b.SetTrace(part.cut, s.report)
	s.follow()
}

func (s *screen) askToExport() {
	tr := s.b.Trace()
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || r < ' ' {
			return '-'
		}
		return r
	}, tr.Name)
	kit.SaveFile(s.b.Window, "Export as a native trace", strings.TrimSuffix(name, filepath.Ext(name))+"-native.jsonl", func(path string) { s.write(tr, path) })
}

func (s *screen) write(tr *trace.Trace, path string) {
	job.Start(s.writing, "Writing", func(ctx context.Context, _ job.Report) (string, error) {
		f, err := atomicfile.Create(path)
		if err != nil {
			return path, err
		}
		defer f.Discard()
		if err := tr.WriterFor(path)(stoppable{ctx, f}); err != nil {
			return path, err
		}
		return path, f.Commit()
	}, func(path string, err error) {
		if err == nil {
			s.b.Notify("Wrote " + path + ".")
		}
		failUnlessCancelled(s.b, err)
	})
}

// stoppable is a file that refuses more once its context has ended.
type stoppable struct {
	ctx  context.Context
	file *atomicfile.File
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.file.Write(p)
}

func failUnlessCancelled(b *bench.Bench, err error) {
	if !errors.Is(err, context.Canceled) {
		b.Fail(err)
	}
}
