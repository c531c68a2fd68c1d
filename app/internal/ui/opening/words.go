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
	tokens, tooLong := 0, 0
	for i := range tr.Requests {
		r := &tr.Requests[i]
		if tokens += int(r.Input) + int(r.Output); int(r.Input) >= setup.Used.MaxModelLen {
			tooLong++
		}
	}
	ranks, mean := setup.Deployment.Ranks(), max(1, tokens/max(1, len(tr.Requests)))
	verdict = fmt.Sprintf("It fits on %s. A replica's KV pool holds %s",
		describe.GPUs(setup), figure.Plural(setup.Memory.KVTokens*int64(ranks), "token"))
	if mean <= setup.Used.MaxModelLen {
		verdict += ", or " + figure.Plural(setup.Memory.Fit(mean)*ranks, "request") + " of this trace's mean length"
	}
	if tooLong > 0 {
		cautions = []string{fmt.Sprintf("The context of %s has no room for %s, which will be rejected.",
			figure.Plural(setup.Used.MaxModelLen, "token"), figure.Plural(tooLong, "prompt"))}
		if unsent := neverSent(&setup.Used, tr); unsent > 0 {
			const words = "The rest of their sessions is never sent, so %s will not be served."
			cautions = append(cautions, fmt.Sprintf(words, figure.Plural(tooLong+unsent, "request")))
		}
	}
	if overflows(setup) {
		verdict = "The given KV pool does not fit on " + describe.GPUs(setup) + ". Choose the GPU that it was on"
	}
	for _, warning := range describe.MemoryWarnings(setup) {
		cautions = append(cautions, text.Sentence(kit.KnobWords(warning)))
	}
	return verdict + ".", cautions
}

// neverSent counts the turns that fit the context, and wait for one that does not.
func neverSent(s *scenario.Scenario, tr *trace.Trace) (count int) {
	if !s.Waits(tr) || s.AfterFailure == scenario.ContinueSession {
		return 0
	}
	for _, session := range tr.Sessions() {
		lost := make([]bool, len(session))
		for position, id := range session {
			r := &tr.Requests[id]
			isTooLong := int(r.Input) >= s.MaxModelLen
			isUnsent := slices.ContainsFunc(tr.TurnOf(r).WaitsFor(), func(earlier int32) bool { return lost[earlier] })
			if lost[position] = isTooLong || isUnsent; isUnsent && !isTooLong {
				count++
			}
		}
	}
	return count
}

// overflows reports whether a given pool is more than the GPU can hold, which Resolve lets pass.
func overflows(setup *scenario.Setup) bool {
	return setup.Memory.WeightsBytes+setup.Memory.KVBytes > setup.Memory.TotalBytes
}

// groups is how many tensor-parallel groups make up a replica.
func groups(s *scenario.Scenario) int {
	return max(s.DataParallelSize, 1) * max(s.PipelineParallelSize, 1)
}

// replicaSize counts a replica's GPUs at some tensor parallel size.
func replicaSize(s *scenario.Scenario, tensor int) string {
	if groups(s) == 1 {
		return figure.Count(tensor)
	}
	return fmt.Sprintf("%d, with tensor parallel %d", groups(s)*tensor, tensor)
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
