package tryengine

import (
	"fmt"
	"slices"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/local"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
)

// warningsOf lists the runs' warnings: once if every run has it, and else under its run's name.
func warningsOf(outcomes []local.Outcome) (all []string) {
	lists := make([][]string, len(outcomes))
	for i, o := range outcomes {
		lists[i] = o.Run.Summary.Warnings
	}
	shared := common(lists)
	for i, o := range outcomes {
		for _, warning := range lists[i] {
			if !slices.Contains(shared, warning) {
				all = append(all, "With the "+o.Name+" settings, "+warning)
			}
		}
	}
	return append(all, shared...)
}

// common lists the warnings that are in every list.
func common(lists [][]string) []string {
	if len(lists) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(lists[0]), func(warning string) bool {
		return slices.ContainsFunc(lists, func(list []string) bool { return !slices.Contains(list, warning) })
	})
}

func figureRow(name, measured, predicted, miss *kit.Text) fyne.CanvasObject {
	for _, cell := range []*kit.Text{measured, predicted, miss} {
		cell.Align = fyne.TextAlignTrailing
	}
	return kit.Row(4, kit.Grow(1, name.Shrinking()), kit.Width(68, measured), kit.Width(68, predicted), kit.Width(56, miss))
}

func figureTable(turn local.Turn) *fyne.Container {
	timing := string(turn.Predicted.Timing)
	return kit.Column(2, figureRow(kit.Caption(""), kit.Caption("measured"), kit.Caption(timing), kit.Caption("off by")))
}

// predictedCard is a turn that has not been measured.
func predictedCard(turn local.Turn) fyne.CanvasObject {
	table := figureTable(turn)
	for _, pair := range local.Beside(turn.Predicted, turn.Predicted) {
		table.Add(figureRow(kit.Label(pair.Figure), kit.Label(figure.Absent).In(kit.Muted),
			kit.Label(pair.Predicted.String()), kit.Label("")))
	}
	return kit.Card("The "+turn.Name+" settings", table)
}

func measuredCard(o *local.Outcome) fyne.CanvasObject {
	table := figureTable(o.Turn)
	for _, pair := range local.Beside(o.Run, o.Predicted) {
		miss := pair.Miss()
		if o.CutShort {
			miss = ""
		}
		table.Add(figureRow(kit.Label(pair.Figure), kit.Strong(pair.Measured.String()),
			kit.Label(pair.Predicted.String()), kit.Label(miss).In(kit.Muted)))
	}
	switch outcomes := o.Run.Summary.Requests; {
	case o.CutShort:
		table.Add(caution(fmt.Sprintf("Cut short when %s of %s had completed. The prediction is for all of them.",
			figure.Count(outcomes.Completed), figure.Plural(len(o.Trace.Requests), "request"))))
	case outcomes.Completed < outcomes.Offered:
		table.Add(caution(fmt.Sprintf("%s of %s did not complete.",
			figure.Count(outcomes.Offered-outcomes.Completed), figure.Plural(outcomes.Offered, "request"))))
	}
	stored := kit.NewBadge("not stored", kit.Warn)
	if o.Entry != nil {
		stored = kit.NewBadge(fmt.Sprint("run ", o.Entry.ID), kit.Muted)
	}
	return kit.Card("The "+o.Name+" settings", table, stored)
}
