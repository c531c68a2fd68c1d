package opening

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/traffic"
	"tailroom/app/internal/ui/uitest"
	"tailroom/internal/hub/hubtest"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
)

const startupLog = "INFO non-default args: {'model': 'qwen3-8b', 'max_num_seqs': 48}\n" +
	"INFO GPU KV cache size: 64,000 tokens\n"

type harness struct {
	*uitest.Window
	t *testing.T
}

func newHarness(t *testing.T) *harness {
	w := uitest.With(t, bench.Options{
		Welcome: Welcome, ReadFailed: traffic.OfferMapping,
		Openers: []func(*bench.Bench, string) bool{TakeFile, traffic.OpenRecipe, deployment.OpenLog},
	})
	traffic.Attach(w.Bench)
	w.Put(kit.Label(""))
	return &harness{w, t}
}

func (h *harness) file(name, content string) string {
	path := filepath.Join(h.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *harness) shows(words ...string) {
	h.t.Helper()
	for _, word := range words {
		if !strings.Contains(h.Text(), word) {
			h.t.Errorf("%q is not in: %s", word, h.Text())
		}
	}
}

func (h *harness) dialog() (d *dialog) {
	h.t.Helper()
	h.Until("the dialog", func() bool {
		d, _ = kit.DialogOwner[*dialog](h.Window)
		return d != nil && !d.reading.Busy()
	})
	return d
}

func (h *harness) openTrace() *dialog {
	h.Bench.OpenFiles(uitest.TraceFile(h.t))
	return h.dialog()
}

func (h *harness) pressReturn() {
	key := &fyne.KeyEvent{Name: fyne.KeyReturn}
	if focused := h.Canvas().Focused(); focused != nil {
		focused.TypedKey(key)
	} else {
		h.Canvas().OnTypedKey()(key)
	}
	h.Settle()
}

// has checks all the knobs, SLOs and classes of the workbench.
func (h *harness) has(want string) {
	h.t.Helper()
	var words []string
	given := h.Bench.Scenario()
	for _, d := range scenario.Diff(&given, &scenario.Scenario{}) {
		words = append(words, d.Name+"="+d.Values[0])
	}
	if got := strings.Join(words, " "); got != want || !h.Bench.UpToDate() {
		h.t.Errorf("the workbench has %q, want %q; the problem is %v", got, want, h.Bench.Problem())
	}
}

func (h *harness) playWithASample() {
	h.Bench.OpenSample(sample.Default)
	h.Settle()
	h.Bench.PinCurrent()
	if err := h.Bench.SetKnob("prefill_floor", "128"); err != nil {
		h.t.Fatal(err)
	}
	h.Settle()
}

func TestASampleLeaksInByNoRoute(t *testing.T) {
	h := newHarness(t)
	var digest string
	for _, route := range []struct {
		name string
		take func()
	}{
		{"a drop", func() { h.Bench.OpenFiles(uitest.TraceFile(t)) }},
		{"the library", func() { home.OpenStoredTrace(h.Bench, digest) }},
		{"the chooser", func() {
			h.Bench.ChooseTrace()
			h.Submit(filepath.Dir(uitest.TraceFile(t)))
			h.Press("Open this folder")
		}},
		{"a recipe", func() {
			h.Bench.OpenFiles(h.file("r.yaml", "classes: [{count: 37, arrivals: {rate: 9}, input: 111, output: 5}]"))
			h.Press("Generate")
		}},
		{"aggregates", func() {
			h.Bench.OpenFiles(h.file("m.prom",
				"vllm:request_success_total 9\nvllm:prompt_tokens_total 9000\nvllm:generation_tokens_total 90\n"))
			h.Settle()
			uitest.All[*kit.Entry](h.Window)[3].SetText("0.5")
			h.Press("Make traffic")
		}},
		{"a mapping", func() {
			h.Bench.OpenFiles(h.file("odd.csv", "began,input,output\n1000,50,6\n3000,70,8\n"))
			h.Settle()
			uitest.All[*kit.Dropdown](h.Window)[0].Items()[1].Action()
			h.Press("Read")
		}},
	} {
		t.Log(route.name)
		h.playWithASample()
		route.take()
		h.dialog()
		h.shows("llama-3.1-8b (assumed)", "h100 (assumed)", "It fits on 1 × h100", "nothing is judged")
		h.pressReturn()
		if h.has(""); h.Bench.Pinned() != nil || h.Bench.OnExample() {
			t.Errorf("by %s, the sample's pin or standing stayed", route.name)
		}
		if digest == "" {
			digest = h.Bench.Run().Trace.Digest
			h.Until("the trace is stored", func() bool {
				db, err := h.Bench.Store(t.Context())
				if err == nil {
					_, err = db.Trace(t.Context(), digest)
				}
				return err == nil
			})
		}
	}
}

func TestCancellingChangesNothing(t *testing.T) {
	h := newHarness(t)
	h.playWithASample()
	before, run := h.Bench.Scenario(), h.Bench.Run()
	h.openTrace().command.SetText("vllm serve Qwen/Qwen3-8B")
	kit.CloseDialog(h.Window)
	h.Settle()
	after := h.Bench.Scenario()
	if len(scenario.Diff(&before, &after)) > 0 || h.Bench.Run() != run ||
		h.Bench.Pinned() == nil || h.Bench.Origin != nil {
		t.Errorf("the workbench has %+v", after)
	}
}

func TestAModelThatDoesNotFitIsOfferedItsRemedy(t *testing.T) {
	h := newHarness(t)
	d := h.openTrace()
	d.command.SetText("vllm serve meta-llama/Llama-3.1-70B --max-num-seqs 256")
	if h.pressReturn(); h.Bench.Trace() != nil {
		t.Fatal("a model that does not fit was accepted")
	}
	h.Press("Use 2 GPUs")
	d.replicas.SetText("3")
	h.shows("It fits on 6 × h100")
	d.objectives.choosers[0].Limit.SetText("2 s")
	h.shows("99% of requests get their first token within 2")
	h.pressReturn()
	h.has("model=llama-3.1-70b tensor_parallel_size=2 max_num_seqs=256 replicas=3 slo=ttft.p99=2s")
	if h.Bench.Origin == nil {
		t.Error("the command was not kept for the launch dialog")
	}
}

func TestReturnDoesNotPassOverWhatWasNotUnderstood(t *testing.T) {
	h := newHarness(t)
	d := h.openTrace()
	for field, typed := range map[*kit.Entry]string{
		d.command: "serve my model", d.replicas: "many", d.objectives.choosers[1].Limit: "50",
	} {
		field.SetText(typed)
		if h.pressReturn(); h.Bench.Trace() != nil {
			t.Fatalf("%q was passed over", typed)
		}
		field.SetText("")
	}
	paste(d, "vllm serve acme/unknown \\\n --max-num-seqs 7")
	h.dialog()
	if h.shows("Download its config…"); !d.accept.Disabled() {
		t.Error("an unknown model can be accepted")
	}
	if err := d.draft.choose(home.Knob("model"), "qwen3-8b"); err != nil {
		t.Fatal(err)
	}
	d.chosen()
	h.pressReturn()
	h.has("model=qwen3-8b max_num_seqs=7")
}

func paste(d *dialog, text string) {
	clipboard := test.NewClipboard()
	clipboard.SetContent(text)
	d.command.TypedShortcut(&fyne.ShortcutPaste{Clipboard: clipboard})
}

func TestALogComesByPasteByDropOrBesideTheTrace(t *testing.T) {
	for name, give := range map[string]func(*harness){
		"paste":  func(h *harness) { paste(h.openTrace(), startupLog) },
		"beside": func(h *harness) { h.Bench.OpenFiles(uitest.TraceFile(t), h.file("vllm.log", startupLog)) },
		"drop": func(h *harness) {
			h.openTrace()
			h.Bench.OpenFiles(h.file("vllm.log", startupLog))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			give(h)
			h.dialog()
			h.shows("Filled in from the vLLM start-up log", "64,000 tokens", "of this trace's mean length")
			h.pressReturn()
			h.has("model=qwen3-8b num_gpu_blocks_override=4000 max_num_seqs=48")
			if h.Canvas().Overlays().Top() != nil {
				t.Error("a dialog is still open")
			}
		})
	}
}

func TestALogsPoolDoesNotOutliveItsDeployment(t *testing.T) {
	h := newHarness(t)
	twoGPUs := func(d *dialog) {
		d.menus["tensor_parallel_size"].Items()[1].Action()
		h.pressReturn()
		h.has("model=qwen3-8b tensor_parallel_size=2 max_num_seqs=48")
	}
	paste(h.openTrace(), startupLog)
	twoGPUs(h.dialog())

	paste(h.openTrace(), startupLog)
	h.dialog()
	h.pressReturn()
	twoGPUs(h.openTrace())
}

func TestAnotherTraceDroppedOnTheDialogIsRefused(t *testing.T) {
	h := newHarness(t)
	d := h.openTrace()
	h.Bench.OpenFiles(h.file("other.csv", "time_s,input,output\n0,5,6\n"))
	if h.dialog() != d {
		t.Error("the dialog was replaced")
	}
	h.shows("other.csv is no start-up log")
}

func TestTheUsersKnobsAreOfferedAgainWithoutWhatTheTraceCannotHave(t *testing.T) {
	h := newHarness(t)
	h.openTrace()
	h.Bench.OpenFiles(h.file("mine.yaml", `
model: qwen3-8b
load: 2
slo: [ttft.p99=2s, session.p90=1m, "agents:itl.p99=1s", "small:e2e.max=1m"]
classes: [{name: agents, priority: 1}, {name: small, max_prompt: 100}, {name: huge, min_prompt: 9000}]`))
	h.dialog()
	h.shows("the class agents, the class huge,", "session.p90=1m", "agents:itl.p99=1s")
	h.pressReturn()
	const kept = "model=qwen3-8b load=2 slo=ttft.p99=2s small:e2e.max=1m classes=small max_prompt=100"
	h.has(kept)

	h.playWithASample()
	h.openTrace()
	h.shows("Also set: Load 2, the class small")
	h.pressReturn()
	h.has(kept)

	h.openTrace()
	h.Press("Use the defaults for these")
	h.pressReturn()
	h.has("model=qwen3-8b slo=ttft.p99=2s")
}

func TestAPoolLargerThanTheGPUIsNotSaidToFit(t *testing.T) {
	h := newHarness(t)
	h.openTrace()
	h.Bench.OpenFiles(h.file("mine.yaml", "model: qwen3-8b\nnum_gpu_blocks_override: 100000\n"))
	h.dialog()
	if h.shows("does not fit on 1 × h100"); strings.Contains(h.Text(), "It fits") {
		t.Errorf("it is said to fit: %s", h.Text())
	}
}

func TestAGPUGuessedFromItsMemoryIsMarked(t *testing.T) {
	h := newHarness(t)
	paste(h.openTrace(), "INFO non-default args: {'model': 'qwen3-8b'}\nINFO Model loading took 15.27 GiB\n"+
		"INFO Available KV cache memory: 24.00 GiB\n")
	d := h.dialog()
	if gpu := d.menus["gpu"].Value.Text; !strings.HasSuffix(gpu, " (assumed)") || d.knobs().GPU.Name == "" {
		t.Errorf("the GPU shows as %q in: %s", gpu, h.Text())
	}
}

func TestTheDialogNamesTheLocalCardThatTheChartsWillBeOf(t *testing.T) {
	h := newHarness(t)
	h.Bench.WithLocalGPU = func(s scenario.Scenario) scenario.Scenario {
		s.GPU.Name = "l40s"
		return s
	}
	h.openTrace()
	h.shows("l40s (assumed)", "It fits on 1 × l40s")
	h.pressReturn()
	h.has("gpu=l40s")
}

func TestAScriptThatCannotBeFilledInCanBeLeftOut(t *testing.T) {
	h := newHarness(t)
	h.openTrace()
	h.Bench.OpenFiles(h.file("serve.sh", "vllm serve Qwen/Qwen3-8B --max-model-len <tokens>\n"))
	h.dialog()
	h.shows("a placeholder")
	h.Press("Choose by hand instead")
	h.pressReturn()
	h.has("")
}

func TestAModelsFolderCanBeDropped(t *testing.T) {
	h := newHarness(t)
	h.openTrace()
	h.Bench.OpenFiles(filepath.Dir(h.file("config.json", hubtest.Config)))
	if model := h.dialog().knobs().Model; model.Data == "" {
		t.Errorf("the model is %q in: %s", model.Name, h.Text())
	}
}
