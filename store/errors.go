package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/mattn/go-sqlite3"

	"tailroom/store/internal/codec"
)

// The causes that a caller can tell apart with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid input") // a name, tag, note or archive that cannot be taken
	ErrDamaged  = codec.ErrDamaged
	ErrNewer    = codec.ErrNewer
	ErrFull     = errors.New("the disk is full")
	ErrReadOnly = errors.New("the file or its folder cannot be written")
)

// failure is an error in words for the user, with a cause for errors.Is.
type failure struct {
	cause   error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

func fail(cause error, format string, args ...any) error {
	return &failure{cause: cause, message: fmt.Sprintf(format, args...)}
}

func sqliteError(err error) sqlite3.Error {
	var e sqlite3.Error
	errors.As(err, &e)
	return e
}

func isLocked(err error) bool {
	code := sqliteError(err).Code
	return code == sqlite3.ErrBusy || code == sqlite3.ErrLocked
}

// explain names the database in an error and says what to do about it.
func (s *Store) explain(err error) error {
	var explained *failure
	if err == nil || errors.As(err, &explained) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	const elsewhere = "choose another database with --db or " + PathVariable
	switch e := sqliteError(err); {
	case e.Code == sqlite3.ErrFull || noSpace(e.SystemErrno) || noSpace(err) || e.ExtendedCode == errGrowingIndex:
		return fail(ErrFull, "database %s: %v, so nothing was changed; free some space or %s", s.path, ErrFull, elsewhere)
	case e.Code == sqlite3.ErrReadonly || e.Code == sqlite3.ErrCantOpen || e.Code == sqlite3.ErrPerm || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return fail(ErrReadOnly, "database %s: %v, so nothing was changed; %s", s.path, ErrReadOnly, elsewhere)
	case e.Code == sqlite3.ErrCorrupt || e.Code == sqlite3.ErrNotADB:
		return fail(ErrDamaged, "database %s: the file is damaged or is not a database, and was left as it is; move it aside or %s", s.path, elsewhere)
	case isLocked(err):
		return fail(err, "database %s: another program has kept it locked for %v, so nothing was changed", s.path, lockPatience)
	}
	return fail(err, "database %s: %v", s.path, err)
}

// errGrowingIndex is SQLITE_IOERR_SHMSIZE: there was no room for the index of the log.
const errGrowingIndex = sqlite3.ErrNoExtended(10 | 19<<8)

func noSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
