package describe

import (
	"slices"

	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Split says where the classes short and long part. It is "" unless a run has them by the prompts' lengths alone.
func Split(run *result.Run, tr *trace.Trace) string {
	used := &run.Setup.Used
	if tr == nil || len(tr.Classes)+len(used.Classes) > 0 || !slices.Contains(run.Classes, scenario.LongClass) {
		return ""
	}
	return "Long prompts start at " + figure.Count(used.LongPromptTokens) + " tokens."
}
