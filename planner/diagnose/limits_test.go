package diagnose

import (
	"strings"
	"testing"
)

func TestRejectedRequestsHaveNoSlowPhaseAndTheirLimitIsNamed(t *testing.T) {
	r, err := Examine(generated(t, chat(10, ""), "max_model_len: 2000"))
	if err != nil {
		t.Fatal(err)
	}
	f := &r.Findings[0]
	if f.Phase != "" || len(f.Phases) > 0 || !strings.Contains(f.Location(), "rejected") ||
		!strings.HasPrefix(f.Advice, "Raise max_model_len") {
		t.Errorf("in %q: %s %s", f.Phase, f.Location(), f.Advice)
	}
}
