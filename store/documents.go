package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"
)

// Kind says what a document is. Whoever writes a kind owns its format.
type Kind string

// The kinds of document. Their values are stored.
const (
	Scenario Kind = "scenario" // a scenario file
	Profile  Kind = "profile"  // a calibration profile
	Search   Kind = "search"   // a search of tune or plan
	Progress Kind = "progress" // how far a learner has come
	Window   Kind = "window"   // how the window was left
)

// mostDocumentBytes keeps documents small enough to be read whole.
const mostDocumentBytes = 64 << 20

// Document is what a list shows of a stored document.
type Document struct {
	Name    string
	Updated time.Time
}

// Put stores a document, in place of any of that kind and name.
func (s *Store) Put(ctx context.Context, kind Kind, name string, body []byte) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fail(ErrInvalid, "a %s needs a name", kind)
	case len(body) > mostDocumentBytes:
		return fail(ErrInvalid, "a %s has at most %d MiB", kind, mostDocumentBytes>>20)
	}
	if err := (Label{Name: name}).Check(); err != nil {
		return err
	}
	return s.write(ctx, func(t tx) error {
		return t.exec("REPLACE INTO documents (kind, name, updated_ns, body) VALUES (?, ?, ?, coalesce(?, x''))", kind, name, time.Now().UnixNano(), body)
	})
}

// Get returns a document, or an ErrNotFound.
func (s *Store) Get(ctx context.Context, kind Kind, name string) (body []byte, err error) {
	err = s.read(ctx, func(t tx) error {
		err := t.row("SELECT body FROM documents WHERE kind = ? AND name = ?", kind, name).Scan(&body)
		if errors.Is(err, sql.ErrNoRows) {
			return fail(ErrNotFound, "there is no %s %q in %s", kind, name, s.path)
		}
		return err
	})
	return body, err
}

// Documents lists the documents of a kind, the last changed first.
func (s *Store) Documents(ctx context.Context, kind Kind) (documents []Document, err error) {
	err = s.read(ctx, func(t tx) error {
		return t.each(func(rows *sql.Rows) error {
			var d Document
			var updated int64
			err := rows.Scan(&d.Name, &updated)
			d.Updated = time.Unix(0, updated).UTC()
			documents = append(documents, d)
			return err
		}, "SELECT name, updated_ns FROM documents WHERE kind = ? ORDER BY rowid DESC", kind)
	})
	return documents, err
}

// Remove deletes a document, if it is there.
func (s *Store) Remove(ctx context.Context, kind Kind, name string) error {
	return s.write(ctx, func(t tx) error { return t.exec("DELETE FROM documents WHERE kind = ? AND name = ?", kind, name) })
}
