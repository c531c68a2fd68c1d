package diagnosis

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestOneClickAppliesTheFixAndTheFindingGoes(t *testing.T) {
	w := uitest.New(t)
	w.Put(kit.Column(0, NewFinding(w.Bench), kit.Grow(1, New(w.Bench))))
	w.Bench.OpenSample("one-token-a-step")
	shows := func(words string) func() bool { return func() bool { return strings.Contains(w.Text(), words) } }
	w.Until("the finding", shows("Starved prefill Diagnose"))
	w.Until("a verified fix", shows("Set Budget (--max-num-batched-tokens)"))
	for _, words := range []string{
		"1 GPU, $", "Stock flags deploy it", "Or Floor (--prefill-floor)", "needs Tailroom's plug-in",
	} {
		if !shows(words)() {
			t.Errorf("the fixes do not say %q: %s", words, w.Text())
		}
	}
	before := w.Bench.Run()
	w.Press("Apply")
	w.Until("a healthy run", shows("No finding Diagnose"))
	if w.Bench.Scenario().MaxNumBatchedTokens != 2048 || w.Bench.Pinned() != before {
		t.Errorf("the budget is %d, or the old run is not pinned", w.Bench.Scenario().MaxNumBatchedTokens)
	}
	w.Bench.Undo()
	w.Until("the finding again", shows("Starved prefill Diagnose"))
}

func TestAFixCanBeTriedOnTheUsersEngine(t *testing.T) {
	uitest.PretendVLLM(t)
	w := uitest.New(t)
	w.Put(New(w.Bench))
	w.Bench.OpenSample("one-token-a-step")
	await(w, "Set Budget (--max-num-batched-tokens)")
	w.Press("Try it on my engine…")
	w.Until("the commands", func() bool { return strings.Contains(w.Text(), "With the proposed settings") })
	present, proposed, _ := strings.Cut(w.Text(), "With the proposed settings")
	if !strings.Contains(present, "batched-tokens 256") || !strings.Contains(proposed, "batched-tokens 2048") {
		t.Errorf("the dialog says %s", w.Text())
	}
}
