//go:build linux

package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tailroom/replay/result"
)

// bulkyRun does not compress, so that it takes more than one chunk and a while to write.
func bulkyRun(tb testing.TB) *result.Run {
	run, random := replayed(tb, traffic(tb, 3), "{}"), mathrand.New(mathrand.NewPCG(1, 2))
	for len(run.Requests) < 12_000 {
		q := run.Requests[0]
		for i := range q.Parts {
			q.Parts[i] = time.Duration(random.Int64())
		}
		run.Requests = append(run.Requests, q)
	}
	return run
}

const childVariable = "TAILROOM_TEST_WRITER"

// child starts a test of this binary as another program, on a database.
func child(t *testing.T, test, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
	cmd.Env = append(os.Environ(), childVariable+"="+path)
	return cmd
}

// writeUntilKilled saves a run, or imports a pair, over and over. It prints how
// many runs it has been told are stored, starting with none.
func writeUntilKilled(t *testing.T, path string, importing bool) {
	s, ctx, tr, run := openAt(t, path), t.Context(), traffic(t, 50), bulkyRun(t)
	archive := new(Archive)
	if importing {
		var file bytes.Buffer
		check(t, ExportUnsaved(&file, run, tr, Label{}))
		var err error
		archive, err = ReadArchive(ctx, "pair", &file)
		check(t, err)
		archive.runs = append(archive.runs, archive.runs[0])
	}
	for stored := 0; ; stored++ {
		fmt.Println(stored)
		if !importing {
			save(t, s, run, tr, Label{})
			continue
		}
		archive.runs[0].entry.uid, archive.runs[1].entry.uid = rand.Text(), rand.Text()
		_, err := s.Import(ctx, archive)
		check(t, err)
		stored++
	}
}

// killWriter kills a writer at a random moment, and returns how many runs it had been told were stored.
func killWriter(t *testing.T, cmd *exec.Cmd, within time.Duration) (acknowledged int) {
	out, err := cmd.StdoutPipe()
	check(t, errors.Join(err, cmd.Start()))
	lines := bufio.NewScanner(out)
	for first := true; lines.Scan(); first = false {
		if acknowledged, err = strconv.Atoi(lines.Text()); err != nil {
			t.Errorf("the writer said: %s", lines.Text())
		}
		if first {
			time.Sleep(mathrand.N(within))
			check(t, cmd.Process.Kill())
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the writer ended by itself: %v", err)
	}
	return acknowledged
}

func TestKilledWritersLeaveRunsWholeOrAbsent(t *testing.T) {
	if path := os.Getenv(childVariable); path != "" {
		writeUntilKilled(t, path, len(os.Args) > 2)
	}
	path, want := filepath.Join(t.TempDir(), "runs.db"), bulkyRun(t)
	began := time.Now()
	save(t, newStore(t), want, nil, Label{})
	within, survived := min(2*time.Since(began), 100*time.Millisecond), 0
	for kill := range 100 {
		cmd, atOnce := child(t, t.Name(), path), 1+kill%2
		if atOnce == 2 {
			cmd.Args = append(cmd.Args, "import")
		}
		acknowledged := killWriter(t, cmd, within)
		s, err := Open(t.Context(), path)
		check(t, err)
		intact(t, s)
		entries := list(t, s)
		if n := len(entries); n != acknowledged && n != acknowledged+atOnce {
			t.Fatalf("kill %d: %d runs are stored, after %d were acknowledged and %d more begun", kill, n, acknowledged, atOnce)
		}
		for _, e := range entries {
			got, err := s.Load(t.Context(), e.ID)
			_, traceErr := s.TraceOf(t.Context(), e.ID)
			if err != nil || traceErr != nil || !slices.Equal(got.Requests, want.Requests) {
				t.Fatalf("kill %d: run %d is not whole (%v, %v)", kill, e.ID, err, traceErr)
			}
		}
		same(t, "stored traces", min(len(entries), 1), count(t, s, "traces"))
		survived += len(entries)
		check(t, errors.Join(s.Delete(t.Context(), IDs(entries)...), s.Close()))
	}
	t.Logf("%d runs were committed between the kills", survived)
}

func intact(t *testing.T, s *Store) {
	t.Helper()
	var verdict string
	check(t, s.db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	if orphans := count(t, s, "pragma_foreign_key_check"); verdict != "ok" || orphans > 0 {
		t.Fatalf("the integrity check says %q, with %d orphans", verdict, orphans)
	}
}

func TestProgramsAndGoroutinesWriteAtOnce(t *testing.T) {
	const programs, goroutines, each = 4, 3, 5
	if path := os.Getenv(childVariable); path != "" {
		s, tr := openAt(t, path), traffic(t, 50)
		run := replayed(t, tr, "{}")
		var group errgroup.Group
		group.SetLimit(goroutines)
		for range goroutines * each {
			group.Go(func() error {
				ctx := context.Background()
				e, saveErr := s.Save(ctx, run, tr, Label{})
				_, loadErr := s.Load(ctx, e.ID)
				return errors.Join(saveErr, loadErr, s.Put(ctx, Window, "state", nil), s.Relabel(ctx, func(l *Label) { l.Note += "x" }, 1))
			})
		}
		check(t, group.Wait())
		return
	}
	// They race to create the database, too.
	path := filepath.Join(t.TempDir(), "runs.db")
	var group errgroup.Group
	for range programs {
		group.Go(func() error {
			if out, err := child(t, t.Name(), path).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		})
	}
	check(t, group.Wait())
	s := openAt(t, path)
	intact(t, s)
	entries := list(t, s)
	same(t, "runs", programs*goroutines*each, len(entries))
	same(t, "edits of the first run's note", programs*goroutines*each, len(entries[len(entries)-1].Note))
	same(t, "traces", 1, count(t, s, "traces"))
}

func TestWaitingForAWriterCanBeCancelled(t *testing.T) {
	s := newStore(t)
	check(t, s.write(t.Context(), func(tx) error {
		same(t, "a reader's runs", 0, len(list(t, s)))
		ctx, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer stop()
		if err := s.Put(ctx, Window, "state", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		return nil
	}))
}

func refusedWith(t *testing.T, err, cause error, path string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want %q and the path", err, cause)
	}
}

func TestAFullDiskChangesNothing(t *testing.T) {
	s, run := newStore(t), bulkyRun(t)
	before := []Entry{save(t, s, replayed(t, traffic(t, 3), "{}"), nil, Label{})}

	// A limit on the size of files fails writes as a full disk does, and needs no privileges.
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 19, Max: limit.Max}))
	_, err := s.Save(t.Context(), run, traffic(t, 50), Label{})
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	refusedWith(t, err, ErrFull, s.Path())
	intact(t, s)
	same(t, "the runs", before, list(t, s))
	same(t, "traces", 0, count(t, s, "traces"))
	save(t, s, run, nil, Label{Name: "with room again"})
}

// giveUpRoot makes permissions count for the rest of the test.
func giveUpRoot(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Seteuid(nobody); err != nil {
		t.Skipf("permissions do not bind root, and it cannot be given up here: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Seteuid(0)) })
}

func TestAReadOnlyFolderCanBeReadAndNotChanged(t *testing.T) {
	dir, ctx, run := t.TempDir(), t.Context(), replayed(t, traffic(t, 3), "{}")
	path := filepath.Join(dir, "runs.db")
	s := openAt(t, path)
	id := save(t, s, run, nil, Label{}).ID
	check(t, errors.Join(s.Close(), os.Chmod(path, 0o444), os.Chmod(dir, 0o555), os.Chmod(filepath.Dir(dir), 0o755)))
	t.Cleanup(func() { check(t, os.Chmod(dir, 0o700)) })
	before, err := os.ReadFile(path)
	check(t, err)
	giveUpRoot(t)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("an ordinary user cannot reach the temporary folder: %v", err)
	}

	s = openAt(t, path)
	got, err := s.Load(ctx, id)
	check(t, err)
	same(t, "the run", run, got)
	_, err = s.Save(ctx, run, nil, Label{})
	refusedWith(t, err, ErrReadOnly, path)
	for _, name := range []string{"new.db", "folder/new.db"} {
		_, err = Open(ctx, filepath.Join(dir, name))
		refusedWith(t, err, ErrReadOnly, name)
	}
	unchanged(t, path, before)
}

func unchanged(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || !bytes.Equal(got, want) || len(files) != 1 {
		t.Errorf("the file changed, or others appeared: %v (%v)", files, err)
	}
}

func TestAFileThatIsRefusedIsLeftAsItIs(t *testing.T) {
	s := newStore(t)
	save(t, s, replayed(t, traffic(t, 200), "{}"), nil, Label{})
	check(t, s.Close())
	good, err := os.ReadFile(s.Path())
	check(t, err)
	for name, c := range map[string]struct {
		content []byte
		change  string
		want    error
	}{
		"text":            {content: bytes.Repeat([]byte("not a database\n"), 500), want: ErrDamaged},
		"one byte":        {content: []byte("x"), want: ErrDamaged},
		"cut short":       {content: good[:len(good)/2], want: ErrDamaged},
		"overwritten":     {content: slices.Concat(good[:100], bytes.Repeat([]byte{0xaa}, len(good)-100)), want: ErrDamaged},
		"newer":           {content: good, change: "PRAGMA user_version = 99", want: ErrNewer},
		"another program": {change: "CREATE TABLE recipes (name)", want: ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "runs.db")
			check(t, os.WriteFile(path, c.content, 0o600))
			if c.change != "" {
				db, err := sql.Open("sqlite3", path)
				check(t, err)
				_, err = db.Exec(c.change)
				check(t, errors.Join(err, db.Close()))
			}
			before, err := os.ReadFile(path)
			check(t, err)
			_, err = Open(t.Context(), path)
			refusedWith(t, err, c.want, path)
			unchanged(t, path, before)
		})
	}
}
