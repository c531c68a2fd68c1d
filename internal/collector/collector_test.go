package collector

import (
	"runtime/metrics"
	"testing"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestDeferringLastsUntilTheLastResume(t *testing.T) {
	t.Setenv("GOGC", "")
	first, second := Defer(), Defer()
	if first(); percent() <= 100 {
		t.Errorf("with one deferral left the heap may grow by %d%%", percent())
	}
	if second(); percent() != 100 {
		t.Errorf("with none left the heap may grow by %d%%", percent())
	}
}
