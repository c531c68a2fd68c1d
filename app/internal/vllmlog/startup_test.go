package vllmlog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tailroom/app/internal/vllmlog"
	"tailroom/engine"
	"tailroom/internal/vllmplugin"
	"tailroom/internal/vllmtest"
	"tailroom/replay/scenario"
)

// trial is a start of vLLM that departs from what launch prints.
type trial struct {
	vllmtest.Case
	name  string
	check func(*testing.T, vllmtest.Result)
}

const scheduler = "vllm.v1.core.sched.scheduler.Scheduler"

func startUpTrials(t *testing.T, pluginDir string, name engine.Name) (trials []trial) {
	const floorOnly = 1
	start := func() vllmtest.Case { return drawWorld(t, floorOnly, name, false).launched(t, pluginDir) }
	refuses := func(name, want string, change func(*vllmtest.Case)) {
		c := start()
		change(&c)
		trials = append(trials, trial{c, name, func(t *testing.T, r vllmtest.Result) {
			if !strings.HasPrefix(r.Error, "Tailroom plug-in: ") || !strings.Contains(r.Error, want) {
				t.Errorf("vLLM made %d steps and said %q, want a refusal with %q\n%s", len(r.Steps), r.Error, want, r.Traceback)
			}
		}})
	}
	policy := func(text string) func(*vllmtest.Case) {
		return func(c *vllmtest.Case) { c.Env[vllmplugin.PolicyVariable] = text }
	}
	flags := func(more ...string) func(*vllmtest.Case) {
		return func(c *vllmtest.Case) { c.Args = append(c.Args, more...) }
	}
	patch := func(python string) func(*vllmtest.Case) { return func(c *vllmtest.Case) { c.Patch = python } }

	refuses("misspelt key", "prefil_floor", policy(`{"prefil_floor": 4}`))
	refuses("not JSON", "TAILROOM_POLICY is not valid", policy(`prefill_floor=4`))
	refuses("text for a number", "whole number", policy(`{"prefill_floor": "4"}`))
	refuses("floor of the whole budget", "below the budget", policy(`{"prefill_floor": 64}`))
	refuses("settings lost", "neither", func(c *vllmtest.Case) { c.Env = nil })
	refuses("flag lost", "starting without it", func(c *vllmtest.Case) {
		at := slices.Index(c.Args, "--scheduler-cls")
		c.Args = slices.Delete(c.Args, at, at+2)
	})
	refuses("log that cannot be written", "cannot be written", func(c *vllmtest.Case) {
		c.Env[vllmplugin.StepLogVariable] = t.TempDir()
	})
	for want, setting := range map[string]string{
		"speculative decoding": "self.vllm_config.speculative_config = mock.Mock(method='medusa')",
		"data parallelism":     "self.parallel_config.data_parallel_index = 1",
		"KV connector":         "self.vllm_config.kv_transfer_config = object()",
		"LoRA":                 "self.lora_config = object()",
		"images":               "self.scheduler_config.disable_chunked_mm_input = self.max_num_encoder_input_tokens = 1",
	} {
		refuses(want, want, patch(`
from vllm.v1.core.sched.scheduler import Scheduler
def init(self, *args, stock=Scheduler.__init__, **kwargs):
    stock(self, *args, **kwargs)
    `+setting+`
mock.patch.object(Scheduler, "__init__", init).start()`))
	}
	refuses("unknown internals", "is not one that it knows", patch(`mock.patch("`+scheduler+`.schedule", lambda self: None).start()`))
	refuses("a hook that is never called", "does not follow the policy", patch(`
import tailroom_vllm
mock.patch.object(tailroom_vllm.Scheduler2026, "_mamba_block_aligned_split", lambda self, r, tokens, *a: tokens).start()
mock.patch.object(tailroom_vllm.Scheduler010, "add_request", tailroom_vllm.PolicyScheduler.add_request).start()`))
	if name == engine.VLLM010 {
		refuses("async scheduling replaces it", "starting without it", flags("--async-scheduling"))
	} else {
		refuses("no chunks", "chunked prefill", flags("--no-enable-chunked-prefill", "--max-num-batched-tokens", "512"))
		refuses("blocks counted another way", "colour", patch(`
from vllm.v1.core.kv_cache_coordinator import KVCacheCoordinator
mock.patch.object(KVCacheCoordinator, "get_num_blocks_to_allocate", lambda self, request_id, colour: 0).start()`))
	}

	trials = append(trials, directedTrials(t, pluginDir, name)...)

	bounded := start()
	bounded.Env["TAILROOM_STEP_LOG_MIB"] = "0.01"
	path := filepath.Join(t.TempDir(), "steps.jsonl")
	bounded.Env[vllmplugin.StepLogVariable] = path
	if err := os.WriteFile(path, []byte("the last start's log"), 0o600); err != nil {
		t.Fatal(err)
	}
	return append(trials, trial{bounded, "bounded log", func(t *testing.T, r vllmtest.Result) { checkBounded(t, path, r) }})
}

// directedTrials are worlds that the seeds seldom or never draw.
func directedTrials(t *testing.T, pluginDir string, name engine.Name) (trials []trial) {
	agrees := func(name string, w world, c vllmtest.Case) {
		trials = append(trials, trial{c, name, func(t *testing.T, r vllmtest.Result) { w.checkSteps(t, c, r) }})
	}
	const allPolicies = 7
	for seed := range uint64(8) {
		w := drawWorld(t, 8*seed+allPolicies, name, false)
		w.scenario.NumGPUBlocksOverride = 2000 // vLLM of 2026 queues these ahead of the preempted, and Tailroom does not
		c := w.launched(t, pluginDir)
		for i := range c.Requests {
			c.Requests[i].Structured = true
		}
		agrees("structured output", w, c)
	}

	for _, w := range withdrawnChunks(t, name) {
		agrees("withdrawn chunk", w, w.launched(t, pluginDir))
	}
	return trials
}

func checkBounded(t *testing.T, path string, r vllmtest.Result) {
	if info, err := os.Stat(path); err != nil || info.Size() > 1<<20/100 {
		t.Fatalf("the log is not within 0.01 MiB: %v, %v", info, err)
	}
	if earlier, _ := os.ReadFile(path + ".1"); string(earlier) != "the last start's log" {
		t.Errorf("the earlier log is now %q", earlier)
	}
	run, _, err := vllmlog.Read(t.Context(), path, scenario.Scenario{})
	if err != nil {
		t.Fatal(err)
	}
	if r.Error != "" || int(*run.Summary.Steps) >= len(r.Steps) {
		t.Errorf("vLLM made %d steps and logged %d; it must serve on when the log is full: %s", len(r.Steps), *run.Summary.Steps, r.Error)
	}
	if !strings.Contains(strings.Join(run.Summary.Warnings, "\n"), "size limit") {
		t.Errorf("no word of the limit in %q", run.Summary.Warnings)
	}
}
