package runs

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
	"tailroom/app/internal/report"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/store"
)

// comparison is the view of some runs against their baseline.
type comparison struct {
	*report.Comparison
	screen *screen
	task   *kit.Task
	tabs   *kit.Tabs
}

func (s *screen) openComparison(entries []store.Entry) {
	bench.WithStore(s.bench, s.loading, "Comparing", func(ctx context.Context, db *store.Store) (*report.Comparison, error) {
		return report.Load(ctx, db, entries)
	}, func(c *report.Comparison, err error) {
		if succeeded(s.bench, err) {
			s.showComparison(c, "")
		}
	})
}

func (s *screen) showComparison(compared *report.Comparison, tab string) {
	c := &comparison{Comparison: compared, screen: s, task: s.comparing}
	c.tabs = kit.NewTabs(
		kit.Tab{Name: "Summary", Build: c.summary}, kit.Tab{Name: "Tails", Build: c.tails}, kit.Tab{Name: "Percentiles", Build: c.percentiles},
		kit.Tab{Name: "Timelines", Build: c.timelines}, kit.Tab{Name: "Won and lost", Build: c.requests}, kit.Tab{Name: "Context", Build: c.context})
	c.tabs.Select(tab)
	baseline := kit.NewDropdown("Baseline", func() []*fyne.MenuItem { return choices(c.Titles(), 0, c.rebase) })
	baseline.Value.SetText(c.Runs[0].Title)
	var export *widget.Button
	export = kit.Primary("Export", theme.UploadIcon(), func() { kit.ShowMenu(export, c.exports()) })
	back := widget.NewButtonWithIcon("All runs", theme.NavigateBackIcon(), func() { s.show(nil, s.page) })
	s.show(c, kit.Page("Comparison", strings.Join(c.Titles(), "  ·  "), c.tabs.Content(), c.task, kit.Width(240, baseline), back, export))
}

// choices is a menu of names, of which one is current.
func choices(names []string, current int, choose func(int)) (items []*fyne.MenuItem) {
	for i, name := range names {
		items = append(items, &fyne.MenuItem{Label: name, Checked: i == current, Action: func() { choose(i) }})
	}
	return items
}

// rebase makes another of the runs the baseline.
func (c *comparison) rebase(run int) {
	runs := slices.Concat(c.Runs[run:run+1], c.Runs[:run], c.Runs[run+1:])
	job.Start(c.task, "Comparing", func(context.Context, job.Report) (*report.Comparison, error) {
		return report.Compare(runs...)
	}, func(compared *report.Comparison, err error) {
		if succeeded(c.screen.bench, err) {
			c.screen.showComparison(compared, c.tabs.Selected())
		}
	})
}

func (c *comparison) exports() (items []*fyne.MenuItem) {
	b := c.screen.bench
	file := func(label, name string, write func(io.Writer) error) *fyne.MenuItem {
		return fyne.NewMenuItem(label+"…", func() {
			writeFile(b, c.task, "Export: "+label, name, func(_ context.Context, _ *store.Store, w io.Writer) error { return write(w) })
		})
	}
	for _, format := range report.Formats() {
		items = append(items, file(format.Name, "comparison"+format.Extensions[0], func(w io.Writer) error { return format.Write(c.Document(), w) }))
	}
	requests := file("CSV of every request", "requests.csv", c.WriteRequests)
	requests.Disabled = c.CheckRequests() != nil
	return append(items, requests, fyne.NewMenuItemSeparator(), fyne.NewMenuItem("Copy as Markdown", func() {
		var markdown strings.Builder
		if succeeded(b, c.Document().WriteMarkdown(&markdown)) {
			c.copy("the comparison", markdown.String())
		}
	}))
}

func (c *comparison) copy(what, content string) {
	fyne.CurrentApp().Clipboard().SetContent(content)
	c.screen.bench.Notify("Copied " + what + ".")
}

func scrolling(cards ...fyne.CanvasObject) fyne.CanvasObject {
	return container.NewVScroll(kit.Column(kit.Gap, cards...))
}

// beside puts things side by side at equal widths.
func beside(objects ...fyne.CanvasObject) fyne.CanvasObject {
	row := kit.Row(kit.Gap)
	for _, o := range objects {
		row.Add(kit.Grow(1, o))
	}
	return row
}

// mostBeside is the most runs whose tables fit two abreast.
const mostBeside = 3

func (c *comparison) summary() fyne.CanvasObject {
	conclusion := kit.Heading(kit.KnobWords(c.Conclusion)).Wrapped()
	lead := kit.Column(6, conclusion)
	for _, warning := range c.Warnings {
		lead.Add(kit.Paragraph(kit.KnobWords(warning)).In(kit.Warn))
	}
	var first []fyne.CanvasObject
	for _, t := range []report.Table{c.Settings, c.SLOs, c.Headlines()} {
		if len(t.Rows) > 0 {
			first = append(first, c.tableCard(t))
		}
	}
	if len(c.Runs) > mostBeside {
		return scrolling(kit.Card("", lead), kit.Column(kit.Gap, first...), c.tableCard(c.Outcomes))
	}
	return scrolling(kit.Card("", lead), beside(kit.Column(kit.Gap, first...), c.tableCard(c.Outcomes)))
}

// choosing shows one of several pages, under a dropdown if there is a choice.
func choosing(label string, names []string, page func(int) fyne.CanvasObject) fyne.CanvasObject {
	if len(names) == 1 {
		return page(0)
	}
	body, current := container.NewStack(), 0
	var dropdown *kit.Dropdown
	choose := func(i int) {
		current, body.Objects = i, []fyne.CanvasObject{page(i)}
		dropdown.Value.SetText(names[i])
		body.Refresh()
	}
	dropdown = kit.NewDropdown(label, func() []*fyne.MenuItem { return choices(names, current, choose) })
	choose(0)
	return kit.Column(6, kit.Row(0, kit.Width(300, dropdown)), kit.Grow(1, body))
}

func (c *comparison) classNames() (names []string) {
	for _, t := range c.Latencies {
		names = append(names, text.Shorten(text.Line(cmp.Or(t.Class, "all requests")), 60))
	}
	return names
}

func chartCard(source chart.Source, axis *kit.TimeAxis) fyne.CanvasObject {
	view := kit.NewChartView(axis)
	view.SetSource(source)
	return kit.ChartCard(view)
}

func (c *comparison) tails() fyne.CanvasObject {
	return choosing("Class", c.classNames(), func(i int) fyne.CanvasObject {
		rows := kit.Column(kit.Gap)
		for pair := range slices.Chunk(c.TailsOf(c.Latencies[i].Class), 2) {
			rows.Add(kit.Grow(1, beside(chartCard(pair[0].Source, nil), chartCard(pair[1].Source, nil))))
		}
		return rows
	})
}

func (c *comparison) percentiles() fyne.CanvasObject {
	table := func(i int) fyne.CanvasObject { return scrolling(c.tableCard(c.Latencies[i])) }
	return choosing("Class", c.classNames(), table)
}

func (c *comparison) timelines() fyne.CanvasObject {
	axis, stack := new(kit.TimeAxis), kit.Column(0)
	axis.SetSpan(c.Span())
	figures := c.Timelines()
	for i, f := range figures {
		view := kit.NewChartView(axis)
		view.SetSource(func(v chart.View) *chart.Chart {
			timeline := f.Source(v)
			timeline.X.Hidden = i < len(figures)-1
			return timeline
		})
		stack.Add(kit.Grow(1, kit.Height(104, view)))
	}
	return container.NewVScroll(kit.ChartCard(stack))
}

func (c *comparison) requests() fyne.CanvasObject {
	if len(c.Shifts) == 0 {
		return kit.Placeholder("Requests cannot be paired", "No other run replayed the baseline's trace.")
	}
	var names []string
	for _, s := range c.Shifts {
		names = append(names, c.Runs[s.Run].Title)
	}
	return choosing("Run", names, func(i int) fyne.CanvasObject {
		var charts, grids []fyne.CanvasObject
		for _, f := range c.ScattersOf(c.Shifts[i]) {
			charts = append(charts, chartCard(f.Source, nil))
		}
		for _, g := range c.GridsOf(c.Shifts[i]) {
			grids = append(grids, kit.Card(g.Title, kit.WholeTable(g)))
		}
		return scrolling(kit.Height(250, beside(charts...)), beside(grids...))
	})
}

func (c *comparison) context() fyne.CanvasObject {
	commands, definitions := kit.Column(kit.Gap), kit.Column(4)
	for i, r := range c.Runs {
		lines := kit.Column(0)
		for line := range strings.Lines(r.Command) {
			code := kit.Paragraph(strings.TrimRight(line, "\n"))
			code.Style.Monospace = true
			lines.Add(code)
		}
		button := kit.Quiet("Copy", theme.ContentCopyIcon(), func() { c.copy("the command", r.Command) })
		commands.Add(kit.Row(kit.Gap, kit.Width(nameWidth, c.runHeading(i)), kit.Grow(1, lines), button))
	}
	for _, d := range report.Definitions() {
		definitions.Add(kit.Row(kit.Gap, kit.Width(nameWidth, kit.Paragraph(d.Term).In(kit.Muted)), kit.Grow(1, kit.Paragraph(d.Meaning))))
	}
	return scrolling(c.tableCard(c.Context), kit.Card("To reproduce", commands), kit.Card("Definitions", definitions))
}
