package codec

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// writer writes counts and sections. After the first error it does nothing.
type writer struct {
	to  io.Writer
	err error
}

func (w *writer) raw(data []byte) {
	if w.err == nil {
		_, w.err = w.to.Write(data)
	}
}

func (w *writer) count(n int) { w.raw(binary.LittleEndian.AppendUint64(nil, uint64(n))) }

// section writes bytes behind their length.
func (w *writer) section(data []byte) {
	w.count(len(data))
	w.raw(data)
}

// streamed writes a section that is too large to copy, by asking for it twice.
func (w *writer) streamed(write func(io.Writer) error) {
	var size byteCounter
	w.check(write(&size))
	if w.count(int(size)); w.err == nil {
		w.err = write(w.to)
	}
}

func (w *writer) check(err error) {
	if w.err == nil {
		w.err = err
	}
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// reader reads what writer wrote. After the first error it gives zeros.
type reader struct {
	from  *Reader
	err   error
	work  errgroup.Group
	spare sync.Pool // of *[]byte, since fresh memory costs more than decoding
}

func newReader(from *Reader) *reader {
	r := &reader{from: from}
	r.work.SetLimit(2 * runtime.GOMAXPROCS(0))
	return r
}

// later reads a section, and decodes it on another core while reading goes on.
// decode reports whether the bytes were sound, and must not keep them.
func (r *reader) later(decode func([]byte) bool) {
	buffer, ok := r.spare.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	n := r.count(1)
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	if r.raw(*buffer); r.err != nil {
		return
	}
	r.work.Go(func() error {
		defer r.spare.Put(buffer)
		if !decode(*buffer) {
			return ErrDamaged
		}
		return nil
	})
}

func (r *reader) require(ok bool) {
	if !ok && r.err == nil {
		r.err = ErrDamaged
	}
}

func (r *reader) raw(into []byte) {
	if r.err != nil {
		return
	}
	_, r.err = io.ReadFull(r.from, into)
	if errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF) {
		r.err = ErrDamaged
	}
}

func (r *reader) number() uint64 {
	var b [8]byte
	r.raw(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// count reads the length of a list whose items take at least so many bytes each.
func (r *reader) count(bytesEach int) int {
	n := r.number()
	if r.require(n <= r.from.atMost()/uint64(bytesEach)); r.err != nil {
		return 0
	}
	return int(n)
}

func (r *reader) section() []byte {
	data := make([]byte, r.count(1))
	r.raw(data)
	return data
}

// end waits for what was left for later, and requires that no bytes remain.
func (r *reader) end() { r.require(r.work.Wait() == nil && r.from.atMost() == 0) }
