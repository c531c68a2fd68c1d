package report

import (
	"io"
	"strings"

	"tailroom/app/internal/table"
)

const keySLOs = "slos"

// Flatten writes a table's cells out as text, under the runs' titles.
func (c *Comparison) Flatten(t Table) *table.Table {
	out := table.New("").Titled(t.Title)
	for i, title := range c.Titles() {
		out.Columns = append(out.Columns, table.Column{Title: title, Numeric: !t.IsWords(), Run: i + 1})
	}
	for _, row := range t.Rows {
		line := table.Row{Cells: []string{row.Name}, Leads: row.Leads, Merged: t.IsWords() && row.shared()}
		line.Changes = make([]table.Change, 1+len(row.Cells))
		for i, cell := range row.Cells {
			line.Cells = append(line.Cells, cell.marked())
			better, worse := cell.Verdict == Better, cell.Verdict == Worse
			line.Changes[i+1] = table.Change{Text: cell.Change, Better: better, Worse: worse}
			if t.Key == keySLOs {
				line.Changes[i+1] = table.Change{Text: cell.Change, Met: better, Missed: worse}
			}
		}
		out.Rows = append(out.Rows, line)
	}
	if t.HasThin() {
		out.Note = ThinNote
	}
	return out
}

// Document lays the comparison out as a report.
func (c *Comparison) Document() *Document {
	d := &Document{
		Kind: "comparison", Subject: strings.Join(c.Titles(), ", "), Conclusion: c.Conclusion, Warnings: c.Warnings,
		csv: c.writeCSV, json: func(w io.Writer) error { return writeIndented(w, c) }, tablesOnly: true,
	}
	var commands []Block
	for _, r := range c.Runs {
		d.Runs = append(d.Runs, Legend{r.Title, string(r.Timing)})
		commands = append(commands, Block{Label: r.Title, Command: r.Command})
	}
	d.Runs[0].About = "baseline, " + d.Runs[0].About

	// A table has a column for each run, so only those of a pair fit side by side.
	wide, narrow := whole, whole
	if len(c.Runs) == FewestRuns {
		wide, narrow = half, third
	}
	settings := Block{Table: c.Flatten(c.Settings), Width: wide}
	if len(c.Settings.Rows) == 0 {
		settings = Block{Text: "The runs have the same settings.", Width: wide}
	}
	d.add("What changed from the baseline", settings,
		Block{Table: c.Flatten(c.SLOs), Width: wide, Below: true},
		Block{Table: c.Flatten(c.Headlines()), Width: wide, Below: true},
		Block{Table: c.Flatten(c.Outcomes), Width: wide})
	d.add("Tails", charts(half, drawn(c.Tails())...)...)
	var latencies []Block
	for _, t := range c.Latencies {
		latencies = append(latencies, Block{Table: c.Flatten(t), Width: narrow})
	}
	d.add("Every percentile", latencies...)
	d.add("Timelines", charts(whole, drawn(c.Timelines())...)...)
	d.add("Request by request", c.shiftBlocks()...)
	d.add("Context", Block{Table: c.Flatten(c.Context).Titled("")})
	d.addEnding(commands, Definitions())
	return d
}

func (c *Comparison) shiftBlocks() []Block {
	if len(c.Shifts) == 0 {
		return []Block{{Text: "No run has the baseline's traffic, so requests cannot be paired."}}
	}
	blocks := charts(half, drawn(c.Scatters())...)
	for _, t := range c.Grids() {
		blocks = append(blocks, Block{Table: t, Width: half})
	}
	return blocks
}
