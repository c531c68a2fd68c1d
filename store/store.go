// Package store keeps runs, their traces and small named documents in one
// SQLite file, and moves runs between such files as archives.
//
// Every change is one transaction: it is stored whole or not at all, whether
// the program is killed, the disk fills or the context is cancelled. Any number
// of goroutines and programs may use one file at once. A file that is damaged,
// newer or not Tailroom's is refused and left as it is. docs/contributing/formats.md
// describes the formats.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"
)

// PathVariable is the environment variable that names the database.
const PathVariable = "TAILROOM_DB"

// Store is an open database.
type Store struct {
	db       *sql.DB
	path     string
	readOnly bool
}

// DefaultPath is the file that PathVariable names, or else one in the user's data directory.
func DefaultPath() (string, error) {
	if path := os.Getenv(PathVariable); path != "" {
		return path, nil
	}
	dir, err := dataDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the database (%w); name a file with --db or %s", err, PathVariable)
	}
	return filepath.Join(dir, "tailroom", "tailroom.db"), nil
}

func dataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}

// Open opens a database, creating it and its folder if need be, and brings its
// schema up to date. The empty path stands for DefaultPath. In a folder that
// cannot be written the runs can still be read, and every change gives ErrReadOnly.
func Open(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, true, migrations())
}

// OpenExisting is Open for a caller that adds nothing: where there is no file it
// creates none, and the store is empty.
func OpenExisting(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, false, migrations())
}

func open(ctx context.Context, path string, create bool, schema []string) (_ *Store, err error) {
	if path == "" {
		if path, err = DefaultPath(); err != nil {
			return nil, err
		}
	}
	s := &Store{path: path}
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && !info.Mode().IsRegular():
		return nil, fmt.Errorf("database %s: it is not a file", path)
	case exists && info.Size() == 1:
		// SQLite would take it for an empty file, and write over it.
		return nil, s.explain(sqlite3.Error{Code: sqlite3.ErrNotADB})
	case !create && errors.Is(err, fs.ErrNotExist):
		err = s.connect(ctx, "mode=memory", schema)
		s.readOnly = true
	default:
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, s.explain(err)
		}
		err = s.connect(ctx, "mode=rwc", schema)
		if _, noLog := os.Stat(path + "-wal"); exists && noLog != nil && errors.Is(err, ErrReadOnly) {
			// Readers share a file beside the database. With no log there, nobody is writing, and none is needed.
			s.readOnly = true
			err = s.connect(ctx, "immutable=1", schema)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, mode string, schema []string) error {
	path, err := filepath.Abs(s.path)
	if err != nil {
		return s.explain(err)
	}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: mode + "&_foreign_keys=on&_synchronous=full&_busy_timeout=500",
	}
	if s.db, err = sql.Open("sqlite3", address.String()); err != nil {
		return s.explain(err)
	}
	if mode == "mode=memory" {
		s.db.SetMaxOpenConns(1) // each connection would have a database of its own
	}
	if err := s.migrate(ctx, schema); err != nil {
		_ = s.db.Close() // the first error says more
		return err
	}
	return nil
}

// Path is the database's file.
func (s *Store) Path() string { return s.path }

// Close releases the database. What was stored is on disk already.
func (s *Store) Close() error { return s.explain(s.db.Close()) }

// tx is a connection inside a transaction.
type tx struct {
	ctx  context.Context
	conn *sql.Conn
}

// read runs do on a snapshot of the database.
func (s *Store) read(ctx context.Context, do func(tx) error) error {
	return s.transact(ctx, "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1", do)
}

// write runs do as the only writer, and keeps its changes only if it succeeds.
func (s *Store) write(ctx context.Context, do func(tx) error) error {
	if s.readOnly {
		return s.explain(fs.ErrPermission)
	}
	return s.transact(ctx, "PRAGMA journal_size_limit = 4000000; BEGIN IMMEDIATE", do)
}

func (s *Store) transact(ctx context.Context, begin string, do func(tx) error) error {
	return s.explain(s.patiently(ctx, begin, func(t tx) error {
		if err := do(t); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.exec("COMMIT")
	}))
}

// lockPatience is how long another program may keep the database locked. A save of ten million requests takes seconds.
const lockPatience = 2 * time.Minute

// patiently runs first on a connection, trying again while the database is locked, and then do.
func (s *Store) patiently(ctx context.Context, first string, do func(tx) error) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := s.db.Conn(ctx)
		began := false
		if err == nil {
			t := tx{ctx: ctx, conn: conn}
			if err = t.exec(first); err == nil {
				began, err = true, do(t)
			}
			if err != nil {
				_ = t.exec("ROLLBACK") // fails when SQLite has rolled back by itself
			}
			_ = conn.Close() // only returns it to the pool
		}
		if began || !isLocked(err) || time.Now().After(deadline) {
			return err
		}
	}
}

// Statements are short and never interrupted, which would leave it unknown
// whether a commit took place. The context is heeded between them.

func (t tx) exec(query string, args ...any) error {
	_, err := t.conn.ExecContext(context.Background(), query, args...)
	return err
}

func (t tx) row(query string, args ...any) *sql.Row {
	return t.conn.QueryRowContext(context.Background(), query, args...)
}

func (t tx) each(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := t.conn.QueryContext(context.Background(), query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = visit(rows)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}
