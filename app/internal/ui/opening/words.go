package opening

import (
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func aboutTrace(tr *trace.Trace) string {
	about := figure.Plural(len(tr.Requests), "request")
	if tr.Duration() > 0 {
		about += " in " + figure.Span(tr.Duration())
	}
	return about + ". Say what serves them and what they must meet, or press Return to start with what is shown."
}

// fit says what the knobs run on and what room that leaves, with any cautions.
func fit(setup *scenario.Setup, tr *trace.Trace) (verdict string, cautions []string) {
	verdict = fmt.Sprintf("It fits on %s, and a replica's KV pool holds %s.",
		describe.GPUs(setup), figure.Plural(setup.Memory.KVTokens*int64(setup.Deployment.Ranks()), "token"))
	tooLong := 0
	for i := range tr.Requests {
		if int(tr.Requests[i].Input) >= setup.Used.MaxModelLen {
			tooLong++
		}
	}
	if tooLong > 0 {
		cautions = []string{fmt.Sprintf("The context of %s has no room for %s, which will be rejected.",
			figure.Plural(setup.Used.MaxModelLen, "token"), figure.Plural(tooLong, "prompt"))}
	}
	for _, warning := range describe.MemoryWarnings(setup) {
		cautions = append(cautions, text.Sentence(kit.KnobWords(warning)))
	}
	return verdict, cautions
}

// others lists the settings that the dialog has no control for.
func others(s *scenario.Scenario) (settings []string) {
	for _, k := range scenario.Knobs() {
		if value := k.Get(s); value != "" && !slices.Contains(shapeKnobs, k.Name) {
			settings = append(settings, k.Label+" "+text.Shorten(text.Line(kit.KnobText(k, value)), 30))
		}
	}
	for _, c := range s.Classes {
		settings = append(settings, "the class "+text.Line(c.Name))
	}
	return settings
}

// aboutOthers says what is set beyond the dialog's controls, and what is assumed of the rest. setup may be nil.
func aboutOthers(s *scenario.Scenario, setup *scenario.Setup) string {
	var assumed []string
	for _, name := range []string{"engine", "max_num_batched_tokens", "max_num_seqs"} {
		if k, err := scenario.Lookup(name); err == nil && setup != nil && k.Get(s) == "" && k.Get(&setup.Used) != "" {
			assumed = append(assumed, k.Label+" "+k.Get(&setup.Used))
		}
	}
	rest := "Every other knob is assumed to have its default"
	if len(assumed) > 0 {
		rest += ", such as " + figure.And(assumed)
	}
	if set := others(s); len(set) > 0 {
		return "Also set: " + strings.Join(set, ", ") + ". " + rest + "."
	}
	return rest + "."
}
