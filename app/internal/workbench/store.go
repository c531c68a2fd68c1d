package workbench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"tailroom/app/internal/job"
	"tailroom/store"
)

// database opens its file when first needed, and tries again after a failure.
type database struct {
	mu     sync.Mutex
	path   string
	open   *store.Store
	former []*store.Store // which work in flight may still be using
	closed bool
}

// Store returns the database, which the workbench closes. It may be called from
// any goroutine, and should not be on the owner's, as it may wait for the disk.
func (w *Workbench) Store(ctx context.Context) (*store.Store, error) {
	d := &w.db
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	switch {
	case d.closed:
		return nil, errors.New("the window has closed")
	case d.open == nil:
		d.open, err = store.Open(ctx, d.path)
	}
	return d.open, err
}

func (d *database) replace(db *store.Store) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.former, d.open, d.path = append(d.former, d.open), db, db.Path()
}

func (d *database) close() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, db := range append(d.former, d.open) {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	d.former, d.open, d.closed = nil, nil, true
	return err
}

// WithStore runs work in a slot with the database, as job.Start does.
func WithStore[T any](w *Workbench, task job.Holder, label string,
	work func(context.Context, *store.Store) (T, error), done func(T, error)) {
	job.Start(task, label, func(ctx context.Context, _ job.Report) (result T, err error) {
		db, err := w.Store(ctx)
		if err != nil {
			return result, err
		}
		return work(ctx, db)
	}, done)
}

// DatabasePath is the file that runs and searches are stored in. It does not open it.
func (w *Workbench) DatabasePath() string {
	w.db.mu.Lock()
	defer w.db.mu.Unlock()
	if w.db.path == "" {
		path, _ := store.DefaultPath() // without one, nothing is stored
		return path
	}
	return w.db.path
}

// UseDatabase opens another database file, which need not exist, and works in it from then on.
func (w *Workbench) UseDatabase(path string, done func(error)) {
	job.Start(job.NewSlot(w.front.Post), "", func(ctx context.Context, _ job.Report) (*store.Store, error) {
		return store.Open(ctx, path)
	}, func(db *store.Store, err error) {
		if err == nil {
			w.db.replace(db)
			w.databaseChanges++
			w.eachHeld(func(held *Shown) { held.Entry = nil }) // their ids meant something only in the old one
			w.front.Notify("Runs now go to " + path + ".")
			w.Announce(StoreChanged)
		}
		done(err)
	})
}

// EntryChanged tells the workbench that a stored run has a new entry, or none
// because it was deleted. A run that shows stays on the charts, and can be saved again.
func (w *Workbench) EntryChanged(id int64, entry *store.Entry) {
	w.eachHeld(func(held *Shown) {
		if held.Entry != nil && held.Entry.ID == id {
			held.Entry = entry
		}
	})
}

// loadStored reads a run and, beside it, its trace, unless that is the trace of a run that is open.
func loadStored(ctx context.Context, db *store.Store, id int64, open Shown) (s Shown, err error) {
	entry, err := db.Find(ctx, fmt.Sprint(id))
	if err != nil {
		return s, err
	}
	if entry.ID != id { // it matched a run that has this number for a name
		return s, fmt.Errorf("run %d: %w", id, store.ErrNotFound)
	}
	if entry.Offered > largeRun {
		// Runs hold almost no pointers, so collecting the earlier ones costs far less than fresh memory does.
		runtime.GC()
	}
	var traceErr error
	var reading sync.WaitGroup
	if open.Trace != nil && open.Run.Trace == entry.Trace {
		s.Trace = open.Trace
	} else {
		reading.Go(func() { s.Trace, traceErr = db.TraceOf(ctx, id) })
	}
	run, err := db.Load(ctx, id)
	reading.Wait()
	if err == nil && !errors.Is(traceErr, store.ErrNotFound) {
		err = traceErr
	}
	return Shown{Run: run, Trace: s.Trace, Entry: &entry}, err
}

// LoadStored shows a stored run as it was saved. ended is not called if that is cancelled.
func (w *Workbench) LoadStored(id int64, ended func(error)) {
	changes, open := w.databaseChanges, w.current
	WithStore(w, w.Loading, "Opening", func(ctx context.Context, db *store.Store) (Shown, error) {
		return loadStored(ctx, db, id, open)
	}, func(s Shown, err error) {
		if err == nil && w.live {
			err = ErrMeasuring
		}
		if err == nil {
			w.front.Notify(fmt.Sprintf("Opened run %d, %s.", s.Entry.ID, s.Entry.Name))
			if changes != w.databaseChanges {
				s.Entry = nil
			}
			w.ShowRun(s.Run, s.Trace, s.Entry)
		}
		if !errors.Is(err, context.Canceled) {
			ended(err)
		}
	})
}
