package runs

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/backup"
	"tailroom/app/internal/report"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/vllmlog"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/store"
)

// OpenArchive imports a file of exported runs that was dropped or opened, and reports whether it is one.
func OpenArchive(b *bench.Bench, path string) bool {
	if !strings.EqualFold(filepath.Ext(path), store.ArchiveExtension) {
		return false
	}
	importArchive(b, path)
	return true
}

// OpenStepLog stores the vLLM plug-in's log as a measured run and shows it, and reports whether a file is one.
func OpenStepLog(b *bench.Bench, path string) bool {
	if !vllmlog.Is(path) {
		return false
	}
	own := b.KnobsForNewTraffic()
	b.Notify("Reading " + text.Line(path) + "…")
	bench.WithStore(b, kit.NewTask(), "", func(ctx context.Context, db *store.Store) (store.Entry, error) {
		run, tr, err := vllmlog.Read(ctx, path, own)
		if err != nil {
			return store.Entry{}, err
		}
		return db.Save(ctx, run, tr, store.Label{})
	}, func(entry store.Entry, err error) {
		b.Notify("")
		if succeeded(b, err) {
			b.Announce(workbench.StoreChanged)
			b.OpenStored(entry.ID)
			b.Show("Replay")
		}
	})
	return true
}

func importArchive(b *bench.Bench, path string) {
	// Each file has a task of its own, so that dropping several cancels none.
	b.Notify("Importing " + text.Line(path) + "…")
	bench.WithStore(b, kit.NewTask(), "", func(ctx context.Context, db *store.Store) ([]store.Imported, error) {
		archive, err := store.OpenArchive(ctx, path)
		if err != nil {
			return nil, err
		}
		return db.Import(ctx, archive)
	}, func(imported []store.Imported, err error) {
		if !succeeded(b, err) {
			b.Notify("")
			return
		}
		all := len(imported)
		added := len(slices.DeleteFunc(imported, func(run store.Imported) bool { return run.Present }))
		message := "Imported " + figure.Plural(added, "run")
		if added < all {
			message += "; the database had " + figure.Count(all-added) + " already"
		}
		b.Notify(message + ".")
		b.Announce(workbench.StoreChanged)
		b.Show("Runs")
	})
}

// writeFile asks where, and then writes whole or not at all.
func writeFile(b *bench.Bench, task *kit.Task, title, name string, write func(context.Context, *store.Store, io.Writer) error) {
	kit.SaveFile(b.Window, title, name, func(path string) {
		bench.WithStore(b, task, "Writing", func(ctx context.Context, db *store.Store) (string, error) {
			return path, atomicfile.Write(path, func(w io.Writer) error { return write(ctx, db, w) })
		}, func(path string, err error) {
			if succeeded(b, err) {
				b.Notify("Wrote " + text.Line(path) + ".")
			}
		})
	})
}

func fileName(e *store.Entry) string { return text.Shorten(text.Line(e.Name), 60) }

func (s *screen) exportRuns(entries []store.Entry) {
	name := "runs"
	if len(entries) == 1 {
		name = fileName(&entries[0])
	}
	b, title := s.bench, "Export "+figure.Plural(len(entries), "run")
	kit.SaveFile(b.Window, title, name+store.ArchiveExtension, func(path string) {
		bench.WithStore(b, s.loading, "Writing", func(ctx context.Context, db *store.Store) (exported, error) {
			return exportReadable(ctx, db, entries, path)
		}, func(done exported, err error) {
			if !succeeded(b, err) {
				return
			}
			if done.written {
				b.Notify("Wrote " + text.Line(path) + ".")
			}
			b.Fail(done.leftOut)
		})
	})
}

type exported struct {
	written bool
	leftOut error
}

// exportReadable leaves out damaged runs, and writes no file if all of them are.
func exportReadable(ctx context.Context, db *store.Store, entries []store.Entry, path string) (exported, error) {
	readable, leftOut, err := backup.Prepare(ctx, db, entries, path)
	if err == nil && len(readable) > 0 {
		err = atomicfile.Write(path, func(w io.Writer) error { return db.Export(ctx, w, store.IDs(readable)...) })
	}
	return exported{len(readable) > 0, leftOut}, err
}

func (s *screen) reportItems(e store.Entry) []*fyne.MenuItem {
	return s.bench.ReportItems(e.Name, func(ctx context.Context) (*report.Document, error) {
		db, err := s.bench.Store(ctx)
		if err != nil {
			return nil, err
		}
		run, err := db.Load(ctx, e.ID)
		if err != nil {
			return nil, err
		}
		stored := report.NewRun(run, &e, db.Path())
		if err := stored.LoadTraffic(ctx, db); err != nil {
			return nil, err
		}
		return report.OfRun(stored), nil
	})
}

func (s *screen) exportPerfetto(e store.Entry) {
	writeFile(s.bench, s.loading, "Export a trace for ui.perfetto.dev", fileName(&e)+".perfetto.json", func(ctx context.Context, db *store.Store, w io.Writer) error {
		run, err := db.Load(ctx, e.ID)
		if err != nil {
			return err
		}
		return report.WritePerfetto(ctx, w, run, 0, 0)
	})
}
