package fromlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

const (
	vllmServe   = "vllm serve Qwen/Qwen3-8B "
	sglangServe = "sglang serve --model-path Qwen/Qwen3-8B "
	eagleConfig = `--speculative-config '{"method":"eagle3","model":"acme/head","num_speculative_tokens":3}'`
)

func drafter(s scenario.Scenario) string {
	return fmt.Sprint(s.SpeculativeMethod, " ", s.NumSpeculativeTokens)
}

func readString(t *testing.T, text string) *Import {
	t.Helper()
	im, err := Read("input", t.TempDir(), strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return im
}

func TestSpellingsOfSpeculation(t *testing.T) {
	dir := t.TempDir()
	options := "speculative_config:\n  decoding_type: MTP\n  num_nextn_predict_layers: 2\n"
	if err := os.WriteFile(filepath.Join(dir, "options.yaml"), []byte(options), 0o600); err != nil {
		t.Fatal(err)
	}
	const config = "model: Qwen/Qwen3-8B\n"
	const printed = "Initializing a V1 LLM engine (v0.25.1) with config: model='Qwen/Qwen3-8B', speculative_config="
	const loggedArguments = ", 'speculative_config': {'method': 'mtp', 'model': None, 'num_speculative_tokens': 3}"
	for _, c := range []struct{ text, want, note string }{
		{vllmServe + eagleConfig, "eagle 3", ""},
		{vllmServe + `-sc '{"method": "qwen3_next_mtp", "num-speculative-tokens": 2}'`, "mtp 2", ""},
		{vllmServe + eagleConfig + ` --speculative_config='{"model":"ngram","num_speculative_tokens":5}'`, "ngram 5", ""},
		{vllmServe + "--speculative-config.method mtp --speculative-config.num_speculative_tokens=2", "mtp 2", ""},
		{vllmServe + `--spec-tokens 4 --speculative-config '{"method":"eagle"}'`, "eagle 4", ""},
		{vllmServe + "--spec-model acme/EAGLE3-head --spec-tokens 2", "eagle 2", ""},
		{vllmServe + "--speculative-model '[ngram]' --num-speculative-tokens 5 --ngram-prompt-lookup-max 4", "ngram 5", ""},
		{"K=2\n" + vllmServe + `--speculative-config "{\"method\":\"mtp\",\"num_speculative_tokens\":$K}"`, "mtp 2", ""},
		{vllmServe + "--speculative-config '{\n  \"method\": \"eagle\",\n\t\"num_speculative_tokens\": 2\n}'", "eagle 2", ""},
		{vllmServe + "--spec-model google/gemma-4-31B-it-assistant --spec-tokens 4", "mtp 4", ""},
		{vllmServe + "--spec-method mtp", "mtp 1", "so 1 is assumed"},
		{vllmServe + "--spec-model Qwen/Qwen3-0.6B --spec-tokens 5", "eagle 5", "draft_model is modelled as eagle"},
		{vllmServe + "--spec-method suffix --spec-tokens 8", "ngram 8", "suffix is modelled as ngram"},
		{vllmServe + "--spec-method novel --spec-tokens 8", "eagle 8", "novel is modelled as eagle"},
		{config + "speculative-config:\n  method: mtp\n  num_speculative_tokens: 2\n", "mtp 2", ""},
		{config + `speculative_config: '{"method": "ngram", "num_speculative_tokens": 4}'`, "ngram 4", ""},
		{printed + "SpeculativeConfig(method='dflash', model='a/b', num_spec_tokens=15), x=1", "eagle 15", "dflash is modelled"},
		{printed + "SpeculativeConfig(draft_model='[ngram]', num_spec_tokens=5), x=1", "ngram 5", ""},
		{printed + "None, x=1", " 0", ""},
		{startOf("0.25.1", "Qwen/Qwen3-8B", loggedArguments), "mtp 3", ""},
		{sglangServe + "--speculative-algo EAGLE3 --speculative-draft-model a/b --speculative-num-steps 4", "eagle 4", ""},
		{sglangServe + "--speculative-algorithm EAGLE --speculative-num-draft-tokens 3", "mtp 2", ""},
		{sglangServe + "--speculative-algorithm NEXTN --speculative-num-steps 5 --speculative-eagle-topk 4", "mtp 5", "tree of drafts"},
		{sglangServe + "--speculative-algorithm NGRAM", "ngram 11", ""},
		{sglangServe + "--speculative-algorithm DFLASH --speculative-num-steps 1 --speculative-dflash-block-size 8",
			"eagle 7", "dflash is modelled"},
		{sglangServe + "--speculative-num-steps 3", " 0", ""},
		{"trtllm-serve Qwen/Qwen3-8B --extra_llm_api_options options.yaml", "mtp 2", ""},
	} {
		s, notes := fill(t, dir, c.text, scenario.Scenario{})
		resolve(t, s)
		isDoubted := strings.Contains(notes, "modelled") || strings.Contains(notes, "number of drafts")
		if drafter(s) != c.want || !strings.Contains(notes, c.note) || isDoubted != (c.note != "") {
			t.Errorf("%s gives %s, want %s with the note %q; notes: %s", c.text, drafter(s), c.want, c.note, notes)
		}
	}
}

func TestSpeculationThatCannotBeReadIsAnError(t *testing.T) {
	for _, flags := range []string{
		"--speculative-config $SPEC", "--speculative-config", "--speculative-config mtp", "--spec-tokens many",
		"--spec-tokens 500", "--spec-method $HOW --spec-tokens 2",
		`--speculative-config "{\"method\":\"mtp\",\"num_speculative_tokens\":${K}}"`,
	} {
		im := readString(t, vllmServe+flags)
		if s, _, err := im.Fill(scenario.Scenario{}); err == nil || !strings.Contains(err.Error(), "speculative") {
			t.Errorf("%s gives %s, %v", flags, drafter(s), err)
		}
		own := engine.Config{NumSpeculativeTokens: 2, SpeculativeMethod: engine.MTP}
		if _, _, err := im.Fill(scenario.Scenario{Config: own}); err != nil {
			t.Errorf("%s with the user's own knobs: %v", flags, err)
		}
	}
}

func TestSGLangUnderSpeculation(t *testing.T) {
	const flags = "--speculative-algorithm NEXTN --enable-priority-scheduling --retraction-policy priority"
	s, _ := fill(t, t.TempDir(), sglangServe+flags, scenario.Scenario{})
	if resolve(t, s).Used.MaxNumSeqs != 48 || s.RetractionPolicy != engine.RetractByPriority || drafter(s) != "mtp 3" {
		t.Errorf("%d slots, retraction by %q, %s", resolve(t, s).Used.MaxNumSeqs, s.RetractionPolicy, drafter(s))
	}
}

func TestEditingSpeculationReplacesEverySpelling(t *testing.T) {
	im := readString(t, vllmServe+"--speculative-config.method eagle3 --port 1 --spec-model a/b --spec-tokens 3")
	const whole = `{"method":"eagle3","model":"a/b","num_speculative_tokens":3}`
	if got := im.Value("--speculative-config"); got != whole {
		t.Errorf("its config is %s", got)
	}
	for value, want := range map[string]string{whole: " --speculative-config '" + whole + "'", "": ""} {
		edited, _, err := im.Edit([]Flag{{"--speculative-config", value}}, nil)
		if err != nil || edited.Text() != vllmServe+"--port 1"+want {
			t.Errorf("%+v, %v", edited, err)
		}
	}
}

func TestThePoolGetsTheMemoryOfADrafterThatIsTakenAway(t *testing.T) {
	im := readString(t, logFile(t, "hybrid-mtp.log"))
	s, _, err := im.Fill(scenario.Scenario{Config: engine.Config{NumSpeculativeTokens: 2}})
	if err != nil || !resolve(t, s).Memory.Overridden {
		t.Errorf("with two drafts, the pool is %d: %v", s.NumGPUBlocksOverride, err)
	}
	with := resolve(t, s).Memory
	s, _, err = im.WithoutSpeculation().Fill(scenario.Scenario{})
	if err != nil || drafter(s) != " 0" || s.AcceptanceLength != 0 {
		t.Fatalf("without drafts: %+v, %v", s, err)
	}
	without := resolve(t, s).Memory
	spare := with.KVBytes + with.DrafterBytes - without.KVBytes
	if !without.Overridden || float64(max(spare, -spare)) > blockBytes(without) {
		t.Errorf("the pool goes from %+v to %+v", with, without)
	}
}

func TestAConfigFileKeepsItsSingleQuotes(t *testing.T) {
	const start, edit = "model: qwen3-8b\nspeculative-config: ", `{"model":"it's","num_speculative_tokens":2}`
	im := readString(t, start+`'{"method":"ngram","num_speculative_tokens":3}'`)
	edited, _, err := im.Edit([]Flag{{"--speculative-config", edit}}, nil)
	if err != nil || edited.Text() != start+`'{"model":"it''s","num_speculative_tokens":2}'` {
		t.Errorf("%+v, %v", edited, err)
	}
}

func TestACommandThatCannotStartIsReadWithOrWithoutAPool(t *testing.T) {
	const cannotStart = vllmServe + "--no-enable-chunked-prefill --max-model-len 4096 --max-num-batched-tokens 256"
	s, _, err := readString(t, cannotStart+" --num-gpu-blocks-override 9000").Fill(scenario.Scenario{})
	if _, refusal := scenario.Resolve(s); err != nil || refusal == nil || s.NumGPUBlocksOverride != 9000 {
		t.Errorf("%d blocks: %v, %v", s.NumGPUBlocksOverride, err, refusal)
	}
}
