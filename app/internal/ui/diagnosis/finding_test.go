package diagnosis

import (
	"regexp"
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func await(w *uitest.Window, words string) {
	w.Until(words, func() bool { return strings.Contains(w.Text(), words) })
}

func set(t *testing.T, w *uitest.Window, knob, value string) {
	t.Helper()
	if err := w.Bench.SetKnob(knob, value); err != nil {
		t.Fatal(err)
	}
}

func TestTheCardKeepsItsHeightAndShowsNoFindingOfOtherKnobs(t *testing.T) {
	for _, large := range []bool{false, true} {
		w := uitest.New(t)
		kit.Look{LargeType: large}.Apply()
		card := NewFinding(w.Bench)
		w.Put(kit.Row(0, kit.Width(250, kit.Column(0, card))))
		height := card.MinSize().Height
		shows := func(words string) {
			t.Helper()
			if await(w, words); card.MinSize().Height != height {
				t.Errorf("with %q the card is %g high, and was %g", words, card.MinSize().Height, height)
			}
		}
		w.Bench.OpenSample("one-token-a-step")
		shows("Starved prefill")
		set(t, w, "max_num_batched_tokens", "2048")
		shows("No finding")
		set(t, w, "model", "llama-3.1-70b")
		shows("Not diagnosed")
	}
}

func TestTheCardNamesTheWindowThatItIsOf(t *testing.T) {
	w := uitest.New(t)
	w.Put(kit.Column(0, NewFinding(w.Bench)))
	w.Bench.OpenSample("starved-prompts")
	if await(w, "Starved prefill"); strings.Contains(w.Text(), "window") {
		t.Errorf("a whole run's card says %s", w.Text())
	}
	set(t, w, "slo_window", "1m")
	await(w, "Worst window, ")
	if !regexp.MustCompile(`Worst window, \d+:00 to \d+:00\. `).MatchString(w.Text()) {
		t.Errorf("the card says %s", w.Text())
	}
}

func TestADiagnosisOfOtherKnobsCannotBeExported(t *testing.T) {
	w := diagnosedAndThenRefused(t)
	w.Press("Export")
	await(w, "This diagnosis is not of the present knobs")
}
