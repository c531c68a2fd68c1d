package describe

import (
	"fmt"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Drafts says how an engine speculates, as in "3 EAGLE drafts". It is empty for one that does not.
func Drafts(used *engine.Config) string {
	if used.NumSpeculativeTokens == 0 {
		return ""
	}
	methods := map[engine.SpeculativeMethod]string{engine.EAGLE: "EAGLE", engine.MTP: "MTP", engine.NGram: "n-gram"}
	return figure.Plural(used.NumSpeculativeTokens, methods[used.SpeculativeMethod]+" draft")
}

// Speculation sums up a run's drafts in a line. It is empty for a run without any.
func Speculation(run *result.Run) string {
	used := &run.Setup.Used
	if server := run.Summary.Server; server != nil && server.Speculation != nil && run.Summary.Speculation == nil {
		return fmt.Sprintf("acceptance length %g, by the server's metrics", server.Speculation.AcceptanceLength)
	}
	if used.NumSpeculativeTokens == 0 || used.UsesServer() {
		return ""
	}
	line := Drafts(&used.Config) + " a step"
	switch {
	case run.Summary.AcceptanceListed:
		line += ", acceptance as the trace lists it"
	case run.Summary.AcceptanceAssumed:
		line += fmt.Sprintf(", acceptance length %g (assumed)", used.AcceptanceLength)
	case run.Setup.Given.AcceptanceLength > 0 && run.Timing != result.Measured:
		line += fmt.Sprintf(", acceptance length %g", used.AcceptanceLength)
	}
	if s := run.Summary.Speculation; s != nil {
		wasted := s.Drafts - s.Accepted
		line += fmt.Sprintf(", %s accepted, %s wasted (%s)",
			figure.Count(s.Accepted), figure.Count(wasted), figure.Percent(float64(wasted)/float64(s.Drafts)))
	}
	return line
}
