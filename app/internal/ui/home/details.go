package home

import (
	"cmp"
	"fmt"
	"slices"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// showDetails opens every percentile of every class, with the served-only figures beside them.
// They are of the same requests as the headline figures.
func showDetails(b *bench.Bench) {
	scope := b.Figures.Scope()
	if scope.Whole == nil {
		return
	}
	columns := []kit.TableColumn{{Title: "Latency", Width: 140}, {Title: "Class"}}
	for _, title := range []string{"p50", "p90", "p95", "p99", "max"} {
		columns = append(columns, kit.TableColumn{Title: title, Width: 100, Numeric: true})
	}
	columns = append(columns, kit.TableColumn{Title: "never", Width: 72, Numeric: true})
	run, rows := scope.Whole.Result(), detailRows(scope)
	cell := func(row, column int) kit.Cell { return rows[row][column] }
	table := kit.NewTable(columns, func() int { return len(rows) }, cell)
	title, about := "All the "+string(run.Timing)+" figures", aboutRun(&run.Summary)
	if scope.Part != nil {
		title, about = title+", "+scope.Range(), aboutRange(scope)
	}
	if b.Standing() != workbench.Current && b.Standing() != workbench.Measuring {
		about = "These figures are not of the present trace and knobs. " + about
	}
	note := "Percentiles count everyone offered: a request without a first token ranks above all the served. " +
		"* Fewer than ten samples lie above it. " + describe.ExpectedError(run.Summary.ExpectedError)
	kit.ShowDialog(b.Window, title, fyne.NewSize(880, 560),
		kit.Column(6, kit.Paragraph(about), kit.Grow(1, table), kit.Note(note)), "Close")
}

func aboutRun(s *result.Summary) string {
	about := fmt.Sprintf("%s offered and %s completed. %s output tokens a second; goodput %s requests a second.",
		figure.Plural(s.Requests.Offered, "request"), figure.Count(s.Requests.Completed),
		figure.Number(s.OutputTokensPerS), figure.Number(s.GoodputPerS))
	if sessions := describe.Sessions(s); sessions != "" {
		about += " Sessions: " + sessions + "."
	}
	if fleet := describe.Fleet(s); fleet != "" {
		about += " Fleet: " + fleet + "."
	}
	return about + " " + describe.Windows(s)
}

func aboutRange(scope *excerpt.Scope) string {
	requests := scope.Part.Run.Summary.Requests
	about := fmt.Sprintf("%s arrived from %s, and %s of them completed. Zoom out for the whole run and its rates.",
		figure.Plural(requests.Offered, "request"), scope.Range(), figure.Count(requests.Completed))
	if !scope.Narrows(scenario.ITL) {
		about += " ITL is the whole run's, since this run does not say which of its gaps were these requests'."
	}
	return about
}

func detailRows(scope *excerpt.Scope) (rows [][]kit.Cell) {
	run := scope.Whole.Result()
	for _, metric := range describe.Latencies(run) {
		name := describe.Latency(metric)
		if scope.Part != nil && !scope.Narrows(metric) {
			name += ", " + wholeRun
		}
		summary, _ := scope.SummariesFor(metric)
		rows = append(rows, tailRows(name, "", summary.Tail(metric))...)
		for _, class := range run.Classes {
			figures := summary.Classes[class]
			rows = append(rows, tailRows(name, class, figures.Tail(metric))...)
		}
	}
	return rows
}

// tailRows has a row for a class, or for everyone, and one for the served only if some were not.
func tailRows(name, class string, tail *result.Tail) (rows [][]kit.Cell) {
	who := cmp.Or(class, "everyone")
	if tail.Count > 0 {
		head := []kit.Cell{{Text: name, Bold: class == ""}, {Text: who}}
		never := []kit.Cell{{Text: figure.Count(tail.Never)}}
		rows = append(rows, slices.Concat(head, percentileCells(&tail.Percentiles, tail), never))
	}
	if tail.Never > 0 {
		head := []kit.Cell{{Text: name + ", served only", Tone: kit.Muted}, {Text: who, Tone: kit.Muted}}
		rows = append(rows, slices.Concat(head, percentileCells(&tail.Served, &result.Tail{}), []kit.Cell{{}}))
	}
	return rows
}

func percentileCells(p *result.Percentiles, tail *result.Tail) (cells []kit.Cell) {
	names := [...]string{"p50", "p90", "p95", "p99", "max"}
	for i, value := range [...]result.Latency{p.P50, p.P90, p.P95, p.P99, p.Max} {
		cell := kit.Cell{Text: value.String(), Tone: toneIf(value == result.Never, kit.Missed)}
		if tail.IsThin(names[i]) {
			cell.Text = "* " + cell.Text
		}
		cells = append(cells, cell)
	}
	return cells
}
