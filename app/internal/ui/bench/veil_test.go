package bench_test

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
)

func TestAMeasuredRunIsDimmedBesideOtherKnobs(t *testing.T) {
	gates := map[scenario.Executor]bench.Gate{scenario.ExecutorCUDA: measuring(new(0))}
	w, b, _ := opened(t, bench.Options{Gates: gates})
	veil := b.Veiled(kit.Label("figures"))
	says := func(when, want string) {
		t.Helper()
		if label := veil.Label(); !strings.Contains(label, want) || want == "" && label != "" {
			t.Errorf("%s, the veil says %q, want %q", when, label, want)
		}
	}
	set(t, b, "executor", "cuda")
	b.Start()
	says("before a snapshot", "of an earlier run")
	w.Until("a snapshot", func() bool { return b.Current().IsSnapshot })
	says("with a snapshot", "")
	set(t, b, "load", "2")
	says("after a knob", "the knobs that it began with")
	b.Undo()
	b.Stop()
	w.Settle()
	says("at the end", "")
}
