package cli

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"tailroom/app/internal/text"
	"tailroom/store"
)

func (s *shell) alterDatabase(statement string) {
	s.t.Helper()
	db, err := sql.Open("sqlite3", s.database())
	if err == nil {
		_, err = db.Exec(statement)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestManagingRuns(t *testing.T) {
	s := newShell(t)
	if got := s.ok("runs", "--json"); got != "[]\n" {
		t.Errorf("no runs print as %q", got)
	}
	s.nothingIsStored()
	for range 3 {
		s.ok(s.replaySmall("--name", "same")...)
	}
	s.ok("runs", "rename", "1", "baseline")
	s.ok("runs", "tag", "baseline", "prod,peak", "old")
	s.ok("runs", "tag", "baseline", "old", "--remove")
	got := decoded[store.Entry](s, "runs", "note", "baseline", "Monday")
	if got.ID != 1 || got.Note != "Monday" || !slices.Equal(got.Tags, []string{"peak", "prod"}) {
		t.Errorf("got %+v", got)
	}
	if found := decoded[[]store.Entry](s, "runs", "--search", "tag:prod monday"); len(found) != 1 || found[0].Name != "baseline" {
		t.Errorf("the search found %+v", found)
	}
	if stdout, stderr, _ := s.run("show", "same"); !strings.HasPrefix(stdout, "Run 3: same") || !strings.Contains(stderr, "taking the newest") {
		t.Errorf("a shared name gave %.20q and %q", stdout, stderr)
	}
	s.fails(exitBadInput, "give an id", "runs", "delete", "baseline", "same")
	s.fails(exitBadInput, `no run with the id or name "9"`, "runs", "delete", "2", "9")
	s.ok("runs", "delete", "2", "2", "baseline")
	if left := store.IDs(s.storedRuns()); !slices.Equal(left, []int64{3}) {
		t.Errorf("runs %v are left", left)
	}
}

func TestNoControlCodeReachesTheTerminal(t *testing.T) {
	const name = "a\x1b[2J\x1b]0;x\a\r\n\u009b\u202eb"
	s := newShell(t)
	trace := s.write("\x1b[31m.jsonl", `{"timestamp": 0, "input_length": 4, "output_length": 2, "class": "c\u001b[1m\u009b"}`+"\n"+smallTrace)
	for _, args := range [][]string{
		{"replay", trace, "--name", name, "--note", name, "--tag", "\x1b[1m"}, {"replay", trace, "--load", "2"},
		{"runs"}, {"show", name}, {"compare", "1", "2"}, {"runs", "rename", "2", name}, {"show", name + "?"}, {"replay", name},
		{"export", "1", "--out", s.path("\x1b.tailroom")}, {"import", s.path("\x1b.tailroom")},
	} {
		for _, more := range [][]string{nil, {"--json"}} {
			stdout, stderr, _ := s.run(slices.Concat(args, more)...)
			if all := stdout + stderr; all == "" || text.Block(all) != all {
				t.Errorf("tailroom %q printed %q", args, all)
			}
		}
	}
	if got := s.ok("show", "1", "--requests-out", "-") + s.ok("__complete", "show", ""); text.Block(got) != got {
		t.Errorf("got %q", got)
	}
	if entries := s.storedRuns(); entries[len(entries)-1].Name != name {
		t.Errorf("the name came back as %q", entries[len(entries)-1].Name)
	}
}

func TestASplitOnTwoTypesOfGPUNamesBoth(t *testing.T) {
	s := newShell(t)
	out := s.ok("replay", "sample:starved-prompts", "--prefill-replicas=2", "--prefill-gpu=h200")
	if !strings.Contains(out, "on h100, 1 decode replica\n") || !strings.Contains(out, "on h200, 2 replicas\n") {
		t.Error(out)
	}
	if list := s.ok("runs"); !strings.Contains(list, "on 1 × h100 + 2 × h200 for prefill") {
		t.Error(list)
	}
}
