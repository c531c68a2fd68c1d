package scenario

import (
	"strings"
	"testing"
)

func TestAMisshapenSLOIsShownTheForm(t *testing.T) {
	for _, text := range []string{"ttft.p99<2s", "ttft.p99<=2s", "throughput>=2000", "ttft.p99=2s,itl.p99=30ms"} {
		if _, err := ParseSLO(text); err == nil || !strings.Contains(err.Error(), "one objective at a time") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
