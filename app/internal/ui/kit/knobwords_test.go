package kit_test

import (
	"slices"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
)

func TestMessagesNameKnobsAsTheWindowDoes(t *testing.T) {
	for message, want := range map[string]string{
		"max_num_seqs 256 is above max_num_batched_tokens 128; lower max_num_seqs.": "Max seqs (--max-num-seqs) 256 " +
			"is above Budget (--max-num-batched-tokens) 128; lower Max seqs.",
		"Block_size 8 is too small.":  "Block size (--block-size) 8 is too small.",
		"prefill_max_num_seqs is 4":   "Prefill max seqs (--prefill-max-num-seqs) is 4",
		"load: the load must be more": "Load (--load): the load must be more",
		"executor server needs a url": "“Run on a server” (--executor server) needs a url",
	} {
		if got := kit.KnobWords(message); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
		if again := kit.KnobWords(want); again != want {
			t.Errorf("a second pass made %q of %q", again, want)
		}
	}
}

func TestWhatUsersWroteOrMustTypeKeepsItsKeys(t *testing.T) {
	for _, message := range []string{
		`unknown key "max_num_seq"; did you mean max_num_seqs?`,
		`class "a \" max_num_seqs" is listed twice`,
		"open /tmp/block_size/prefill_floor: no such file",
		"block_size.csv has no rows",
		"pass --max_num_seqs or max_num_seqs=4 or `block_size: 4`",
		"the model does not fit under this load",
	} {
		if got := kit.KnobWords(message); got != message {
			t.Errorf("%q became %q", message, got)
		}
	}
}

func TestNoTwoKnobsOrChoicesShareAName(t *testing.T) {
	var labels []string
	for _, knob := range scenario.Knobs() {
		if slices.Contains(labels, knob.Label) {
			t.Errorf("two knobs are called %s", knob.Label)
		}
		labels = append(labels, knob.Label)
		if knob.Kind != scenario.KindChoice {
			continue
		}
		var texts []string
		for _, value := range knob.Choices() {
			text := kit.KnobText(knob, value)
			if slices.Contains(texts, text) {
				t.Errorf("two choices of %s are called %s", knob.Name, text)
			}
			texts = append(texts, text)
		}
	}
}
