package cuda

import (
	"math"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/engine/steptime"
)

func deployed(t *testing.T, model, gpu string) (d deploy.Deployment) {
	t.Helper()
	var err error
	if d.Model, err = deploy.LookupModel(model); err != nil {
		t.Fatal(err)
	}
	if d.GPU, err = deploy.LookupGPU(gpu); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestShapeOf(t *testing.T) {
	for model, want := range map[string]string{
		"llama-2-7b": "", "llama-3.2-1b": "", "qwen2.5-0.5b": "", "qwen3-8b": "", "mistral-7b": "", "llama-3.1-405b": "",
		"qwen3-30b-a3b": "MoE", "qwen3.5-27b": "linear-attention", "gemma-3-27b": "sliding-window", "Qwen/Qwen3-32B-FP8": "quantised",
	} {
		shape, err := ShapeOf(deployed(t, model, "h100"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", model, err, want)
		}
		if err == nil && (shape.FP16 != (model == "llama-2-7b") || shape.QKVBias != (model == "qwen2.5-0.5b") || shape.QKNorm != (model == "qwen3-8b")) {
			t.Errorf("%s: %+v", model, shape)
		}
	}
	for want, change := range map[string]func(*deploy.Deployment){
		"MLA":             func(d *deploy.Deployment) { d.Model.Latent.KVRank = 512 },
		"kv_cache_dtype":  func(d *deploy.Deployment) { d.KVCacheType = "fp8" },
		"head size is 96": func(d *deploy.Deployment) { d.Model.HeadDim = 96 },
		"up to 16":        func(d *deploy.Deployment) { d.Model.KVHeads = 1 },
	} {
		d := deployed(t, "llama-3.1-8b", "h100")
		change(&d)
		if _, err := ShapeOf(d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// One pass over the grid must leave most of the minute for repeats, on a fast card and on a slow one.
func TestTheProbeFitsThePoolAndAMinute(t *testing.T) {
	for _, gpu := range []string{"h100", "l4"} {
		d := deployed(t, "llama-3.1-8b", gpu)
		memory, err := d.Memory(deploy.Sizing{Budget: 8192, MaxSeqs: 256, BlockSize: 16, Utilization: 0.9})
		if err != nil {
			t.Fatal(err)
		}
		model, err := steptime.New(d, steptime.Options{})
		if err != nil {
			t.Fatal(err)
		}
		c := Config{Budget: 8192, MaxSeqs: 256, MaxLen: 32768, BlockSize: 16, Blocks: memory.Layout.Blocks}
		var decodes, prefills, mixed int
		var seconds float64
		for _, m := range c.fitting(probeGrid(c)) {
			b := c.batch(m, make([]int32, c.Blocks-1))
			seconds += model.StepTime(b.Totals).Seconds()
			switch {
			case b.Prefills == 0:
				decodes++
			case b.Decodes == 0:
				prefills++
			default:
				mixed++
			}
		}
		t.Logf("%s: %d decode, %d prefill and %d mixed batches; one pass is estimated at %.1f s", gpu, decodes, prefills, mixed, seconds)
		if min(decodes, prefills, mixed) < 5 || seconds > 50 {
			t.Errorf("%s: the grid is too thin or too long", gpu)
		}
	}
}

func TestLeastWorkOfLlama2(t *testing.T) {
	shape, err := ShapeOf(deployed(t, "llama-2-7b", "h100"))
	if err != nil {
		t.Fatal(err)
	}
	const multiplied = 6.738e9 - 32000*4096 // its published size, less the embedding
	var decode engine.Totals
	decode.Add(999, 1, 0)
	bytes, flops := leastWork(shape, decode)
	if math.Abs(bytes/(2*multiplied+1000*(512<<10))-1) > 1e-3 || math.Abs(flops/(2*multiplied+1000*4*32*4096)-1) > 1e-3 {
		t.Errorf("%g bytes and %g FLOPs", bytes, flops)
	}
}

func TestStandInSpeedCheckRunsItsGrid(t *testing.T) {
	ceilings, speeds, err := startStandIn(t).CheckSpeed(Shape{Layers: 1, Hidden: 16, FFN: 16, Vocab: 64, Heads: 1, KVHeads: 1, HeadDim: 64, Window: 64}, 0)
	if err != nil {
		t.Fatal(err)
	}
	targets := 0
	for _, s := range speeds {
		if !(s.Ms > 0 && s.BandwidthShare > 0 && s.ComputeShare > 0) {
			t.Errorf("%+v under %+v", s, ceilings)
		}
		if s.Batch == "prefill 2048" && s.ComputeTarget > 0 || s.Batch == "decode 1 × 1536" && s.BandwidthTarget > 0 {
			targets++
		}
	}
	if targets != 2 {
		t.Errorf("the targets are missing from %+v", speeds)
	}
}
