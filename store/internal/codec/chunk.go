// Package codec turns a run into bytes and back, and cuts bytes into compressed
// chunks small enough for a database row. What it writes is stored for ever:
// a change needs a new version, and readers keep every old one. Reading damaged
// bytes gives an error, never a panic or a run that would cause one.
// docs/storage.md describes the formats.
package codec

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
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
func NewReader(chunks int, next func() ([]byte, error)) *Reader {
	return &Reader{next: next, left: chunks}
}

func (r *Reader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.left == 0 {
			return 0, io.EOF
		}
		if err := r.fetch(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *Reader) fetch() error {
	decoder, err := decompressor()
	if err != nil {
		return err
	}
	chunk, err := r.next()
	if err != nil {
		return err
	}
	if r.buffer, err = decoder.DecodeAll(chunk, r.buffer[:0]); err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	r.rest = r.buffer
	r.left--
	return nil
}

// atMost bounds the bytes still to come, so that a wrong length is refused before it is allocated.
func (r *Reader) atMost() uint64 { return uint64(len(r.rest)) + uint64(r.left)*ChunkSize }
