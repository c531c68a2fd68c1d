package capacity

import (
	"strings"
	"testing"

	"tailroom/internal/observe"
	"tailroom/planner/internal/searchtest"
)

func TestTheClosestMissOfASplitIsWithinTheMostGPUsAllowed(t *testing.T) {
	tr := searchtest.Traffic(t, 5, 240)
	s := searchtest.Knobs(t, plain+"load: 20, "+chatSLOs)
	o := Options{Split: SplitAlways, Growth: []float64{1}}
	needed := mustPlan(t, tr, plain+"load: 20, "+chatSLOs, o).Fleet.GPUs
	for o.MaxGPUs = max(2, needed-2); o.MaxGPUs < needed; o.MaxGPUs++ {
		var misses []Fleet
		r, err := Plan(observe.With(t.Context(), func(fleets []Fleet) { misses = fleets }), tr, s, o)
		if err != nil {
			t.Fatal(err)
		}
		if verdict := r.Layouts[0].Verdict; !strings.HasPrefix(verdict, "misses ") {
			t.Errorf("within %d of the %d GPUs that it needs, the layout %s: %q", o.MaxGPUs, needed, verdict, r.Why)
		}
		if len(misses) != 1 {
			t.Fatalf("within %d GPUs there are %d misses", o.MaxGPUs, len(misses))
		}
		if f := misses[0]; f.GPUs > o.MaxGPUs || meets(t, tr, f.Scenario) {
			t.Errorf("within %d GPUs the closest miss has %d, and %s", o.MaxGPUs, f.GPUs, f.Score)
		}
	}
}
