package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func export(tb testing.TB, s *Store, ids ...int64) []byte {
	tb.Helper()
	var file bytes.Buffer
	check(tb, s.Export(tb.Context(), &file, ids...))
	return file.Bytes()
}

func importInto(tb testing.TB, s *Store, file []byte) []Imported {
	tb.Helper()
	archive, err := ReadArchive(tb.Context(), "runs.tailroom", bytes.NewReader(file))
	check(tb, err)
	imported, err := s.Import(tb.Context(), archive)
	check(tb, err)
	return imported
}

func TestExportThenImportGivesEqualRuns(t *testing.T) {
	from, to, ctx, tr := newStore(t), newStore(t), t.Context(), traffic(t, 200)
	save(t, to, replayed(t, traffic(t, 1), "{}"), traffic(t, 1), Label{Name: "the colleague's own"})
	var saved []Entry
	for _, knobs := range scenarios {
		saved = append(saved, save(t, from, replayed(t, tr, knobs), tr, Label{Name: knobs, Tags: []string{"peak"}, Note: "<b>\x1b\n"}))
	}
	file := export(t, from, IDs(saved)...)
	for i, got := range importInto(t, to, file) {
		want, err := from.Load(ctx, saved[i].ID)
		check(t, err)
		run, err := to.Load(ctx, got.ID)
		check(t, err)
		same(t, "the run", want, run)
		kept, err := to.TraceOf(ctx, got.ID)
		check(t, err)
		same(t, "the trace", tr, kept)
		listed, err := to.Find(ctx, saved[i].Name)
		check(t, err)
		listed.ID, listed.traceID = saved[i].ID, saved[i].traceID
		same(t, "the entry", saved[i], listed)
	}
	for _, again := range importInto(t, to, file) {
		same(t, "present the second time", true, again.Present)
	}
	same(t, "runs", 1+len(scenarios), count(t, to, "runs"))
	same(t, "traces", 2, count(t, to, "traces"))
}

func TestAnUnsavedRunCanBeExported(t *testing.T) {
	s, tr := newStore(t), traffic(t, 20)
	want := replayed(t, tr, "{}")
	var file bytes.Buffer
	check(t, ExportUnsaved(&file, want, tr, Label{Name: "rescued"}))
	imported := importInto(t, s, file.Bytes())
	got, err := s.Load(t.Context(), imported[0].ID)
	check(t, err)
	same(t, "the run", want, got)
	same(t, "the name", "rescued", imported[0].Name)
	same(t, "traces", 1, count(t, s, "traces"))
}

func TestADamagedOrNewerArchiveIsRefused(t *testing.T) {
	s, tr := newStore(t), traffic(t, 3)
	file := export(t, s, save(t, s, replayed(t, tr, "{}"), tr, Label{}).ID)
	refused := func(data []byte, words string) {
		t.Helper()
		_, err := ReadArchive(t.Context(), "runs.tailroom", bytes.NewReader(data))
		if !errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), "runs.tailroom: ") || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %v, want a refusal with %q", err, words)
		}
	}
	refused(nil, "not a file of exported")
	refused([]byte(`{"timestamp": 0, "input_length": 5}`), "not a file of exported")
	refused(append(bytes.Clone(file), 0), "damaged")
	refused(append([]byte(archiveMagic), archiveVersion+1), "newer version")
	for at := len(archiveMagic) + 1; at < len(file); at++ {
		flipped := bytes.Clone(file)
		flipped[at] ^= 1 << (at % 8)
		refused(flipped, "damaged")
		refused(file[:at], "damaged")
	}
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

func TestExportFailures(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	id := save(t, s, replayed(t, traffic(t, 3), "{}"), nil, Label{}).ID
	if err := s.Export(ctx, failingWriter{io.ErrClosedPipe}, id); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failing writer: %v", err)
	}
	if err := s.Export(ctx, io.Discard, id+1); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown run: %v", err)
	}
	_, err := s.db.Exec("UPDATE run_chunks SET data = substr(data, 1, 100)")
	check(t, err)
	_, loadErr := s.Load(ctx, id)
	for _, err := range []error{loadErr, s.Export(ctx, io.Discard, id)} {
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "run 1") {
			t.Errorf("a damaged run: %v", err)
		}
	}
	check(t, s.Delete(ctx, id))
}
