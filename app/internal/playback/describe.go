package playback

import (
	"fmt"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/engine"
)

// Describe says in a few sentences what a step did.
func (f *Frame) Describe() string {
	var did []string
	if f.Decodes > 0 {
		did = append(did, text.Plural(f.Decodes, "stream")+" got a token")
	}
	if f.PrefillTokens > 0 {
		did = append(did, text.Plural(f.Prefills, "prompt")+" got "+text.Plural(f.PrefillTokens, "token"))
	}
	var sentences []string
	say := func(when bool, format string, args ...any) {
		if when {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	say(len(did) == 0, "Nothing ran.")
	say(len(did) > 0, "%s.", strings.Join(did, ", and "))
	skipped := len(f.Streams) - int(f.Decodes)
	say(skipped > 0, "%s sat it out.", text.Plural(skipped, "stream"))
	say(f.Preemptions > 0, "The KV pool ran out, so %s went back to the queue.", text.Plural(f.Preemptions, "request"))
	say(f.Waiting > 0, "%s waited%s.", text.Plural(f.Waiting, "request"), heldBy(f.Blocked))
	return strings.Join(sentences, " ")
}

func heldBy(cause engine.Cause) string {
	switch cause {
	case engine.CauseBudget:
		return ", since the budget was spent"
	case engine.CauseSlot:
		return " for a slot"
	case engine.CauseKV:
		return " for KV blocks"
	case engine.CausePolicy:
		return ", held back by a policy"
	}
	return ""
}
