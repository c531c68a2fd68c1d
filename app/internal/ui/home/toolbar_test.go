package home

import (
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/app/internal/workbench"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
)

func setKnobs(t *testing.T, w *uitest.Window, settings string) {
	t.Helper()
	err := w.Bench.Edit(func(s *scenario.Scenario) error {
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			if err := s.Set(name, value); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	w.Settle()
}

// narrowToolbar has the room that the rail leaves it at 720p in large type.
func narrowToolbar(t *testing.T) *uitest.Window {
	t.Helper()
	w := uitest.New(t)
	kit.Look{Mode: kit.Light, LargeType: true}.Apply()
	w.Bench.OpenFiles(uitest.TraceFile(t))
	bar := newToolbar(w.Bench, []Command{{Label: "A tool"}})
	w.Put(kit.Row(0, kit.Width(71, kit.Label("")), kit.Grow(1, kit.Column(0, bar))))
	return w
}

func TestTheToolbarNamesTheModelAndEveryGPUInLargeType(t *testing.T) {
	w := narrowToolbar(t)
	for _, c := range []struct{ settings, gpus string }{
		{"model=llama-3.1-70b", "1 × h100"},
		{"replicas=3", "3 × h100"},
		{"tensor_parallel_size=4", "12 × h100"},
		{"prefill_replicas=2 prefill_gpu=h200", "12 × h100 + 8 × h200"},
		{"max_num_batched_tokens=2 max_num_seqs=64", "12 × h100 + 8 × h200"},
		{"prefill_replicas= prefill_gpu= replicas= autoscale=on min_replicas=2 max_replicas=6", "8–24 × h100"},
	} {
		setKnobs(t, w, c.settings)
		shows(t, w, "llama-3.1-70b", c.gpus)
		buttons := uitest.All[*widget.Button](w)
		save := buttons[slices.IndexFunc(buttons, func(b *widget.Button) bool { return b.Text == "Save" })]
		if save.Disabled() != (w.Bench.Problem() != nil) {
			t.Errorf("with %s, Save is disabled: %t, and the problem is %v",
				c.settings, save.Disabled(), w.Bench.Problem())
		}
	}
}

func TestTheLongestModelNameIsWholeBesideAFleet(t *testing.T) {
	w := narrowToolbar(t)
	longest := slices.MaxFunc(Knob("model").Choices(), func(a, b string) int { return len(a) - len(b) })
	setKnobs(t, w, "model="+longest+" tensor_parallel_size=8 replicas=12 prefill_replicas=4 prefill_gpu=gb200")
	shows(t, w, longest, "96 × h100 + 32 × gb200")
}

func TestPinSaysWhatIsPinnedAndKeepsItsPlace(t *testing.T) {
	w := narrowToolbar(t)
	pressables := uitest.All[*kit.Pressable](w)
	pin := pressables[len(pressables)-1]
	place := func() [2]any { return [2]any{fyne.CurrentApp().Driver().AbsolutePositionForObject(pin), pin.Size()} }
	before := place()
	w.Press("Pin")
	shows(t, w, "Pinned these knobs")
	setKnobs(t, w, "prefill_floor=128")
	shows(t, w, "Pinned Floor off")
	setKnobs(t, w, "max_num_batched_tokens=1024 max_num_seqs=64")
	shows(t, w, "Pinned 3 differences")
	if !pin.Selected || place() != before {
		t.Errorf("it is pressed: %t, and has moved from %v to %v", pin.Selected, before, place())
	}
	w.Press("Pinned")
	w.Press("Go back to the pinned knobs")
	shows(t, w, "Pinned these knobs")
	if w.Press("Pinned"); w.Bench.Pinned() != nil || pin.Selected {
		t.Error("a second press did not unpin")
	}
}

func TestTheTraceMenuListsTheUsersTracesFirst(t *testing.T) {
	w := uitest.New(t)
	m := newTraceMenu(w.Bench)
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(kit.Label(""))
	own := w.Bench.Trace()
	db, err := w.Bench.Store(t.Context())
	if err == nil {
		_, err = db.KeepTrace(t.Context(), own)
	}
	if err != nil {
		t.Fatal(err)
	}
	w.Bench.Announce(workbench.StoreChanged)
	w.Bench.OpenSample(sample.Default)
	w.Until("the list", func() bool { return !m.listing.Busy() && !w.Bench.Busy() })
	items := m.items()
	if len(items) != 4 || items[0].Label != "traffic.jsonl  (300 requests)" ||
		len(items[3].ChildMenu.Items) != len(sample.Names()) {
		t.Fatalf("the menu has %d items, of which the first is %q", len(items), items[0].Label)
	}
	items[0].Action()
	if w.Settle(); w.Bench.Trace().Digest() != own.Digest() || !m.items()[0].Checked {
		t.Errorf("the workbench has %s", w.Bench.Trace().Name)
	}
}

func TestTheFirstStepsHoldStillAndGoWithTheSample(t *testing.T) {
	w := uitest.New(t)
	s := New(w.Bench, Slots{})
	s.ShowFirstSteps()
	w.Bench.OpenSample(sample.Default)
	w.Put(s.Content)
	size := s.firstSteps.Size()
	w.Press("Pin")
	setKnobs(t, w, "prefill_floor=128")
	if shows(t, w, "Drag Floor"); s.firstSteps.Size() != size {
		t.Errorf("the steps went from %v to %v", size, s.firstSteps.Size())
	}
	w.Bench.OpenFiles(uitest.TraceFile(t))
	if w.Settle(); strings.Contains(w.Text(), "This is a sample") {
		t.Error("the user's own trace is called a sample")
	}
}

func TestAnSLOIsChosenAndJudgedOnlyBesideItsOwnKnobs(t *testing.T) {
	w := uitest.New(t)
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(kit.Column(0, NewSLOEditor(w.Bench), NewSLOFields(w.Bench)))
	w.Press("Choose…")
	for menu, label := range []string{
		"long: prompts of 4,096 tokens or more", "E2E: end to end, from arrival to the last token",
		"p95: 95% must be within the limit",
	} {
		uitest.All[*kit.Dropdown](w)[menu].Tapped(nil)
		w.Press(label)
	}
	w.Submit("1 ms")
	if shows(t, w, "long:e2e.p95=1ms"); strings.Count(w.Text(), "missed") != 1 {
		t.Errorf("the editor alone should give a verdict: %s", w.Text())
	}
	if setKnobs(t, w, "model=llama-3.1-70b"); strings.Contains(w.Text(), "missed") {
		t.Errorf("a verdict stands beside refused knobs: %s", w.Text())
	}
}
