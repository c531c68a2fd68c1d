package searches

import (
	"regexp"
	"strings"

	"tailroom/replay/scenario"
)

// KeepUp is the window's name for --sustained.
const KeepUp = "Keep up with lasting traffic"

var (
	flagPhrases = strings.NewReplacer(
		"--sustained", "“"+KeepUp+"”",
		"--slo-window 0", "an SLO window of 0",
		"autoscale: true", "Autoscale: on",
	)
	flagOrKey = regexp.MustCompile(`--[a-z][a-z-]+|\b[a-z]+(_[a-z]+)+\b:?`)
)

// WithLabels rewords a search's note for the window, where a knob has a label and there are no flags to give.
func WithLabels(note string) string {
	return flagOrKey.ReplaceAllStringFunc(flagPhrases.Replace(note), func(name string) string {
		key, hasValue := strings.CutSuffix(strings.TrimPrefix(name, "--"), ":")
		switch k, err := scenario.Lookup(key); {
		case err != nil:
			return name
		case hasValue:
			return k.Label + ":"
		default:
			return "“" + k.Label + "”"
		}
	})
}
