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
