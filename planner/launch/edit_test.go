package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
	"pgregory.net/rapid"

	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

type fataler interface{ Fatalf(string, ...any) }

// readBack reads a text as --from-log does, over some knobs.
func readBack(t fataler, dir, text string, over scenario.Scenario) (*fromlog.Import, scenario.Scenario) {
	im, err := fromlog.Read("serve", dir, strings.NewReader(text))
	if err == nil {
		over, _, err = im.Fill(over)
	}
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return im, over
}

// edited exports a text's deployment with other knobs.
func edited(t *testing.T, dir, text, knobs string, o Options) *Export {
	t.Helper()
	var s scenario.Scenario
	o.Origin, s = readBack(t, dir, text, with(t, knobs))
	set(t, &s, knobs)
	return export(t, s, o)
}

func TestOnlyTheChangedFlagsChange(t *testing.T) {
	const budget, noCap = "max_num_batched_tokens=2048", "long_prefill_token_threshold=0"
	for _, c := range []struct{ text, knobs, want string }{
		{"vllm serve qwen3-8b --odd 1 # mine\n", "", ""},
		{"vllm serve qwen3-8b --max-model-len 32K", "max_model_len=32768 max_num_seqs=1024 block_size=16", ""},
		{"vllm serve qwen3-8b --max-model-len auto -q fp8", "quantization=fp8", ""},
		{"bash -c 'vllm serve qwen3-8b'", "", ""},
		{"vllm serve qwen3-8b --block-size=1", "", ""},
		{"vllm serve qwen3-8b", budget, "vllm serve qwen3-8b --max-num-batched-tokens 2048"},
		{"vllm serve qwen3-8b", "max_num_batched_tokens=256",
			"vllm serve qwen3-8b --max-num-batched-tokens 256 --max-num-seqs 256"},
		{"vllm serve qwen3-8b --max-num-batched-tokens 4096", "enable_chunked_prefill=false",
			"vllm serve qwen3-8b --max-num-batched-tokens 4096 --max-model-len 4096 --no-enable-chunked-prefill"},
		{`A=é vllm serve qwen3-8b -tp "2" --max_num_seqs='8' >log 2>&1 &`, "tensor_parallel_size=4 max_num_seqs=16 " + budget,
			`A=é vllm serve qwen3-8b -tp "4" --max_num_seqs='16' --max_num_batched_tokens=2048 >log 2>&1 &`},
		{"#!/bin/sh\r\n# vllm serve old\r\nvllm serve qwen3-8b \\\r\n\t--api-key \"$K\"\r\nwait\r\n", budget,
			"#!/bin/sh\r\n# vllm serve old\r\nvllm serve qwen3-8b \\\r\n\t--api-key \"$K\" \\\r\n" +
				"\t--max-num-batched-tokens 2048\r\nwait\r\n"},
		{"vllm serve qwen3-8b \\\n  --seed 1 \\\n  --long-prefill-token-threshold 512\nwait", noCap,
			"vllm serve qwen3-8b \\\n  --seed 1\nwait"},
		{"vllm serve qwen3-8b \\\n  --long-prefill-token-threshold=1 --seed 1 --long_prefill_token_threshold 512", noCap,
			"vllm serve qwen3-8b \\\n  --seed 1"},
		{"vllm serve qwen3-8b \\\n  --seed 1  # ours", budget,
			"vllm serve qwen3-8b \\\n  --max-num-batched-tokens 2048 \\\n  --seed 1  # ours"},
		{"vllm serve --no-enable-prefix-caching qwen3-8b --async_scheduling", "enable_prefix_caching=true async_scheduling=false",
			"vllm serve --enable-prefix-caching qwen3-8b --no_async_scheduling"},
		{"vllm serve qwen3-8b --max-num-seqs 1 --max-num-seqs 2", "max_num_seqs=3",
			"vllm serve qwen3-8b --max-num-seqs 1 --max-num-seqs 3"},
		{"vllm serve qwen3-8b --tensor_parallel 2 --max-num-batched-token=3000 --long-prefill 9", "tensor_parallel_size=4 " + budget + " " + noCap,
			"vllm serve qwen3-8b --tensor_parallel 4 --max-num-batched-token=2048"},
		{"N=8\nvllm serve qwen3-8b --max-num-seqs $N -tp ${TP:-2}", "max_num_seqs=9", "N=8\nvllm serve qwen3-8b --max-num-seqs 9 -tp ${TP:-2}"},
		{"docker run $IMAGE --model qwen3-8b", budget, "docker run $IMAGE --model qwen3-8b --max-num-batched-tokens 2048"},
		{"vllm serve $MODEL -tp $(nproc)", "model=qwen3-8b tensor_parallel_size=2", "vllm serve $MODEL -tp 2"},
		{"vllm serve Qwen/Qwen3-8B --seed 1", "model=qwen3-14b", "vllm serve Qwen/Qwen3-14B --seed 1"},
		{"vllm serve qwen3-8b --kv-cache-memory-bytes 8G", "max_num_seqs=8",
			"vllm serve qwen3-8b --kv-cache-memory-bytes 8G --max-num-seqs 8"},
		{"vllm serve qwen3-8b --kv-cache-memory-bytes 8G", "kv_cache_dtype=fp8", "vllm serve qwen3-8b --kv-cache-dtype fp8"},
		{"echo 'vllm serve --help'\nsh -c \"vllm serve qwen3-8b --seed 1\" &", budget,
			"echo 'vllm serve --help'\nsh -c \"vllm serve qwen3-8b --seed 1 --max-num-batched-tokens 2048\" &"},
		{"docker pull vllm/vllm-openai\ndocker run -e HF_TOKEN=x \"vllm/vllm-openai:v1\" --model qwen3-8b", budget,
			"docker pull vllm/vllm-openai\ndocker run -e HF_TOKEN=x \"vllm/vllm-openai:v1\" --model qwen3-8b " +
				"--max-num-batched-tokens 2048"},
		{"vllm serve qwen3-8b >log 2>&1 --max-num-seqs 8 --long-prefill-token-threshold 9 &", "max_num_seqs=9 " + noCap,
			"vllm serve qwen3-8b >log 2>&1 --max-num-seqs 9 &"},
		{"vllm serve <MODEL> --max-model-len <tokens> -tp 2", "model=qwen3-8b max_model_len=8000 tensor_parallel_size=4",
			"vllm serve <MODEL> --max-model-len 8000 -tp 4"},
		{"docker run vllm/vllm-openai -lc \"\n  cd / &&\n  vllm serve qwen3-8b --seed 1\"\necho \"up\"", budget,
			"docker run vllm/vllm-openai -lc \"\n  cd / &&\n  vllm serve qwen3-8b --seed 1 " +
				"--max-num-batched-tokens 2048\"\necho \"up\""},
		{"vllm serve qwen3-8b `\r\n  --max-num-seqs 8 `\r\n  --seed 1", "max_num_seqs=9 " + budget,
			"vllm serve qwen3-8b `\r\n  --max-num-seqs 9 `\r\n  --seed 1 `\r\n  --max-num-batched-tokens 2048"},
		{"vllm serve qwen3-8b ^\n  --seed 1", budget,
			"vllm serve qwen3-8b ^\n  --seed 1 ^\n  --max-num-batched-tokens 2048"},
		{"# prod\r\nmodel: qwen3-8b\r\nmax_num_seqs:  '8'  # few\r\nlong_prefill_token_threshold: 9\r\nodd: [1,  2]",
			"max_num_seqs=16 " + noCap + " " + budget,
			"# prod\r\nmodel: qwen3-8b\r\nmax_num_seqs:  '16'  # few\r\nodd: [1,  2]\r\nmax_num_batched_tokens: 2048"},
		{"model: qwen3-8b\nenable-prefix-caching: true\n", "enable_prefix_caching=false",
			"model: qwen3-8b\nno-enable-prefix-caching: true\n"},
	} {
		e := edited(t, t.TempDir(), c.text, c.knobs, Options{}).Edit
		if isSame := c.want == ""; isSame != (e.Diff == "") || isSame != (len(e.Changes) == 0) {
			t.Errorf("%q with %s has the changes %v, and the diff\n%s", c.text, c.knobs, e.Changes, e.Diff)
		} else if isSame && e.Text != c.text || !isSame && e.Text != c.want {
			t.Errorf("%q with %s gave\n%q, not\n%q (%s)", c.text, c.knobs, e.Text, c.want, e.NotEdited)
		}
	}
}

func TestWhatMayKeepTheTextFromStartingIsSaid(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, "config.json")
	const shape = `{"hidden_size": 512, "num_hidden_layers": 4, "num_attention_heads": 8, "intermediate_size": 2048,
		"vocab_size": 1000, "max_position_embeddings": 4096}`
	if err := os.WriteFile(config, []byte(shape), 0o600); err != nil {
		t.Fatal(err)
	}
	const serve = "vllm serve qwen3-8b"
	for _, c := range []struct{ text, knobs, want string }{
		{serve + " \\\r\n  --seed 1 `# ours` \\\n  --port 1 # last\nwait", "", ""},
		{serve + " \\\n  # --enforce-eager \\\n  --seed 1", "", "at line 2"},
		{"set -e\n" + serve + " \\ \n  --seed 1", "", "at line 2"},
		{serve + "\n  --seed 1", "", "at line 1"},
		{serve, "gpu=l4", "add --max-model-len"},
		{serve + " --max-model-len auto", "gpu=l4", ""},
		{"CUDA_VISIBLE_DEVICES=0 " + serve, "tensor_parallel_size=2", "gives vLLM 2 of them"},
		{"CUDA_VISIBLE_DEVICES=0,1 " + serve + " -tp 2", "tensor_parallel_size=1", ""},
		{serve, "model=" + config, "name its weights"},
	} {
		e := edited(t, dir, c.text, c.knobs, Options{}).Edit
		said := strings.Join(e.ByHand, "\n")
		if !strings.Contains(said, c.want) || (c.want == "") != (said == "") || !strings.Contains(e.Text, serve) {
			t.Errorf("%q with %s gave %q, and says %q", c.text, c.knobs, e.Text, said)
		}
	}
	x := edited(t, dir, "vllm serve $FLAGS --model qwen3-8b", "", Options{})
	if !strings.Contains(strings.Join(x.Notes, ""), "$FLAGS were not read") {
		t.Errorf("the notes are %q", x.Notes)
	}
}

func TestTheCommandOverridesItsConfigFile(t *testing.T) {
	dir := t.TempDir()
	config := "max-num-seqs: 8\nlong-prefill-token-threshold: 512\nmax-num-queued-reqs: 5\n"
	if err := os.WriteFile(filepath.Join(dir, "c.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	const text = "vllm serve qwen3-8b --config c.yaml"
	x := edited(t, dir, text, "max_num_seqs=16 long_prefill_token_threshold=0", Options{})
	if want := text + " --max-num-seqs 16 --long-prefill-token-threshold 0"; x.Text() != want {
		t.Errorf("got %s", x.Text())
	}
	if x = edited(t, dir, text, "max_num_queued_reqs=0", Options{}); !strings.Contains(x.Edit.NotEdited, "queued-reqs") {
		t.Errorf("a cap that only the file can lose gave %+v", x.Edit)
	}
}

func TestWhatCannotBeEditedStillListsItsChanges(t *testing.T) {
	const command = "vllm serve qwen3-8b --max-num-seqs 8"
	for _, c := range []struct {
		text, knobs, why string
		target           Target
	}{
		{"non-default args: {'model': 'qwen3-8b', 'max_num_seqs': 8}\nGPU KV cache size: 98,304 tokens", "", "start-up log", ""},
		{command, "", "for SGLang", SGLang},
		{command, "prefill_replicas=1", "each pool", ""},
		{"services:\n  llm:\n    command: " + command, "", "YAML file", ""},
		{"FROM vllm\nCMD " + command, "", "Dockerfile", ""},
		{`{"model": "qwen3-8b", "max-num-seqs": 8}`, "", "one to a line", ""},
	} {
		x := edited(t, t.TempDir(), c.text, "max_num_seqs=16 "+c.knobs, Options{Target: c.target})
		want := []Change{{"--max-num-seqs", "8", "16"}}
		if c.target != SGLang {
			want = append(want, Change{"--model", "qwen3-8b", "Qwen/Qwen3-8B"})
		}
		if x.Edit.Kind == fromlog.StartupLog {
			want = append(want, Change{poolInBlocks, "", "6144"})
		}
		e := x.Edit
		if x.Text() != x.Script() || !strings.Contains(e.NotEdited, c.why) || !slices.Equal(e.Changes, want) {
			t.Errorf("%s: %+v", c.why, e)
		}
	}
}

func TestAnotherEnginesCommandIsGeneratedAnew(t *testing.T) {
	const model = "meta-llama/Llama-3.1-8B"
	for text, want := range map[string]string{
		"sglang serve --model-path " + model + " --mem-fraction-static 0.8": "--mem-fraction-static 0.8 ",
		"trtllm-serve " + model + " --free_gpu_memory_fraction 0.8":         "--free_gpu_memory_fraction 0.8 ",
	} {
		x := edited(t, t.TempDir(), text, "max_num_seqs=16", Options{})
		if e := x.Edit; e.Text != "" || len(e.Changes) > 0 || !strings.Contains(e.NotEdited, "only vLLM's") {
			t.Errorf("%s: %+v", text, e)
		}
		if !strings.Contains(x.Text(), want) || !strings.Contains(x.Text(), model+" ") {
			t.Errorf("%s became\n%s", text, x.Text())
		}
	}
}

func TestThePluginsVariablesReachTheServer(t *testing.T) {
	bin := t.TempDir()
	const server = "#!/bin/sh\necho \"$PYTHONPATH $TAILROOM_POLICY $*\"\n"
	if err := os.WriteFile(filepath.Join(bin, "vllm"), []byte(server), 0o700); err != nil {
		t.Fatal(err)
	}
	for text, path := range map[string]string{
		"vllm serve qwen3-8b": "/p q",
		"export PYTHONPATH=/own\ncd / && exec vllm serve qwen3-8b":       "/p q:/own",
		"if true; then A=1 env PYTHONPATH=/own vllm serve qwen3-8b; fi":  "/p q:/own",
		"export TAILROOM_POLICY='{}'\n  nohup vllm serve \\\n  qwen3-8b": "/p q",
	} {
		x := edited(t, bin, text, "prefill_floor=64", Options{PluginDir: "/p q"})
		shell := exec.CommandContext(t.Context(), "sh", "-c", x.Text())
		shell.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
		out, err := shell.CombinedOutput()
		want := path + ` {"prefill_floor":64} serve qwen3-8b --scheduler-cls tailroom_vllm.Scheduler` + "\n"
		if err != nil || string(out) != want || len(x.Edit.ByHand) > 0 {
			t.Errorf("%s\nprinted %q, %v, %q", x.Text(), out, err, x.Edit.ByHand)
		}
		for _, o := range []Options{{}, {PluginDir: "/p q"}} {
			if again := edited(t, bin, x.Text(), "", o); again.Edit.Diff != "" || again.Scenario.PrefillFloor != 64 {
				t.Errorf("a second launch changes it again:\n%s", again.Edit.Diff)
			}
		}
	}
	for text, want := range map[string]string{
		"docker run vllm/vllm-openai --model qwen3-8b": `-e PYTHONPATH=/p -e TAILROOM_POLICY={"prefill_floor":64} -v /p:/p`,
		"sudo vllm serve qwen3-8b":                     `PYTHONPATH=/p${PYTHONPATH:+:$PYTHONPATH} TAILROOM_POLICY={"prefill_floor":64}`,
		"model: qwen3-8b\n":                            `PYTHONPATH=/p${PYTHONPATH:+:$PYTHONPATH} TAILROOM_POLICY={"prefill_floor":64}`,
	} {
		e := edited(t, bin, text, "prefill_floor=64", Options{PluginDir: "/p"}).Edit
		_, toAdd, _ := strings.Cut(strings.Join(e.ByHand, ""), ": ")
		words, err := new(shellwords.Parser).Parse(toAdd)
		if err != nil || strings.Join(words, " ") != want || strings.Contains(e.Text, "TAILROOM_") ||
			!strings.Contains(e.Text, "scheduler-cls") {
			t.Errorf("%+v", e)
		}
	}
}

var editableKnobs = []struct {
	name   string
	values []string
}{
	{"tensor_parallel_size", []string{"1", "2", "4"}},
	{"quantization", []string{"fp8"}},
	{"kv_cache_dtype", []string{"auto", "fp8"}},
	{"gpu_memory_utilization", []string{"0.8", "0.92"}},
	{"num_gpu_blocks_override", []string{"9000", "20000"}},
	{"block_size", []string{"16", "32"}},
	{"max_model_len", []string{"4096", "32768"}},
	{"max_num_batched_tokens", []string{"256", "8192", "32768"}},
	{"max_num_seqs", []string{"8", "256", "1024"}},
	{"long_prefill_token_threshold", []string{"128", "2048"}},
	{"enable_chunked_prefill", []string{"true", "false"}},
	{"enable_prefix_caching", []string{"true", "false"}},
	{"async_scheduling", []string{"true", "false"}},
	{"scheduling_policy", []string{"fcfs", "priority"}},
	{"watermark", []string{"0.05", "0.1"}},
	{"max_num_queued_reqs", []string{"500"}},
}

// drawText writes a deployment in one of the ways that people do. foreign are parts that no edit may touch.
func drawText(t *rapid.T) (text string, foreign []string) {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	isConfig, end := rapid.Bool().Draw(t, "config"), pick("\n", "\r\n")
	foreign = []string{`--api-key "s3 cr'et"`, `--override-generation-config '{"a": [1,  2]}'`, "--odd_one=é"}
	if isConfig {
		foreign = []string{`api-key: "s3 cr'et"  # ours`, "odd:" + end + "  max-num-seqs: 1", "model: qwen3-8b"}
	}
	parts := slices.Clone(foreign)
	for _, k := range editableKnobs {
		if rapid.IntRange(0, 2).Draw(t, k.name) > 0 {
			continue
		}
		name, value, quote := k.name, pick(k.values...), pick("", "", `"`, "'")
		if value == "false" {
			name = "no_" + name
		}
		name = strings.ReplaceAll(name, "_", pick("-", "_"))
		switch isSwitch := value == "true" || value == "false"; {
		case isConfig && isSwitch:
			parts = append(parts, name+": true")
		case isConfig:
			parts = append(parts, name+": "+quote+value+quote+pick("", " # why"))
		case isSwitch:
			parts = append(parts, "--"+name)
		default:
			parts = append(parts, "--"+name+pick(" ", "=", "  ")+quote+value+quote)
		}
	}
	parts = rapid.Permutation(parts).Draw(t, "order")
	if isConfig {
		return "# vllm serve" + end + strings.Join(parts, end) + pick("", end), foreign
	}
	text = pick("vllm serve qwen3-8b", "HF_TOKEN=x exec vllm serve 'qwen3-8b'", "docker run vllm/vllm-openai:v1 qwen3-8b",
		"python3 -m vllm.entrypoints.openai.api_server --model qwen3-8b")
	for _, part := range parts {
		text += pick(" ", ` \`+end+"  ", `\`+end+"\t") + part
	}
	tail := pick("", " # done", " 2>&1 | tee log", " &"+end+"echo --max-num-seqs 1")
	return "set -e" + end + text + tail + pick("", end), append(foreign, tail)
}

// For a long run, add -rapid.checks=N.
func TestTheReturnedTextReadsBackAsTheExportedScenario(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		text, foreign := drawText(t)
		origin, s := readBack(t, dir, text, scenario.Scenario{})
		o := Options{Origin: origin}
		for _, k := range editableKnobs {
			if rapid.IntRange(0, 3).Draw(t, "change") == 0 {
				_ = s.Set(k.name, rapid.SampledFrom(append([]string{""}, k.values...)).Draw(t, k.name))
			}
		}
		s.PrefillFloor = rapid.SampledFrom([]int{0, 0, 64}).Draw(t, "floor")
		if strings.Contains(text, "serve ") && rapid.Bool().Draw(t, "plug-in") {
			o.PluginDir = "/plugin"
		}
		x, err := New(s, o)
		if err != nil {
			return // these knobs contradict each other
		}
		_, back := readBack(t, dir, x.Text(), scenario.Scenario{})
		got, errGot := scenario.Resolve(back)
		want, errWant := scenario.Resolve(x.Scenario)
		about := fmt.Sprintf("%q became %q (%s)", text, x.Text(), x.Edit.NotEdited)
		if errGot != nil || errWant != nil || x.Edit.Text == "" {
			t.Fatalf("%s: %v, %v", about, errGot, errWant)
		}
		// A chunk cap above the context is written as the context, the most that vLLM starts with.
		want.Used.LongPrefillTokenThreshold = min(want.Used.LongPrefillTokenThreshold, want.Used.MaxModelLen)
		if diff := scenario.Diff(&got.Used, &want.Used); len(diff) > 0 {
			t.Fatalf("%s, which differs in %v", about, diff)
		}
		for _, part := range foreign {
			if !strings.Contains(x.Text(), part) {
				t.Fatalf("%s, without %q", about, part)
			}
		}
		if strings.Contains(text, "\r") && strings.Count(x.Text(), "\r\n") != strings.Count(x.Text(), "\n") {
			t.Fatalf("%s, with mixed line endings", about)
		}
	})
}
