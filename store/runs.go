package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"tailroom/replay/result"
	"tailroom/replay/trace"
	"tailroom/store/internal/codec"
)

// Last is the reference to the newest run, unless a run has that name.
const Last = "last"

// Save stores a run with the trace that it replayed, which may be nil. Runs of
// the same traffic share one copy of it.
func (s *Store) Save(ctx context.Context, run *result.Run, tr *trace.Trace, label Label) (Entry, error) {
	if err := label.Check(); err != nil {
		return Entry{}, err
	}
	e := newEntry(run, label)
	var traffic TraceEntry
	if tr != nil {
		traffic = describeTrace(tr)
	}
	err := s.write(ctx, func(t tx) (err error) {
		if tr != nil {
			if e.traceID, err = t.putTrace(traffic, packedTrace(tr)); err != nil {
				return err
			}
		}
		return t.putRun(&e, packedRun(run))
	})
	if err != nil {
		return Entry{}, err
	}
	return e, nil
}

func newEntry(run *result.Run, label Label) Entry {
	e := Describe(run, label)
	e.uid, e.Created = rand.Text(), time.Now().UTC()
	return e
}

func packedRun(run *result.Run) source {
	return packed(func(w io.Writer) error { return codec.WriteRun(w, run) })
}

func (t tx) putRun(e *Entry, chunks source) error {
	if err := t.insertEntry(e); err != nil {
		return err
	}
	return t.putChunks(runChunks, e.ID, chunks)
}

// List returns every run, newest first, without reading any of their results.
func (s *Store) List(ctx context.Context) (entries []Entry, err error) {
	err = s.read(ctx, func(t tx) error {
		entries, err = t.entries("true")
		return err
	})
	return entries, err
}

// Find returns the run that a reference means: the first of FindAll.
func (s *Store) Find(ctx context.Context, ref string) (Entry, error) {
	found, err := s.FindAll(ctx, ref)
	if err != nil {
		return Entry{}, err
	}
	return found[0], nil
}

// FindAll returns the run with that id, else those with that name, newest
// first, else the newest for Last. With none the error is an ErrNotFound.
func (s *Store) FindAll(ctx context.Context, ref string) (found []Entry, err error) {
	err = s.read(ctx, func(t tx) error {
		if id, notID := strconv.ParseInt(strings.TrimPrefix(ref, "#"), 10, 64); notID == nil {
			found, err = t.entries("id = ?", id)
		}
		if err == nil && len(found) == 0 {
			found, err = t.entries("name = ?", ref)
		}
		if err == nil && len(found) == 0 && ref == Last {
			found, err = t.entries("id = (SELECT max(id) FROM runs)")
		}
		if err == nil && len(found) == 0 {
			return fail(ErrNotFound, "there is no run with the id or name %q in %s", ref, s.path)
		}
		return err
	})
	return found, err
}

// Load returns a run as it was saved.
func (s *Store) Load(ctx context.Context, id int64) (*result.Run, error) {
	return s.load(ctx, id, codec.ReadRun)
}

// LoadSummary returns a run's Summary, Setup and other small parts, at once
// whatever its size. It has no requests, gaps, transfers, events or steps.
func (s *Store) LoadSummary(ctx context.Context, id int64) (*result.Run, error) {
	return s.load(ctx, id, codec.ReadHead)
}

func (s *Store) load(ctx context.Context, id int64, decode func(*codec.Reader) (*result.Run, error)) (run *result.Run, err error) {
	err = s.read(ctx, func(t tx) error {
		if _, err := t.entry(id); err != nil {
			return err
		}
		if run, err = readChunks(t, runChunks, id, decode); err != nil {
			return fmt.Errorf("run %d: %w", id, err)
		}
		return nil
	})
	return run, err
}

// Relabel changes the name, tags or note of runs, all of them or none. edit is
// given each label as it stands, and must not call the store.
func (s *Store) Relabel(ctx context.Context, edit func(*Label), ids ...int64) error {
	return s.write(ctx, func(t tx) error {
		for _, id := range ids {
			e, err := t.entry(id)
			if err != nil {
				return err
			}
			edit(&e.Label)
			if err := e.Check(); err != nil {
				return err
			}
			l := e.tidy(e.Trace.Name)
			if err := t.exec("UPDATE runs SET name = ?, tags = ?, note = ? WHERE id = ?", l.Name, strings.Join(l.Tags, " "), l.Note, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// Delete removes runs, all of them or none, with the traces that nothing else needs.
func (s *Store) Delete(ctx context.Context, ids ...int64) error {
	return s.write(ctx, func(t tx) error {
		for _, id := range ids {
			if _, err := t.entry(id); err != nil {
				return err
			}
		}
		for _, id := range ids {
			if err := t.exec("DELETE FROM runs WHERE id = ?", id); err != nil {
				return err
			}
		}
		return t.dropUnusedTraces()
	})
}
