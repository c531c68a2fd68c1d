package launchdialog

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/engine"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestCopiesTheCommandAndLoadsWhatIsKept(t *testing.T) {
	w := uitest.New(t)
	w.Put(kit.Label(""))
	var b trace.Builder
	if err := b.Add(trace.NewRequest(0, 10, 10), trace.Extra{}); err != nil {
		t.Fatal(err)
	}
	For(w.Bench, scenario.Scenario{Config: engine.Config{MaxNumBatchedTokens: 256, PrefillFloor: 128}}, b.Build())
	w.Until("the replay", func() bool { return strings.Contains(w.Text(), "TTFT p99") })
	uitest.All[*kit.Entry](w)[0].SetText("my model")
	w.Press("Copy")
	if got := fyne.CurrentApp().Clipboard().Content(); !strings.HasPrefix(got, "vllm serve 'my model'") || !strings.Contains(got, "--max-num-seqs 129") {
		t.Errorf("copied %q", got)
	}
	w.Press("Replay as launched")
	w.Settle()
	if s := w.Bench.Run().Setup.Used; s.PrefillFloor != 0 || s.MaxNumSeqs != 129 {
		t.Errorf("replayed floor %d with %d slots", s.PrefillFloor, s.MaxNumSeqs)
	}
}
