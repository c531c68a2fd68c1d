package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/planner/launch"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// PromiseRow is one figure of a scenario as it was given, and with only the knobs that an engine has.
type PromiseRow struct {
	Name, Given, Kept string
	Missed            bool // it is an SLO, and the engine would miss it
}

// Promise lists the figures that show what a launch command can keep.
func Promise(p *launch.Promise) (rows []PromiseRow) {
	add := func(name string, write func(*result.Summary) string) {
		rows = append(rows, PromiseRow{Name: name, Given: write(&p.Given.Summary), Kept: write(&p.Kept.Summary)})
	}
	var classes []string
	for _, class := range p.Given.Classes {
		if p.Given.Summary.Classes[class].Requests.Offered > 0 {
			classes = append(classes, class)
		}
	}
	if len(classes) == 1 || len(classes) > 4 {
		classes = nil
		add("TTFT p99", func(s *result.Summary) string { return s.TTFT.P99.String() })
	}
	for _, class := range classes {
		add("TTFT p99, "+text.Shorten(text.Line(class), 30), func(s *result.Summary) string { return s.Classes[class].TTFT.P99.String() })
	}
	add("ITL p99", func(s *result.Summary) string { return s.ITL.P99.String() })
	add("Not completed", func(s *result.Summary) string { return figure.Count(s.Requests.Offered - s.Requests.Completed) })
	add("Output tokens/s", func(s *result.Summary) string { return figure.Number(s.OutputTokensPerS) })
	for i, verdict := range p.Kept.Summary.SLOs {
		add("SLO "+text.Line(verdict.SLO.String()), func(s *result.Summary) string { return s.SLOs[i].Observed() })
		rows[len(rows)-1].Missed = !verdict.Met
	}
	return rows
}

// BeforeLaunch is what the user must read before an export's command, a sentence or two each: what it loses
// of the scenario's result and the remedy, and what is left to do by hand. p is nil without a trace.
func BeforeLaunch(x *launch.Export, p *launch.Promise) (warnings []string) {
	if s := x.Shortfall(p); s != nil {
		for _, lost := range s.Missed {
			warnings = append(warnings, fmt.Sprintf("This command misses %s, at %s. The scenario meets it, at %s.",
				lost.Kept.SLO, lost.Kept.Observed(), lost.Given.Observed()))
		}
		if s.MoreShed > 0 {
			warnings = append(warnings, fmt.Sprintf("This command sheds %s more than the scenario does.",
				figure.Plural(int(s.MoreShed), "request")))
		}
		if len(s.Unchecked) > 0 {
			warnings = append(warnings, fmt.Sprintf("This command does not keep all of the scenario's knobs, and is "+
				"unchecked against its SLOs: %s. Name a trace to check them.", trial.List(s.Unchecked)))
		}
		warnings[len(warnings)-1] += " " + remedy(s)
	}
	if p != nil {
		for i, v := range p.Kept.Summary.SLOs {
			if !v.Met && !p.Given.Summary.SLOs[i].Met {
				warnings = append(warnings, fmt.Sprintf("This command misses %s, at %s. The scenario misses it too%s.",
					v.SLO, v.Observed(), withOwn(x)))
			}
		}
	}
	if x.Scenario.ProfileWarning() != "" {
		warnings = append(warnings, "These knobs were judged under a profile that is a poor fit.")
	}
	switch e := x.Edit; {
	case e == nil:
	case e.NotEdited != "":
		warnings = append(warnings, fmt.Sprintf("Tailroom could not edit %s, because %s. This command is generated, "+
			"and lacks any flags of yours that Tailroom does not model.", e.Source, e.NotEdited))
	default:
		warnings = append(warnings, e.ByHand...)
	}
	return warnings
}

// withOwn recalls that the user's own text fills in the scenario, which may have met the SLO without it.
func withOwn(x *launch.Export) string {
	if x.Edit == nil {
		return ""
	}
	return ", as filled in from " + x.Edit.Source
}

func remedy(s *launch.Shortfall) string {
	switch {
	case s.NeedsPlugin:
		return fmt.Sprintf("%s keeps the scenario exactly with Tailroom's plug-in (--plugin-dir).", s.KeptBy.Title())
	case s.KeptBy != "":
		return fmt.Sprintf("%s keeps the scenario exactly (--for %s).", s.KeptBy.Title(), s.KeptBy)
	}
	return "No engine keeps all these knobs, so tune again with only those that it has (tune --deployable)."
}

// Changes says how an export differs from the user's own command: a heading, and a line for each flag.
func Changes(e *launch.Edit) []string {
	switch {
	case e.Changes == nil: // the source is another engine's, whose flags are not compared
		return nil
	case len(e.Changes) == 0 && e.Diff == "":
		return []string{"No flag changes from " + e.Source + "."}
	case len(e.Changes) == 0:
		return []string{"Only the environment changes from " + e.Source + "."}
	}
	lines := []string{"Changed from " + e.Source + ":"}
	for _, c := range e.Changes {
		lines = append(lines, fmt.Sprintf("  %s: %s → %s", c.Flag, cmp.Or(c.From, "not set"), cmp.Or(c.To, "removed")))
	}
	return lines
}

// DiffLines is an edit's diff, without its line endings.
func DiffLines(e *launch.Edit) (lines []string) {
	for line := range strings.Lines(e.Diff) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// ChangedLines is the lines that an edit removes and adds, each after its sign.
func ChangedLines(e *launch.Edit) []string {
	const fileNames = 2
	lines := DiffLines(e)
	return slices.DeleteFunc(lines[min(fileNames, len(lines)):], func(line string) bool {
		return !strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "+")
	})
}

// Launched says what an export's command does not: on which GPUs it runs, how many times, and behind which router.
func Launched(x *launch.Export) string {
	setup, err := scenario.Resolve(x.Scenario)
	if err != nil {
		return ""
	}
	words, used := "On "+text.Line(GPUs(setup)), &setup.Used
	switch {
	case used.Scales():
		words += ": start it for each replica as the fleet grows"
	case used.PrefillReplicas > 0:
		words += fmt.Sprintf(": start %d prefill and %d decode replicas", used.PrefillReplicas, used.Replicas)
	case used.Replicas > 1:
		words += fmt.Sprintf(": start it for each of %d replicas", used.Replicas)
	default:
		return words + "."
	}
	return fmt.Sprintf("%s, behind a %s router.", words, used.Router)
}
