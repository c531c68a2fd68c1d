// Package golive is what the command line and the window share in sending load to a
// real server: the words that the user is shown first, the API key, and the probe.
package golive

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/replay"
)

// KeyVariable holds the API key. Other programs' variables are not read, since
// their keys are for other servers.
const KeyVariable = "TAILROOM_API_KEY"

// Key returns the API key in the environment, or "".
func Key() string { return strings.TrimSpace(os.Getenv(KeyVariable)) }

// Fact is one line of a preview.
type Fact struct{ Name, Value string }

// Facts describes the load.
func Facts(p *replay.ServerPreview) []Fact {
	pace := fmt.Sprintf("over %s, at most %s in one second, whether or not the server keeps up",
		figure.Span(p.Span), figure.Count(p.BusiestSecond))
	switch clients := "from " + figure.Plural(p.Concurrency, "client"); {
	case p.Concurrency > 0 && p.WaitsForAnswers:
		pace = clients + ", each going through one session after another, with its think times"
	case p.Concurrency > 0:
		pace = clients + ", each sending its next when its last has ended"
	case p.WaitsForAnswers:
		pace = "over at least " + figure.Span(p.Span) + ", with each turn of a session waiting for the answer before it"
	}
	prompts := "random token ids, of exactly the trace's lengths"
	if p.Chat {
		prompts = "random words, of about the trace's lengths"
	}
	tokens := fmt.Sprintf("%s in and %s out; the longest request has %s",
		figure.Count(p.PromptTokens), figure.Count(p.OutputTokens), figure.Count(p.LongestRequest))
	return []Fact{
		{"Server", text.Line(p.URL)},
		{"Model", text.Line(cmp.Or(p.Model, "the first that the server lists"))},
		{"Requests", figure.Count(p.Requests) + " " + pace},
		{"Tokens", tokens},
		{"Prompts", prompts},
	}
}

// Caution says what sending the load may cost, or is empty for a server on this machine.
func Caution(p *replay.ServerPreview, withKey bool) string {
	if p.Local {
		return ""
	}
	caution := "This server is on another machine. The load will slow its other users, and a hosted one will charge for it."
	if withKey && !p.Encrypted {
		caution += " Over http the API key travels unencrypted."
	}
	return caution
}
