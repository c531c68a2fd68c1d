package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tailroom/app/internal/table"
	"tailroom/engine/steptime"
	"tailroom/internal/figure"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain RUN",
		Short: "Show why one request was slow",
		Long: `Shows one request's TTFT by cause, its timeline of waiting, chunks, preemptions and gaps, and which
requests held what it waited for. What is marked ~ is rebuilt from the steps' totals; the rest is exact.`,
		Example: `  tailroom explain last
  tailroom explain before --request 1742 --json`,
		Args:              needs(1, 1, "a RUN"),
		ValidArgsFunction: a.completeRun,
	}
	request := cmd.Flags().String("request", "worst", "The request's `ID`, or worst for the one that waited longest for a first token.")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := strconv.Atoi(*request)
		if err != nil && *request != "worst" {
			return badInput(fmt.Errorf("--request %q is neither a request's id nor worst", *request))
		}
		_, run, err := a.loadRun(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *request == "worst" {
			id = explain.Worst(run)
		}
		story, err := explain.Request(run, id)
		if err != nil {
			return badInput(err)
		}
		if *asJSON {
			return a.printJSON(struct {
				*explain.Story
				ExpectedError *steptime.ExpectedError `json:"expected_error,omitempty"`
			}{story, run.Summary.ExpectedError})
		}
		a.printStory(story)
		a.printTrust(run.Summary.ExpectedError)
		return nil
	}
	return cmd
}

func (a *app) printStory(s *explain.Story) {
	a.printf("Request %d, class %s: %s tokens in, %s out, arrived at %s, %s (%s)\n",
		s.ID, s.Class, figure.Count(s.Input), figure.Count(s.Output), figure.Instant(time.Duration(s.Arrival)),
		s.Outcome, s.Timing)
	a.printWrapped("", s.Summary)
	if s.Parts != nil && s.Parts.Total() > 0 {
		parts := table.New("CAUSE", ">TIME", ">SHARE", "")
		for _, cause := range s.Parts.Ranked() {
			spent := s.Parts[cause]
			share := float64(spent) / float64(s.Parts.Total())
			parts.Add(cause.String(), result.Latency(spent).String(), figure.Percent(share), explain.Meaning(cause))
		}
		a.printPart(parts)
	}
	a.printTimeline(s.Timeline)
	gaps := table.New(">AT", ">LONGEST GAPS", "")
	for _, gap := range s.Gaps[:min(len(s.Gaps), 3)] {
		gaps.Add(gap.At.String(), gap.Shown(), gap.Why)
	}
	a.printPart(gaps)
	for _, h := range s.Holdings {
		a.printf("\n")
		a.printWrapped("", fmt.Sprintf("Waited %s on %s. %s", h.Waited, h.Cause, h.Summary))
		holders := table.New(">REQUEST", "CLASS", ">IN", ">OUT", ">HELD")
		for _, other := range h.Holders {
			holders.Add(strconv.Itoa(other.ID), other.Class, figure.Count(other.Input), figure.Count(other.Output), h.Held(other))
		}
		if len(h.Holders) > 0 {
			a.printTable(holders)
		}
	}
	a.printNotes(s.Notes)
}

func (a *app) printTimeline(spans []explain.Span) {
	const eachEnd = 12
	timeline := table.New(">AT", ">FOR", "STATE", "")
	for i, span := range spans {
		switch skipped := len(spans) - 2*eachEnd; {
		case skipped < 2 || i < eachEnd || i >= eachEnd+skipped:
			timeline.Add(span.From.String(), (span.To - span.From).String(), string(span.State), span.Detail())
		case i == eachEnd:
			length := spans[eachEnd+skipped].From - span.From
			detail := figure.Count(skipped) + " more spans, which --json lists"
			timeline.Add(span.From.String(), length.String(), "…", detail)
		}
	}
	a.printPart(timeline)
}

func (a *app) printNotes(notes []string) {
	for _, note := range notes {
		a.print("\n")
		a.printWrapped("", note)
	}
}
