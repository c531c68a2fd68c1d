package drills

import (
	"fmt"
	"strings"
	"testing"

	"tailroom/app/internal/ui/uitest"
	"tailroom/planner/drill"
)

func TestEveryDrillShowsTheFiguresOfItsSLOs(t *testing.T) {
	w := uitest.New(t)
	for seed := range drill.Faults() {
		d, err := drill.New(t.Context(), uint64(seed))
		if err != nil {
			t.Fatal(err)
		}
		w.Put(evidence(d))
		then, now := &d.Yesterday.Summary, &d.Today.Summary
		for _, line := range []string{
			fmt.Sprintf("TTFT p95 %s %s ", then.TTFT.P95, now.TTFT.P95),
			fmt.Sprintf("TPOT p95 %s %s ", then.TPOT.P95, now.TPOT.P95),
			" missed ",
		} {
			if !strings.Contains(w.Text(), line) {
				t.Errorf("drill %d lacks %q: %s", seed, line, w.Text())
			}
		}
	}
}
