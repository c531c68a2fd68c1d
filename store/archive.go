package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"tailroom/replay/result"
	"tailroom/replay/trace"
	"tailroom/store/internal/codec"
)

// ArchiveExtension ends the name of a file of exported runs.
const ArchiveExtension = ".tailroom"

// An archive is archiveMagic, a byte of version, records, and the SHA-256 of all
// that. A record is its kind, a 32-bit length and its bytes. A trace or run is
// followed by its chunks, as the database holds them.
const (
	archiveMagic   = "Tailroom runs\n"
	archiveVersion = 1

	recordTrace = 'T'
	recordRun   = 'R' // an archivedRun, after the trace that it needs
	recordChunk = 'C'
	recordEnd   = 'E'

	recordHeadBytes = 5
)

// archivedRun is what a run's row holds that its chunks do not.
type archivedRun struct {
	UID string `json:"uid"`
	Label
	Created time.Time `json:"created"`
	Trace   string    `json:"trace"` // a digest, or empty
}

type archiveWriter struct {
	to  io.Writer
	sum hash.Hash
}

func writeArchive(to io.Writer, body func(*archiveWriter) error) error {
	w := &archiveWriter{sum: sha256.New()}
	w.to = io.MultiWriter(to, w.sum)
	if _, err := w.to.Write(append([]byte(archiveMagic), archiveVersion)); err != nil {
		return err
	}
	if err := body(w); err != nil {
		return err
	}
	if err := w.record(recordEnd, nil); err != nil {
		return err
	}
	_, err := to.Write(w.sum.Sum(nil))
	return err
}

func (w *archiveWriter) record(kind byte, data []byte) error {
	head := binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(data)))
	if _, err := io.Copy(w.to, io.MultiReader(bytes.NewReader(head), bytes.NewReader(data))); err != nil {
		return fail(err, "%v", err) // the archive's fault, and not the database's
	}
	return nil
}

func (w *archiveWriter) stream(kind byte, head []byte, chunks source) error {
	if err := w.record(kind, head); err != nil {
		return err
	}
	return chunks(func(chunk []byte) error { return w.record(recordChunk, chunk) })
}

func (w *archiveWriter) run(e *Entry, digest string, chunks source) error {
	head, err := json.Marshal(archivedRun{UID: e.uid, Label: e.Label, Created: e.Created, Trace: digest})
	if err != nil {
		return err
	}
	return w.stream(recordRun, head, chunks)
}

// Export writes runs, with their labels and traces, as an archive for ReadArchive.
func (s *Store) Export(ctx context.Context, to io.Writer, ids ...int64) error {
	return writeArchive(to, func(w *archiveWriter) error {
		return s.read(ctx, func(t tx) error {
			written := map[string]bool{"": true}
			for _, id := range ids {
				if err := t.export(w, id, written); err != nil {
					return fmt.Errorf("run %d: %w", id, err)
				}
			}
			return nil
		})
	})
}

func (t tx) export(w *archiveWriter, id int64, written map[string]bool) error {
	e, err := t.entry(id)
	if err != nil {
		return err
	}
	var digest string
	if e.traceID.Valid {
		if err := t.row("SELECT digest FROM traces WHERE id = ?", e.traceID).Scan(&digest); err != nil {
			return err
		}
	}
	if !written[digest] {
		written[digest] = true
		if err := w.stream(recordTrace, nil, t.stored(traceChunks, e.traceID.Int64)); err != nil {
			return err
		}
	}
	return w.run(&e, digest, t.stored(runChunks, id))
}

// stored is a stream's chunks as they are, each checked on its way out.
func (t tx) stored(table chunkTable, owner int64) source {
	return func(emit func([]byte) error) error {
		count, next, err := t.chunks(table, owner)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, codec.NewReader(count, func() ([]byte, error) {
			chunk, err := next()
			if err != nil {
				return nil, err
			}
			return chunk, emit(chunk)
		}))
		return err
	}
}

// ExportUnsaved writes an archive of a run that is in no database, such as one
// that Save could not store. tr may be nil.
func ExportUnsaved(to io.Writer, run *result.Run, tr *trace.Trace, label Label) error {
	if err := label.Check(); err != nil {
		return err
	}
	return writeArchive(to, func(w *archiveWriter) error {
		e, digest := newEntry(run, label), ""
		if tr != nil {
			digest = tr.Digest()
			if err := w.stream(recordTrace, nil, packedTrace(tr)); err != nil {
				return err
			}
		}
		return w.run(&e, digest, packedRun(run))
	})
}
