package diagnosis

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/app/internal/workbench"
)

// diagnosedAndThenRefused shows a fix, and then chooses a model that does not fit.
func diagnosedAndThenRefused(t *testing.T) *uitest.Window {
	t.Helper()
	w := uitest.New(t)
	w.Put(New(w.Bench))
	w.Bench.OpenSample("one-token-a-step")
	await(w, "Set Budget")
	set(t, w, "model", "llama-3.1-70b")
	w.Settle()
	return w
}

func TestAFixForOtherKnobsIsNeitherAppliedNorTried(t *testing.T) {
	w := diagnosedAndThenRefused(t)
	w.Press("Try it on my engine…")
	if w.Canvas().Overlays().Top() != nil {
		t.Error("the earlier run's fix is offered to the engine")
	}
	w.Press("Apply")
	if s := w.Bench.Scenario(); s.Model.Name != "llama-3.1-70b" {
		t.Errorf("the earlier run's fix replaced the knobs with %+v", s)
	}
}

func TestTheCardShowsNoFindingOfOtherTraffic(t *testing.T) {
	w := uitest.New(t)
	w.Put(kit.Column(0, NewFinding(w.Bench)))
	w.Bench.OpenSample("one-token-a-step")
	await(w, "Starved prefill")
	var onArrival string
	w.Bench.On(workbench.RunChanged|workbench.StandingChanged, func() {
		if w.Bench.UpToDate() && strings.Contains(w.Text(), "Starved prefill") {
			onArrival = w.Text()
		}
	})
	healthy := w.Bench.Scenario()
	healthy.MaxNumBatchedTokens = 2048
	shorter := *w.Bench.Trace()
	shorter.Requests = shorter.Requests[:len(shorter.Requests)/2]
	w.Bench.Open(&shorter, healthy)
	if await(w, "No finding"); onArrival != "" {
		t.Errorf("beside the new trace's run the card says %s", onArrival)
	}
}
