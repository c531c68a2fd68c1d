package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tailroom/engine"
	"tailroom/engine/steptime"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Each folder of testdata holds files in formats that were once current, and in
// want.json what they held. Later versions may find more in them, never less.
var recordWant = flag.Bool("record", false, "write want.json for a new folder of testdata")

type fixture struct {
	Runs      []fixtureRun
	Documents map[string]string
	Scenario  scenario.Scenario
	Profile   *steptime.Profile
}

type fixtureRun struct {
	Entry Entry
	Run   *result.Run
	Gaps  []result.Tail
	Steps [][]engine.Step
	Trace *trace.Trace
}

func runsIn(t *testing.T, s *Store) (runs []fixtureRun) {
	for _, e := range list(t, s) {
		run, err := s.Load(t.Context(), e.ID)
		check(t, err)
		tr, err := s.TraceOf(t.Context(), e.ID)
		check(t, err)
		f := fixtureRun{Entry: e, Run: run, Trace: tr, Steps: make([][]engine.Step, len(run.Replicas))}
		for class := range run.Classes {
			f.Gaps = append(f.Gaps, run.Distribution(scenario.ITL, class).Tail())
		}
		for i, replica := range run.Replicas {
			for _, step := range replica.Steps.From(0) {
				f.Steps[i] = append(f.Steps[i], *step)
			}
		}
		runs = append(runs, f)
	}
	return runs
}

func openFixture(t *testing.T, folder string) fixture {
	// Opening may migrate, so it is a copy that is opened.
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(folder)))
	s := openAt(t, filepath.Join(copied, "runs.db"))
	f := fixture{Runs: runsIn(t, s), Documents: map[string]string{}}
	for _, kind := range []Kind{Scenario, Profile, Search, Progress, Window} {
		documents, err := s.Documents(t.Context(), kind)
		check(t, err)
		for _, d := range documents {
			body, err := s.Get(t.Context(), kind, d.Name)
			check(t, err)
			f.Documents[fmt.Sprint(kind, " ", d.Name)] = fmt.Sprintf("%x", sha256.Sum256(body))
		}
	}
	save(t, s, f.Runs[0].Run, f.Runs[0].Trace, Label{Name: "it takes new runs, too"})

	check(t, f.Scenario.ApplyFile(filepath.Join(copied, "scenario.yaml")))
	_, err := scenario.Resolve(f.Scenario)
	check(t, err)
	f.Scenario.Profile.Name = filepath.Base(f.Scenario.Profile.Name)
	f.Profile, err = steptime.ParseProfile([]byte(f.Scenario.Profile.Data))
	check(t, err)
	return f
}

func TestEveryFormatThatWasReleasedOpensWhole(t *testing.T) {
	folders, err := filepath.Glob(filepath.Join("testdata", "v*"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("there are no fixtures (%v)", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			got, path := openFixture(t, folder), filepath.Join(folder, "want.json")
			want, err := os.ReadFile(path)
			if *recordWant && errors.Is(err, os.ErrNotExist) {
				want, err = json.Marshal(got)
				err = errors.Join(err, os.WriteFile(path, append(want, '\n'), 0o644))
			}
			check(t, err)
			holds(t, "the database and files", want, got)

			file, err := os.ReadFile(filepath.Join(folder, "runs"+ArchiveExtension))
			check(t, err)
			s := newStore(t)
			importInto(t, s, file)
			got.Runs = runsIn(t, s)
			holds(t, "the export", want, got)
		})
	}
}

// holds requires that got has all that some JSON has.
func holds(t *testing.T, what string, want []byte, got fixture) {
	t.Helper()
	encoded, err := json.Marshal(got)
	check(t, err)
	var trees [2]any
	for i, data := range [][]byte{want, encoded} {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		check(t, decoder.Decode(&trees[i]))
	}
	if lost := missing(what, trees[0], trees[1]); len(lost) > 0 {
		t.Errorf("%d values are lost, among them %q", len(lost), lost[:min(len(lost), 5)])
	}
}

func missing(path string, want, got any) (lost []string) {
	wantList, isList := want.([]any)
	gotList, _ := got.([]any)
	wantKeys, isObject := want.(map[string]any)
	gotKeys, _ := got.(map[string]any)
	switch {
	case isObject:
		for key, value := range wantKeys {
			lost = append(lost, missing(path+"."+key, value, gotKeys[key])...)
		}
	case isList && len(gotList) >= len(wantList):
		for i, value := range wantList {
			lost = append(lost, missing(fmt.Sprint(path, "[", i, "]"), value, gotList[i])...)
		}
	case isList || want != got:
		lost = append(lost, fmt.Sprintf("%s: %.40v became %.40v", path, want, got))
	}
	slices.Sort(lost)
	return lost
}
