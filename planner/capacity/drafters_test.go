package capacity

import (
	"strings"
	"testing"

	"tailroom/planner/internal/searchtest"
)

func TestAPlanSaysHowItMovesWithAnAssumedAcceptance(t *testing.T) {
	const knobs = plain + "load: 10, num_speculative_tokens: 3, slo: [ttft.p95=700ms, tpot.p50=4ms]"
	tr, o := searchtest.Traffic(t, 5, 120), Options{Split: SplitNever, Growth: []float64{2}}
	r := mustPlan(t, tr, knobs, o)
	searchtest.SurvivesJSON(t, r)
	if len(r.Acceptance) != 2 {
		t.Fatalf("%d cases", len(r.Acceptance))
	}
	worse, better := r.Acceptance[0], r.Acceptance[1]
	if worse.AcceptanceLength != 2.49 || better.AcceptanceLength != 3.39 ||
		worse.Fleet.Scenario.AcceptanceLength != 2.49 {
		t.Errorf("acceptance lengths of %g and %g", worse.AcceptanceLength, better.AcceptanceLength)
	}
	if worse.Fleet.GPUs <= r.Fleet.GPUs || better.Fleet.GPUs > r.Fleet.GPUs || !meets(t, tr, worse.Fleet.Scenario) {
		t.Errorf("%d GPUs; %d if worse, %d if better", r.Fleet.GPUs, worse.Fleet.GPUs, better.Fleet.GPUs)
	}
	if notes := strings.Join(r.Notes, " "); !strings.Contains(notes, "If the acceptance length is 2.49") {
		t.Error(notes)
	}
	if given := mustPlan(t, tr, knobs+", acceptance_length: 3", o); given.Acceptance != nil {
		t.Error("an acceptance length that was given is doubted")
	}
}

func TestABudgetThatDraftsFillIsTheLimit(t *testing.T) {
	tr := searchtest.Traffic(t, 5, 60)
	for i := range tr.Requests {
		tr.Requests[i].Input, tr.Requests[i].Output = 100, 500
	}
	const knobs = "tensor_parallel_size: 1, kv_cache_dtype: auto, max_num_batched_tokens: 256, " +
		"num_speculative_tokens: 5, acceptance_length: 2, slo: [ttft.p95=700ms]"
	r := mustPlan(t, tr, knobs, Options{Split: SplitNever, Growth: []float64{2}})
	if limit := r.Deployment.Limit; limit.Resource != Budget {
		t.Errorf("%+v", limit)
	}
}
