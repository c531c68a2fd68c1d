package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/internal/lazy"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

const (
	speculativeConfig = "--speculative-config"

	// unknownDrafter stands in a command for a drafter's checkpoint, which the user has to name.
	unknownDrafter = "DRAFT_MODEL"
)

// nameTheDrafter says what to put in place of unknownDrafter.
func nameTheDrafter(su *scenario.Setup) string {
	if su.Deployment.HasAssistant() {
		return "Gemma 4's MTP drafter is a separate checkpoint, such as google/gemma-4-31B-it-assistant. " +
			"Put the id or folder of your model's in place of " + unknownDrafter + "."
	}
	return "Put the Hugging Face id or folder of an EAGLE-3 checkpoint in place of " + unknownDrafter +
		". It must have been trained for this model, and Tailroom does not know one. " +
		"For an earlier EAGLE checkpoint, also take the 3 off the method's name."
}

// vllmDrafts is the rule for num_speculative_tokens, given this release's name for MTP.
func vllmDrafts(mtp string) rule {
	return rule{write: func(flag, drafts string, su *scenario.Setup) setting {
		drafter := map[engine.SpeculativeMethod]string{
			engine.EAGLE: `"method":"eagle3","model":"` + unknownDrafter + `"`,
			engine.MTP:   `"method":"` + mtp + `"`,
			engine.NGram: `"method":"ngram"`,
		}[su.Used.SpeculativeMethod]
		if su.Deployment.HasAssistant() {
			drafter += `,"model":"` + unknownDrafter + `"`
		}
		return args(flag, `{`+drafter+`,"num_speculative_tokens":`+drafts+`}`)
	}}
}

// vllmDrafter is the rule for speculative_method, which shares its flag with the drafts.
func vllmDrafter() rule {
	return rule{write: func(flag, _ string, _ *scenario.Setup) setting { return setting{note: "a key of " + flag} }}
}

// keepDrafter has a vLLM's command use the drafter of the user's own, where that is of the scenario's kind.
func (d *dialect) keepDrafter(origin *fromlog.Import, kept *scenario.Setup) {
	own := strings.TrimSpace(origin.Value(speculativeConfig))
	if !strings.HasPrefix(own, "{") || !json.Valid([]byte(own)) {
		return
	}
	before := &(&editor{dialect: d, kept: kept}).read(origin).Used
	if before.NumSpeculativeTokens == 0 || before.SpeculativeMethod != kept.Used.SpeculativeMethod {
		return
	}
	d.rules["num_speculative_tokens"] = rule{write: func(flag, drafts string, _ *scenario.Setup) setting {
		return args(flag, withDrafts(own, drafts))
	}}
}

var draftsKey = lazy.Regexp(`("num_speculative_tokens"\s*:\s*"?)\d+`)

// withDrafts gives vLLM's speculative configuration a number of drafts, and leaves the rest of its text alone.
func withDrafts(config, drafts string) string {
	if draftsKey().MatchString(config) {
		return draftsKey().ReplaceAllString(config, "${1}"+drafts)
	}
	return strings.TrimSuffix(config, "}") + `,"num_speculative_tokens":` + drafts + `}`
}

// sglangDrafts asks for one chain of drafts, which is what is replayed, where SGLang may default to a tree.
// SGLang counts the sampled token among its draft tokens.
func sglangDrafts(flag, drafts string, su *scenario.Setup) setting {
	breadth := "--speculative-eagle-topk"
	if !su.Used.HasDraftModel() {
		breadth = "--speculative-ngram-max-bfs-breadth"
	}
	return args(flag, drafts, breadth, "1", "--speculative-num-draft-tokens", itoa(su.Used.NumSpeculativeTokens+1))
}

func sglangDrafter(flag, _ string, su *scenario.Setup) setting {
	switch {
	case su.Used.NumSpeculativeTokens == 0:
		return setting{}
	case su.Deployment.HasAssistant():
		return args(flag, "NEXTN", "--speculative-draft-model-path", unknownDrafter)
	case su.Used.SpeculativeMethod == engine.MTP:
		return args(flag, "NEXTN")
	case su.Used.SpeculativeMethod == engine.NGram:
		return args(flag, "NGRAM")
	}
	return args(flag, "EAGLE3", "--speculative-draft-model-path", unknownDrafter)
}

// noDrafts is the rule for num_speculative_tokens where Tailroom does not write the engine's speculation.
func noDrafts(title string) rule {
	r := never()
	r.lack = "Tailroom does not write " + title + "'s speculative decoding, so the command and its replay have none"
	return r
}

// yieldToDrafts turns off what an engine does not run beside speculative decoding.
func (d *dialect) yieldToDrafts(s *scenario.Scenario) {
	switch {
	case s.NumSpeculativeTokens == 0:
	case d.engine == engine.SGLang && s.EnableMixedChunk == engine.On:
		s.EnableMixedChunk = engine.Off
	case s.AsyncScheduling != engine.On:
	case d.engine == engine.VLLM010, d.engine == engine.VLLM && !s.HasDraftModel():
		s.AsyncScheduling = engine.Off
	}
}

func lacksDrafter(word string) bool { return strings.Contains(word, unknownDrafter) }

// loadsDrafter reports whether a command names a drafter's checkpoint other than the model's own weights.
func loadsDrafter(args []string) bool {
	var config struct{ Model string }
	if i := slices.Index(args, speculativeConfig); i >= 0 && json.Unmarshal([]byte(args[i+1]), &config) == nil {
		return config.Model != "" && !slices.Contains(args, config.Model)
	}
	return slices.ContainsFunc(args, lacksDrafter)
}

// speculationNotes say what the user must supply or check for a command with drafts.
func (x *Export) speculationNotes(kept *scenario.Setup) (notes []string) {
	s := &kept.Used
	if s.NumSpeculativeTokens == 0 {
		return nil
	}
	isEdited := x.Edit != nil && x.Edit.Text != "" // which has its own warning
	if !isEdited && slices.ContainsFunc(x.Commands[0].Args, lacksDrafter) {
		notes = append(notes, nameTheDrafter(kept))
	}
	if s.SpeculativeMethod == engine.MTP && !loadsDrafter(x.Commands[0].Args) {
		notes = append(notes, "The command starts only if the weights include a multi-token prediction layer.")
	}
	if x.options.acceptanceListed {
		return append(notes, "The replay takes its acceptance from the trace's accepted_drafts, "+
			"and holds where the drafter does as well.")
	}
	return append(notes, cmp.Or(kept.AcceptanceWarning(), fmt.Sprintf(
		"No flag sets acceptance_length. The replay holds where the drafter reaches %g on your traffic.",
		s.AcceptanceLength)))
}
