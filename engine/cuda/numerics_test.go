package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/internal/standin"
)

func startStandIn(t *testing.T, settings ...string) *Engine {
	t.Helper()
	standin.Use(t, settings...)
	e, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestStandInLogitsMatchTheReference(t *testing.T) {
	comparisons, err := startStandIn(t).CheckNumerics()
	if err != nil {
		t.Fatal(err)
	}
	if want := len(tinyModels()) * len(numericCases()); len(comparisons) != want {
		t.Fatalf("%d comparisons, want %d", len(comparisons), want)
	}
	for _, c := range comparisons {
		t.Logf("%+v", c)
		if !c.Passed() || c.Error == 0 {
			t.Errorf("%s, %s: failed", c.Model, c.Case)
		}
	}
}

// fails reports whether the check notices anything wrong in a case.
func fails(t *testing.T, e *Engine, model tinyModel, run func(*trial)) bool {
	t.Helper()
	comparisons, err := e.compare(model, []numericCase{{"sabotaged", run}})
	t.Log(comparisons, err)
	return err != nil || !comparisons[0].Passed()
}

func TestStandInNoticesEachMissingBarrier(t *testing.T) {
	sources, err := filepath.Glob("internal/kernels/*.cu*")
	if err != nil {
		t.Fatal(err)
	}
	barriers := 0
	for _, path := range sources {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		barriers += strings.Count(string(source), "__syncthreads()")
	}
	if barriers == 0 {
		t.Fatal("found no barriers in the source")
	}
	// One past the last barrier removes nothing, and shows that the case passes otherwise.
	for barrier := range barriers + 1 {
		t.Run(fmt.Sprint(barrier), func(t *testing.T) {
			e := startStandIn(t, fmt.Sprint("STANDIN_SKIP_BARRIER=", barrier))
			if got, want := fails(t, e, tinyModels()[0], checkDecode), barrier < barriers; got != want {
				t.Errorf("failed: %v, want %v", got, want)
			}
		})
	}
}

func TestStandInNoticesACorruptBlockTable(t *testing.T) {
	e := startStandIn(t)
	for _, model := range tinyModels()[:2] {
		for _, tokens := range []int{1, 6} {
			corrupted := func(trial *trial) {
				r := trial.request(70 + tokens)
				trial.step(grant{r, 70})
				r.Blocks[1] = trial.free[len(trial.free)-1]
				trial.step(grant{r, tokens})
			}
			if !fails(t, e, model, corrupted) {
				t.Errorf("%s: a grant of %d tokens passed with a wrong block", model.name, tokens)
			}
		}
	}
}

func TestStandInGeneratesTheSameTokensHoweverBatched(t *testing.T) {
	e := startStandIn(t)
	var generated [][]int32
	for _, chunks := range [][]int{{20, 1, 1, 1}, {7, 13, 1, 1, 1}} {
		fails(t, e, tinyModels()[0], func(trial *trial) {
			r := trial.request(20)
			for _, tokens := range chunks {
				trial.step(grant{r, tokens})
			}
			generated = append(generated, e.text.generated[r.Request])
		})
	}
	if len(generated[0]) != 4 || !slices.Equal(generated[0], generated[1]) {
		t.Errorf("generated %v", generated)
	}
}

func TestStandInRunsAnOversizedBatchInPasses(t *testing.T) {
	e := startStandIn(t)
	if fails(t, e, tinyModels()[2], func(trial *trial) {
		e.config.Budget, e.config.MaxSeqs = 16, 2
		requests := []*trialRequest{trial.request(3), trial.request(4), trial.request(41), trial.request(7)}
		var batch engine.Batch
		for _, r := range requests {
			trial.reserve(r, r.Prompt)
			r.Tokens, r.Samples = r.Prompt, true
			batch.Sequences = append(batch.Sequences, r.Sequence)
			r.Done = r.Prompt
		}
		_, trial.err = e.Execute(&batch)
		for _, r := range requests {
			if trial.step(grant{r, 1}); len(e.text.generated[r.Request]) != 2 {
				t.Errorf("request %d generated %v", r.Request, e.text.generated[r.Request])
			}
		}
	}) {
		t.Error("the KV that the passes left is wrong")
	}
}
