package drill

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tailroom/planner/diagnose"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

var (
	seeds     = flag.Uint64("seeds", 20, "how many seeds to try")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(tb testing.TB, tr *trace.Trace, s scenario.Scenario) *result.Run {
	return must(replay.Run(tb.Context(), tr, s, replay.Options{}))
}

// expect checks a case's first finding; the empty cause is no finding.
func expect(t *testing.T, what string, c diagnose.Case, want diagnose.Cause) {
	t.Helper()
	report, got := must(diagnose.Examine(c)), diagnose.Cause("")
	if len(report.Findings) > 0 {
		got = report.Findings[0].Cause
	}
	if got != want {
		t.Errorf("%s: want %q, got %s %v", what, want, report.Headline, report.Notes)
	}
}

func TestIncidentsAreToldApartAndHealthyRunsGetNoFinding(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		rng := rand.New(rand.NewPCG(seed, 99))
		s := must(newService(rng))
		_, yesterday, err := s.day(t.Context(), "yesterday", rng.Uint64())
		if err != nil {
			t.Fatal(err)
		}
		tr, healthy, err := s.day(t.Context(), "today", rng.Uint64())
		if err != nil {
			t.Fatal(err)
		}
		half := tr.Duration() / 2
		halves := func(r *result.Run, tr *trace.Trace) diagnose.Case {
			return diagnose.Case{Run: r, Trace: tr, Window: diagnose.Window{From: half}, Baseline: r, BaselineWindow: diagnose.Window{To: half}}
		}
		name := fmt.Sprintf("seed %d, ", seed)
		expect(t, name+"healthy, alone", diagnose.Case{Run: healthy, Trace: tr}, "")
		expect(t, name+"healthy, against another day", diagnose.Case{Run: healthy, Trace: tr, Baseline: yesterday}, "")
		expect(t, name+"healthy, against its first half", halves(healthy, tr), "")
		for _, fault := range Faults() {
			incident := Incident{Fault: fault, Times: between(rng, 1.8, 3)}
			name := name + incident.String()
			faulty, knobs := incident.Inject(healthy, tr)
			today := run(t, faulty, knobs)
			expect(t, name+", against another day", diagnose.Case{Run: today, Trace: faulty, Baseline: yesterday}, fault.Cause())
			expect(t, name+", against the same day", diagnose.Case{Run: today, Trace: faulty, Baseline: healthy}, fault.Cause())
			if fault != SmallerPool && fault != SlowerGPU {
				incident.From = half
				faulty, knobs = incident.Inject(healthy, tr)
				expect(t, name+", against its first half", halves(run(t, faulty, knobs), faulty), fault.Cause())
			}
		}
	}
}

func TestEveryDrillCanBeSolved(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds*3/4; seed++ {
		d := must(New(t.Context(), seed))
		name := fmt.Sprintf("drill %d, %s", seed, d.Incident)
		idle := must(d.Check(t.Context(), Answer{}))
		if !*d.Yesterday.Summary.SLOMet || *d.Today.Summary.SLOMet || idle.Score() != 0 || idle.Truth.Cause != d.Incident.Fault.Cause() || idle.Truth.Fix == nil {
			t.Errorf("%s: doing nothing scores %d; diagnosed as %s: %s", name, idle.Score(), idle.Truth.Cause, idle.Truth.Advice)
			continue
		}
		report := must(diagnose.Examine(diagnose.Case{Run: d.Today, Trace: d.Trace, Baseline: d.Yesterday}))
		solves := func(moves []Move) bool {
			return isRight(must(report.Try(t.Context(), &report.Findings[0], d.Apply(moves...))), idle.Truth.Fix)
		}
		// The last moves are the likely ones: each alone, then with larger replicas.
		moves := Moves()
		answers := slices.Collect(slices.Chunk(slices.Concat(moves[8:], moves[:8]), 1))
		answers = append(answers, []Move{moves[11], moves[12]}, []Move{moves[11], moves[13]})
		i := slices.IndexFunc(answers, solves)
		if i < 0 {
			t.Errorf("%s: no move does as well as %s: %s", name, idle.Truth.Fix.Title(), idle.Truth.Fix.Summary)
		} else if seed == *firstSeed {
			if m := must(d.Check(t.Context(), Answer{idle.Moved.Name, idle.Phases[0], idle.Truth.Cause, answers[i]})); m.Score() != 4 {
				t.Errorf("%s: the right answer scores %d", name, m.Score())
			}
		}
	}
}

func TestASeedGivesOneDrill(t *testing.T) {
	var faults []Fault
	for seed := range uint64(5) {
		a, b := must(New(t.Context(), seed)), must(New(t.Context(), seed))
		if a.Incident != b.Incident || a.Trace.Digest() != b.Trace.Digest() || !slices.Equal(a.Signs(), b.Signs()) || a.Brief() != b.Brief() {
			t.Errorf("seed %d gave %v and %v", seed, a.Incident, b.Incident)
		}
		faults = append(faults, a.Incident.Fault)
	}
	if slices.Sort(faults); len(slices.Compact(faults)) != len(Faults()) {
		t.Errorf("the first five drills hold only %v", faults)
	}
}
