package launchdialog

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/engine"
	"tailroom/replay/scenario"
)

func TestSaysThatOtherFlagsAreMissingUntilTheCommandIsPasted(t *testing.T) {
	const lacks = "built from the knobs alone"
	w := uitest.New(t)
	w.Put(kit.Label(""))
	For(w.Bench, scenario.Scenario{Config: engine.Config{MaxNumSeqs: 64}}, nil)
	fyne.CurrentApp().Clipboard().SetContent("a shopping list")
	if w.Press("Paste my command"); !strings.Contains(w.Text(), lacks) || !strings.Contains(w.Text(), "command first") {
		t.Errorf("without a command it shows %s", w.Text())
	}

	const own = "vllm serve llama-3.1-8b --port 8001 --api-key k --max-num-seqs "
	fyne.CurrentApp().Clipboard().SetContent(own + "8")
	w.Press("Paste my command")
	for _, unwanted := range []string{lacks, "@@", "--- ", "+++ ", "No newline"} {
		if strings.Contains(w.Text(), unwanted) {
			t.Errorf("%q is in %s", unwanted, w.Text())
		}
	}
	if w.Press("Copy"); copied() != own+"64\n" {
		t.Errorf("copied %q", copied())
	}
}

func TestNamesAFleetBeforeItsCommand(t *testing.T) {
	w := uitest.New(t)
	w.Put(kit.Label(""))
	var s scenario.Scenario
	if err := s.Apply("knobs", "", []byte("{replicas: 3, tensor_parallel_size: 2, router: least-loaded}")); err != nil {
		t.Fatal(err)
	}
	For(w.Bench, s, nil)
	const want = "On 6 × h100: start it for each of 3 replicas, behind a least-loaded router."
	if before, _, _ := strings.Cut(w.Text(), "vllm serve"); !strings.Contains(before, want) {
		t.Errorf("it shows %s", w.Text())
	}
}
