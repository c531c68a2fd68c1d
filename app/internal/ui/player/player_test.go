package player

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestPlaysTheWorkbenchsRun(t *testing.T) {
	w := uitest.New(t)
	see := func(words string) { w.Until(words, func() bool { return strings.Contains(w.Text(), words) }) }
	press := func(icon string) {
		for _, button := range uitest.All[*widget.Button](w) {
			if button.Icon != nil && button.Icon.Name() == icon {
				button.OnTapped()
			}
		}
	}
	w.Put(Tab(w.Bench))
	see("No run yet")

	var b trace.Builder
	for range 2 {
		if err := b.Add(trace.NewRequest(0, 12, 2), trace.Extra{}); err != nil {
			t.Fatal(err)
		}
	}
	var s scenario.Scenario
	if err := s.Apply("test", "", []byte("{engine: vllm-0.10, step_ms: 10, max_num_batched_tokens: 8, max_num_seqs: 1}")); err != nil {
		t.Fatal(err)
	}
	w.Bench.Open(b.Build(), s)
	see("Step 3 of 6")
	press(theme.MediaSkipPreviousIcon().Name())
	press(theme.MediaSkipPreviousIcon().Name())
	see("1 prompt got 8 tokens. 1 request waited for a slot.")
	press(theme.MediaSkipNextIcon().Name())
	see("8 + 4 of 12")
	press(theme.MediaPlayIcon().Name())
	see("Step 6 of 6")

	measured := *w.Bench.Run()
	measured.Replicas = nil
	w.Bench.ShowRun(&measured, nil, nil)
	see("its steps were not seen")
}
