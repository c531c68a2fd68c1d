package engine

import (
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"testing"

	"tailroom/internal/shareddata"
)

func TestDrawnAcceptanceHasTheLengthAskedFor(t *testing.T) {
	for _, c := range []struct {
		drafts int
		length float64
	}{{1, 1.5}, {3, 1}, {3, 1.2}, {3, 2.94}, {3, 4}, {8, 6.5}} {
		config := Config{NumSpeculativeTokens: c.drafts, AcceptanceLength: c.length}
		p, _ := plain(t, config, repeat(20, Request{Prompt: 8, Output: 10_000})).play(t, nil)
		var streams, accepted int32
		for _, s := range p.Steps {
			streams += s.Decodes
			accepted += s.AcceptedDrafts
		}
		if got := 1 + float64(accepted)/float64(streams); math.Abs(got/c.length-1) > 0.01 {
			t.Errorf("%d drafts gave %.3f tokens a step, want %g", c.drafts, got, c.length)
		}
	}
}

func TestAcceptanceFollowsTheSeedAndNotTheSchedule(t *testing.T) {
	stepsToFinish := func(seed uint64, slots int) int {
		w := plain(t, Config{NumSpeculativeTokens: 3, MaxNumSeqs: slots}, repeat(2, Request{Prompt: 8, Output: 3000}))
		w.opts.Seed = seed
		p, _ := w.play(t, nil)
		return int((p.Records[1].End - p.Records[1].FirstToken) / tick)
	}
	together, inTurn, reseeded := stepsToFinish(1, 2), stepsToFinish(1, 1), stepsToFinish(2, 2)
	if together != inTurn || together == reseeded {
		t.Errorf("it took %d steps beside another, %d after it, and %d with another seed", together, inTurn, reseeded)
	}
}

func TestTokensThatComeTogetherAreOneGap(t *testing.T) {
	requests := []Request{{Prompt: 8, Output: 10, AcceptedDrafts: []uint8{3}}}
	p, _ := plain(t, Config{NumSpeculativeTokens: 3}, requests).play(t, nil)
	// The prompt gives one token, two steps give four each, and the last has only one left to give.
	if rec := p.Records[0]; rec.Generated != 10 || rec.End != 4*tick || len(p.GapCount) != 1 || p.GapCount[classGap{0, tick}] != 3 {
		t.Errorf("got %+v, with the gaps %v", rec, p.GapCount)
	}
	if last := p.Steps[3]; last.Drafts != 3 || last.AcceptedDrafts != 0 {
		t.Errorf("drafts past the output's end are wasted, but the last step is %+v", last)
	}
}

func TestDraftsCanTakeTheWholeBudgetWhileSlotsAreFree(t *testing.T) {
	requests := byArrival(
		repeat(64, Request{Prompt: 1, Output: 1001, AcceptedDrafts: []uint8{1}}),
		[]Request{{Arrival: 5 * tick, Prompt: 640, Output: 1}})
	config := Config{MaxNumBatchedTokens: 256, MaxNumSeqs: 128, NumSpeculativeTokens: 3}
	if rec, steps := plain(t, config, requests).longest(t); steps != 499 || mainCause(rec) != CauseBudget {
		t.Errorf("it waited %d steps, mostly for %v; want until the streams end, for the budget", steps, mainCause(rec))
	}
	config.PrefillFloor = 64
	if _, steps := plain(t, config, requests).longest(t); steps != 10 || config.FreeFloor() != 0 {
		t.Errorf("with a floor it waited %d steps, and the free floor is %d", steps, config.FreeFloor())
	}
}

func TestAFloorMakesRoomForAPaddedAdmission(t *testing.T) {
	requests := append(repeat(12, Request{Prompt: 2, Output: 1000}), Request{Arrival: 20 * tick, Prompt: 1, Output: 1})
	for _, c := range []Config{{PrefillFloor: 8}, {PrefillFloor: 3}, {PrefillAgeAfter: 1}} {
		c.MaxNumBatchedTokens, c.MaxNumSeqs, c.NumSpeculativeTokens = 32, 16, 2
		if p, _ := plain(t, c, requests).play(t, nil); p.Records[12].FirstToken > 22*tick {
			t.Errorf("floor %d: its first token came at %v", c.PrefillFloor, p.Records[12].FirstToken)
		}
	}
}

func TestAcceptanceIsNotCarriedToAnotherMethod(t *testing.T) {
	from := Config{NumSpeculativeTokens: 3, AcceptanceLength: 4}
	for method, want := range map[SpeculativeMethod]float64{"": 2, EAGLE: 2, NGram: 0} {
		c := from
		c.NumSpeculativeTokens, c.SpeculativeMethod = 1, method
		if c.CarryAcceptance(&from); c.AcceptanceLength != want {
			t.Errorf("%q gets a length of %g, want %g", method, c.AcceptanceLength, want)
		}
	}
}

func TestAcceptanceIsCarriedToAnotherNumberOfDrafts(t *testing.T) {
	for length, want := range map[float64][2]float64{1: {1, 1}, 4: {2, 7}, 2.94: {1.87, 3.64}} {
		c := Config{NumSpeculativeTokens: 3, AcceptanceLength: length}
		got := [2]float64{c.AcceptanceLengthWith(1), c.AcceptanceLengthWith(6)}
		if math.Abs(got[0]-want[0]) > 0.011 || math.Abs(got[1]-want[1]) > 0.011 || c.AcceptanceLengthWith(3) != length {
			t.Errorf("%g at three drafts is %v at one and six, want %v", length, got, want)
		}
	}
}

// No change to either constant in its last digit may bring the curve closer to the published lengths.
func TestTheUsualAcceptanceIsTheLeastSquaresFit(t *testing.T) {
	file, err := os.Open(shareddata.Path(t, "benchmarks", "draft-acceptance.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	loss := func(first, decay float64) (sum float64) {
		for _, row := range rows[1:] {
			drafts, _ := strconv.ParseFloat(row[3], 64)
			length, _ := strconv.ParseFloat(row[4], 64)
			miss := 1 + first*(1-math.Pow(decay, drafts))/(1-decay) - length
			sum += miss * miss
		}
		return sum
	}
	shipped := loss(usualFirstAcceptance, usualAcceptanceDecay)
	for _, a := range []float64{-0.001, 0, 0.001} {
		for _, b := range []float64{-0.001, 0, 0.001} {
			if other := loss(usualFirstAcceptance+a, usualAcceptanceDecay+b); other < shipped {
				t.Errorf("moving the constants by %g and %g lowers the loss from %g to %g", a, b, shipped, other)
			}
		}
	}
}
