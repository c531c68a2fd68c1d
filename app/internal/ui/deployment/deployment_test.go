package deployment

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/internal/hub/hubtest"
	"tailroom/replay/fromlog"
)

func open(t *testing.T) *uitest.Window {
	t.Helper()
	w := uitest.New(t)
	w.Put(kit.Label(""))
	return w
}

func shows(t *testing.T, w *uitest.Window, words string) {
	t.Helper()
	if !strings.Contains(w.Text(), words) {
		t.Errorf("%q is not in: %s", words, w.Text())
	}
}

func TestAPastedCommandReachesTheWorkbenchOnlyOnApply(t *testing.T) {
	w := open(t)
	d := show(w.Bench)
	shows(t, w, "14.99 GiB")
	w.Press("Fill in from vLLM…")
	w.Press("Fill in")
	shows(t, w, "found no vllm serve command")
	uitest.All[*kit.Entry](w)[0].SetText("vllm serve meta-llama/Llama-3.1-70B --enforce-eager")
	w.Press("Fill in")
	shows(t, w, "Not modelled: --enforce-eager")
	shows(t, w, "would fit with Tensor parallel")
	shows(t, w, "Use 2 GPUs")
	if !d.apply.Disabled() || w.Bench.Scenario().Model.Name != "" {
		t.Error("a model that does not fit can be applied")
	}

	if err := d.knobs[2].OnSet("4", false); err != nil {
		t.Fatal(err)
	}
	shows(t, w, "split over 4 GPUs")
	w.Press("Apply")
	if s := w.Bench.Scenario(); s.Model.Name != "llama-3.1-70b" || s.TensorParallelSize != 4 {
		t.Errorf("the workbench has %+v", s)
	}
}

func TestTheLayoutUnfoldsWhenItIsSet(t *testing.T) {
	w := open(t)
	d := show(w.Bench)
	shows(t, w, "1 GPU a replica")
	if strings.Contains(w.Text(), "Data parallel") {
		t.Error("the layout is unfolded, though it is not set")
	}
	im, err := fromlog.Read("pasted text", ".", strings.NewReader("vllm serve Qwen/Qwen3-30B-A3B -tp 2 -dp 8 -ep"))
	if err != nil || d.take(im) != nil {
		t.Fatalf("the command was not taken: %v", err)
	}
	shows(t, w, "16 GPUs a replica, on 2 nodes")
	shows(t, w, "Data parallel")
	w.Press("Apply")
	if d := w.Bench.Setup().Deployment; d.GPUs() != 16 || !d.Parallelism.Expert {
		t.Errorf("the workbench has %v", d)
	}
}

func TestAGPUOfOnesOwn(t *testing.T) {
	w := open(t)
	Show(w.Bench)
	w.Press("Describe a GPU…")
	memory := uitest.All[*kit.Entry](w)[1]
	memory.SetText("much")
	w.Press("Use it")
	shows(t, w, "Memory must be a number")
	memory.SetText("40")
	w.Press("Use it")
	w.Press("Apply")
	if g := w.Bench.Setup().Deployment.GPU; g.Name != "my-gpu" || g.MemoryBytes != 40<<30 || g.TFLOPS != 989 || !g.NVLink {
		t.Errorf("the GPU is %+v", g)
	}
}

func TestADroppedLogOpensTheDialog(t *testing.T) {
	w := open(t)
	drop := func(content string) bool {
		path := filepath.Join(t.TempDir(), "server.log")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return OpenLog(w.Bench, path)
	}
	if drop(`{"model": "qwen3-8b", "timestamp": 1, "input_length": 2, "output_length": 3}`) {
		t.Error("a trace was taken for a start-up log")
	}
	if !drop("INFO non-default args: {'model': 'qwen3-8b'}\nINFO GPU KV cache size: 64,000 tokens\n") {
		t.Fatal("a start-up log was passed over")
	}
	w.Until("the log's pool", func() bool { return strings.Contains(w.Text(), "64,000 tokens") })
}

func TestAnUnknownModelIsFilledInOnceItsConfigIsDownloaded(t *testing.T) {
	hubtest.Serve(t, hubtest.Files{"acme/own/config.json": hubtest.Config})
	w := open(t)
	d := show(w.Bench)
	im, err := fromlog.Read("pasted text", ".", strings.NewReader("vllm serve acme/own --max-num-seqs 7"))
	if err != nil || d.take(im) == nil {
		t.Fatalf("an unknown model was taken: %v", err)
	}
	w.Press("Download a model's config…")
	w.Press("Download")
	w.Until("the model is filled in", func() bool { return d.draft.Model.Name == "acme/own" && d.draft.MaxNumSeqs == 7 })
	shows(t, w, "3 layers")

	w.Press("Download a model's config…")
	uitest.All[*kit.Entry](w)[0].SetText("acme/absent")
	w.Press("Download")
	w.Until("the failure is shown", func() bool { return strings.Contains(w.Text(), "has no such model") })
}

func TestAnAssumedModelIsSaidToBe(t *testing.T) {
	w := open(t)
	if err := show(w.Bench).knobs[0].OnSet("acme/Qwen3-8B-AWQ", false); err != nil {
		t.Fatal(err)
	}
	shows(t, w, "is assumed to be qwen3-8b-awq")
}

func TestADroppedManifestOpensTheDialog(t *testing.T) {
	w := open(t)
	drop := func(name, content string) bool {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return OpenLog(w.Bench, path)
	}
	if drop("best.yaml", "model: qwen3-8b\nmax_num_seqs: 8\n") || drop("load.yaml", "load: 2\n") {
		t.Error("a scenario was taken for a manifest")
	}
	if !drop("compose.yml", "services:\n  llm:\n    command: vllm serve Qwen/Qwen3-8B --max-model-len 4321\n") {
		t.Fatal("a compose file was passed over")
	}
	w.Until("the file's settings", func() bool { return strings.Contains(w.Text(), "Filled in from the compose file") })
	if !drop("template.yaml", "apiVersion: v1\nkind: Pod\nspec: {{ toYaml .Values.pod }}\n") {
		t.Fatal("a template was passed over")
	}
	w.Until("the advice", func() bool { return strings.Contains(w.Text(), "helm template") })
}
