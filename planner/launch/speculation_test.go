package launch

import (
	"strings"
	"testing"

	"tailroom/replay/scenario"
)

func TestDraftsAndGroupsInEachEnginesWords(t *testing.T) {
	const three, oss = "num_speculative_tokens=3 ", "model=gpt-oss-20b "
	for _, c := range []struct {
		knobs, has, lacks string
		knob              string
		fidelity          Fidelity
	}{
		{three, `'{"method":"eagle3","model":"DRAFT_MODEL","num_speculative_tokens":3}'`, "async",
			"num_speculative_tokens", Exact},
		{three + "speculative_method=ngram", `{"method":"ngram","num_speculative_tokens":3}`, "DRAFT",
			"speculative_method", Exact},
		{three + "speculative_method=mtp", `{"method":"mtp",`, "DRAFT", "speculative_method", Exact},
		{three + "speculative_method=mtp engine=vllm-0.10 async_scheduling=true", `"deepseek_mtp"`, "async",
			"async_scheduling", Unavailable},
		{"speculative_method=mtp", "", "speculative", "speculative_method", Exact},
		{three + "engine=sglang enable_mixed_chunk=true",
			"--speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4 " +
				"--speculative-algorithm EAGLE3 --speculative-draft-model-path DRAFT_MODEL", "mixed",
			"enable_mixed_chunk", Unavailable},
		{three + "engine=sglang speculative_method=ngram", "bfs-breadth 1 --speculative-num-draft-tokens 4", "DRAFT",
			"speculative_method", Exact},
		{three + "engine=trtllm acceptance_length=2", "", "specul", "num_speculative_tokens", Unavailable},

		{"engine=sglang kv_admission=ratio", "", "conservativeness", "kv_admission", Exact},
		{"engine=sglang retraction_policy=priority", "", "retraction", "retraction_policy", Unavailable},
		{"engine=sglang retraction_policy=priority scheduling_policy=priority", "--retraction-policy priority", "",
			"retraction_policy", Exact},

		{oss + "kv_groups=0", noHybridManager, "", "kv_groups", Exact},
		{oss + "kv_groups=64,0", "", "hybrid", "kv_groups", Unavailable},
		{"model=qwen3.5-9b kv_groups=0", "", "hybrid", "kv_groups", Unavailable},
		{oss + "prefix_cache_retention_interval=0 prefill_replicas=1", retentionVariable + "=0", "",
			"prefix_cache_retention_interval", Exact},
		{oss + "prefix_cache_retention_interval=1000", retentionVariable + "=1008", "",
			"prefix_cache_retention_interval", Approximate},
		{"prefix_cache_retention_interval=1000", "", retentionVariable, "prefix_cache_retention_interval", Exact},
	} {
		x := export(t, with(t, c.knobs), Options{})
		script := strings.ReplaceAll(x.Script(), "\\\n  ", "")
		if !strings.Contains(script, c.has) || c.lacks != "" && strings.Contains(script, c.lacks) {
			t.Errorf("%s: %s", c.knobs, script)
		}
		if x.fidelity(c.knob) != c.fidelity || x.Changed != (c.fidelity != Exact) {
			t.Errorf("%s: %+v, changed: %t", c.knobs, rowOf(x.Knobs, c.knob), x.Changed)
		}
		if notes := strings.Join(x.Notes, ""); lacksDrafter(notes) != lacksDrafter(script) {
			t.Errorf("%s: the notes are %q", c.knobs, x.Notes)
		}
	}
}

func TestAnEditKeepsTheUsersDrafter(t *testing.T) {
	const serve = "vllm serve openai/gpt-oss-20b"
	own := func(drafts string) string {
		return serve + ` -sc '{"model": "my/head", "num_speculative_tokens": ` + drafts + `, "method": "eagle"}'`
	}
	for _, c := range []struct{ text, knobs, want, byHand string }{
		{own("3"), "acceptance_length=2", own("3"), ""},
		{own("3"), "num_speculative_tokens=5 acceptance_length=5", own("5"), ""},
		{own("3"), "num_speculative_tokens=0", serve, ""},
		{own("3"), "speculative_method=mtp", serve + ` -sc '{"method":"mtp","num_speculative_tokens":3}'`, ""},
		{serve + " --speculative-config.method ngram --speculative-config.num_speculative_tokens 3",
			"num_speculative_tokens=2",
			serve + ` --speculative-config '{"method":"ngram","num_speculative_tokens":2}'`, ""},
		{serve, "num_speculative_tokens=2",
			serve + ` --speculative-config '{"method":"eagle3","model":"DRAFT_MODEL","num_speculative_tokens":2}'`,
			unknownDrafter},

		{serve, "kv_groups=0", serve + " " + noHybridManager, ""},
		{serve + " " + noHybridManager, "kv_groups=", serve, ""},
		{serve, "prefix_cache_retention_interval=64", retentionVariable + "=64 " + serve, ""},
		{retentionVariable + "=64 " + serve, "prefix_cache_retention_interval=", retentionVariable + "=64 " + serve,
			"Remove " + retentionVariable},
	} {
		origin, s := readBack(t, t.TempDir(), c.text, scenario.Scenario{})
		set(t, &s, c.knobs)
		e := export(t, s, Options{Origin: origin}).Edit
		byHand := strings.Join(e.ByHand, "")
		if e.Text != c.want || !strings.Contains(byHand, c.byHand) || c.byHand == "" && byHand != "" {
			t.Errorf("%s with %s: %+v", c.text, c.knobs, e)
		}
	}
}

func TestFewerSlotsStandInForAFloorByWholeStreams(t *testing.T) {
	const knobs = "max_num_batched_tokens=256 max_num_seqs=64 prefill_floor=65 num_speculative_tokens=3"
	x := export(t, with(t, knobs), Options{})
	s := x.standIns[len(x.standIns)-1].applyTo(x.bare)
	if s.MaxNumSeqs != 48 || s.FreeFloor() < 65 {
		t.Errorf("%d slots leave a prompt %d tokens", s.MaxNumSeqs, s.FreeFloor())
	}
}

func TestARecurrentModelWithoutChunksStartsWithoutCaching(t *testing.T) {
	const knobs, off = "model=qwen3.5-9b enable_chunked_prefill=false max_model_len=8192", "--no-enable-prefix-caching"
	both := with(t, knobs+" enable_prefix_caching=true")
	if x := export(t, both, Options{}); !strings.Contains(x.line(0), off) || !x.Changed || Deployable(&both) {
		t.Errorf("asked for both: %s", x.line(0))
	}
	if x := export(t, with(t, knobs), Options{}); !strings.Contains(x.line(0), off) || x.Changed {
		t.Errorf("by default: %s", x.line(0))
	}
	const own = "vllm serve qwen3.5-9b --max-model-len 8192 --no-enable-chunked-prefill "
	for _, caching := range []string{"", "--enable-prefix-caching", off} {
		if text := edited(t, "", own+caching, "", Options{}).Text(); strings.TrimSpace(text) != own+off {
			t.Errorf("from %q: %s", caching, text)
		}
	}
}

func TestGemma4sDrafterIsACheckpointOfItsOwn(t *testing.T) {
	const layer, mtp = "multi-token prediction layer", " num_speculative_tokens=4 speculative_method=mtp"
	notes := func(x *Export) string { return strings.Join(x.Notes, "\n") }
	for _, name := range []string{"vllm", "sglang"} {
		x := export(t, with(t, "model=gemma-4-12b engine="+name+mtp), Options{})
		if !lacksDrafter(x.line(0)) || !strings.Contains(notes(x), "-assistant") || strings.Contains(notes(x), layer) {
			t.Errorf("%s\n%s", x.line(0), notes(x))
		}
	}
	const own = `vllm serve google/gemma-4-12B-it --speculative-config ` +
		`'{"model": "google/gemma-4-12B-it-assistant", "num_speculative_tokens": 4}'`
	if x := edited(t, "", own, "", Options{}); x.Text() != own || strings.Contains(notes(x), layer) {
		t.Errorf("%s\n%s", x.Text(), notes(x))
	}
	if x := export(t, with(t, "model=qwen3.5-9b"+mtp), Options{}); !strings.Contains(notes(x), layer) {
		t.Error(notes(x))
	}
}
