// Package codec turns a run into bytes and back, and cuts bytes into compressed
// chunks small enough for a database row. What it writes is stored for ever:
// a change needs a new version, and readers keep every old one. Reading damaged
// bytes gives an error, never a panic or a run that would cause one.
// docs/contributing/formats.md describes the formats.
package codec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// ChunkSize is the most bytes that a chunk holds before compression, and
// MaxStoredChunk the most that it takes after.
const (
	ChunkSize      = 1 << 20
	MaxStoredChunk = ChunkSize + 1<<10
)

// The ways in which reading fails.
var (
	ErrDamaged = errors.New("the data is damaged")
	ErrNewer   = errors.New("it was written by a newer version of Tailroom")
)

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(ChunkSize))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(ChunkSize))
	})
)

// Pack hands what write writes to emit, as Zstandard frames with checksums. A
// chunk is valid until emit returns.
func Pack(write func(io.Writer) error, emit func(chunk []byte) error) error {
	encoder, err := compressor()
	if err != nil {
		return err
	}
	w := &chunkWriter{encoder: encoder, emit: emit}
	if err := write(w); err != nil {
		return err
	}
	return w.flush()
}

type chunkWriter struct {
	encoder     *zstd.Encoder
	emit        func([]byte) error
	raw, packed []byte
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), ChunkSize-len(w.raw))
		w.raw, rest = append(w.raw, rest[:n]...), rest[n:]
		if len(w.raw) == ChunkSize {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *chunkWriter) flush() error {
	if len(w.raw) == 0 {
		return nil
	}
	w.packed, w.raw = w.encoder.EncodeAll(w.raw, w.packed[:0]), w.raw[:0]
	return w.emit(w.packed)
}

// Reader reads what Pack packed.
type Reader struct {
	next         func() ([]byte, error)
	left         int // chunks not yet fetched
	buffer, rest []byte
}

// NewReader reads so many chunks, fetching each from next as it is needed.
// A chunk must stay as it is after next is called again.
func NewReader(chunks int, next func() ([]byte, error)) *Reader {
	return &Reader{next: next, left: chunks}
}

func (r *Reader) Read(p []byte) (int, error) {
	// Every chunk but the last is full, so a long read knows where each belongs.
	if whole := min(len(p)/ChunkSize, r.left-1); len(r.rest) == 0 && whole > 0 {
		if err := r.readWhole(p[:whole*ChunkSize]); err != nil {
			return 0, err
		}
		return whole * ChunkSize, nil
	}
	for len(r.rest) == 0 {
		if r.left == 0 {
			return 0, io.EOF
		}
		chunk, err := r.fetch()
		if err == nil {
			r.buffer, err = unpack(chunk, r.buffer[:0])
		}
		if err != nil {
			return 0, err
		}
		r.rest = r.buffer
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *Reader) fetch() ([]byte, error) {
	r.left--
	return r.next()
}

// readWhole unpacks full chunks straight into place, on all cores.
func (r *Reader) readWhole(p []byte) error {
	var work errgroup.Group
	work.SetLimit(2 * runtime.GOMAXPROCS(0))
	for place := range slices.Chunk(p, ChunkSize) {
		chunk, err := r.fetch()
		if err != nil {
			return cmp.Or(work.Wait(), err)
		}
		work.Go(func() error {
			data, err := unpack(chunk, place[:0])
			if err == nil && copy(place, data) != ChunkSize { // copies nothing when it is in place
				return ErrDamaged
			}
			return err
		})
	}
	return work.Wait()
}

func unpack(chunk, buffer []byte) ([]byte, error) {
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	if buffer, err = decoder.DecodeAll(chunk, buffer); err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return buffer, nil
}

// atMost bounds the bytes still to come, so that a wrong length is refused before it is allocated.
func (r *Reader) atMost() uint64 { return uint64(len(r.rest)) + uint64(r.left)*ChunkSize }
