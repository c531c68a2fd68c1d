package store

import (
	"context"
	"fmt"
)

// applicationID marks a SQLite file as Tailroom's: "Tail" in ASCII.
const applicationID = 0x5461696c

// migrations lists the steps from an empty file to the current schema. A
// database's user_version is how many it has had. Never edit one: append another.
func migrations() []string {
	return []string{`
CREATE TABLE traces (
	id          INTEGER PRIMARY KEY,
	digest      TEXT NOT NULL UNIQUE,
	name        TEXT NOT NULL,
	source      TEXT NOT NULL,
	requests    INTEGER NOT NULL,
	duration_ns INTEGER NOT NULL,
	created_ns  INTEGER NOT NULL,
	kept        INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE trace_chunks (
	owner INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
	seq   INTEGER NOT NULL,
	data  BLOB NOT NULL,
	PRIMARY KEY (owner, seq)
) STRICT;
CREATE TABLE runs (
	id            INTEGER PRIMARY KEY AUTOINCREMENT,
	uid           TEXT NOT NULL UNIQUE,
	name          TEXT NOT NULL,
	note          TEXT NOT NULL,
	tags          TEXT NOT NULL,
	created_ns    INTEGER NOT NULL,
	trace_id      INTEGER REFERENCES traces,
	trace_name    TEXT NOT NULL,
	trace_source  TEXT NOT NULL,
	trace_digest  TEXT NOT NULL,
	version       TEXT NOT NULL,
	timing        TEXT NOT NULL,
	deployment    TEXT NOT NULL,
	settings      TEXT NOT NULL,
	offered       INTEGER NOT NULL,
	completed     INTEGER NOT NULL,
	ttft_p99_ns   INTEGER NOT NULL,
	itl_p99_ns    INTEGER NOT NULL,
	goodput_per_s REAL NOT NULL,
	slo_met       INTEGER
) STRICT;
CREATE INDEX runs_by_trace ON runs (trace_id);
CREATE TABLE run_chunks (
	owner INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
	seq   INTEGER NOT NULL,
	data  BLOB NOT NULL,
	PRIMARY KEY (owner, seq)
) STRICT;
CREATE TABLE documents (
	kind       TEXT NOT NULL,
	name       TEXT NOT NULL,
	updated_ns INTEGER NOT NULL,
	body       BLOB NOT NULL,
	PRIMARY KEY (kind, name)
) STRICT;`,
	}
}

// migrate looks before it writes, so a file that is refused is not touched.
func (s *Store) migrate(ctx context.Context, schema []string) error {
	var version int
	look := func(t tx) (err error) {
		version, err = s.version(t, len(schema))
		return err
	}
	if err := s.read(ctx, look); err != nil || version == len(schema) {
		return err
	}
	if version == 0 && !s.readOnly {
		// Neither can be set inside a transaction. Both are kept in the file.
		if err := s.patiently(ctx, "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL", func(tx) error { return nil }); err != nil {
			return s.explain(err)
		}
	}
	return s.write(ctx, func(t tx) error {
		// Another program may have got here first.
		if err := look(t); err != nil {
			return err
		}
		for i, step := range schema[version:] {
			if err := t.exec(step); err != nil {
				return fmt.Errorf("moving to schema %d: %w", version+i+1, err)
			}
		}
		return t.exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(schema)))
	})
}

func (s *Store) version(t tx, newest int) (version int, err error) {
	var application, tables int
	err = t.row("SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version").
		Scan(&application, &version, &tables)
	empty := application == 0 && version == 0 && tables == 0
	switch {
	case err != nil || empty:
		return 0, err
	case application != applicationID || version < 1:
		return 0, fail(ErrDamaged, "database %s: it is not a Tailroom database, and was left as it is; choose another with --db or %s", s.path, PathVariable)
	case version > newest:
		return 0, fail(ErrNewer, "database %s: %v (schema %d, and this one reads up to %d), and was left as it is; upgrade, or choose another with --db or %s",
			s.path, ErrNewer, version, newest, PathVariable)
	}
	return version, nil
}
