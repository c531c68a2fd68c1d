package player

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/uitest"
)

func TestPlaysTheReplicaThatTheChartsShow(t *testing.T) {
	w := uitest.New(t)
	see := func(words string) { w.Until(words, func() bool { return strings.Contains(w.Text(), words) }) }
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(Tab(w.Bench))
	if err := w.Bench.SetKnob("replicas", "3"); err != nil {
		t.Fatal(err)
	}
	see("Replica 0 · Step")
	w.Bench.Time.SetReplica(3)
	see("Replica 2 · Step")
}
