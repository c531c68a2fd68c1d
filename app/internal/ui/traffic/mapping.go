package traffic

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/read"
)

// OfferMapping answers a failure to read a trace with the way past it, where there is one.
func OfferMapping(b *bench.Bench, sources []string, reading read.Options, err error) bool {
	var fault *read.Error
	switch {
	case !errors.As(err, &fault) || slices.Contains(sources, read.Stdin): // which cannot be read twice
		return false
	case fault.NeedsRate:
		showAssumptions(b, sources, reading, fault)
	case fault.Mappable:
		showMapping(b, sources, reading, fault)
	case fault.Skippable:
		shown := *fault
		shown.Skippable = false // the button stands in for the flag
		b.Fail(&shown, kit.Action{Label: "Skip bad rows", Do: func() {
			reading.SkipBadRows = true
			b.OpenSources(sources, reading)
		}}, kit.Action{Label: "Columns…", Do: func() { showMapping(b, sources, reading, &shown) }})
	default:
		return false
	}
	return true
}

// mapping is the dialog that says how to read a file.
type mapping struct {
	reading read.Options
	preview *read.Preview
	roles   []role

	table   *kit.Table
	missing *kit.Text
	confirm *widget.Button
	badRate error
}

// role is something that a column can hold.
type role struct {
	name   string
	chosen *string
	found  string // without a choice
}

func (r role) column() string { return cmp.Or(*r.chosen, r.found) }

// showMapping looks at the first source, or the one at fault, and opens the dialog. fault may be nil.
func showMapping(b *bench.Bench, sources []string, reading read.Options, fault *read.Error) {
	path := sources[0]
	if fault != nil && slices.Contains(sources, fault.File) {
		path = fault.File
	}
	job.Start(b.Loading, "Reading", func(ctx context.Context, _ job.Report) (*read.Preview, error) {
		return read.Peek(ctx, path, read.Options{})
	}, func(preview *read.Preview, err error) {
		if err != nil {
			failUnlessCancelled(b, err)
			return
		}
		m := &mapping{reading: reading, preview: preview, missing: kit.Note("")}
		var dialog *kit.Dialog
		m.confirm = kit.Primary("Read", nil, func() {
			dialog.Close()
			b.OpenSources(sources, m.reading)
		})
		dialog = kit.ShowDialog(b.Window, "How to read "+text.Shorten(text.Line(filepath.Base(path)), 60), fyne.NewSize(900, 620), m.content(fault), "Cancel", m.confirm)
	})
}

func (m *mapping) content(fault *read.Error) fyne.CanvasObject {
	o, c, found := &m.reading, &m.reading.Columns, m.preview.Found
	m.roles = []role{
		{"Arrival", &c.Time, found.Time}, {"Prompt tokens", &c.Input, found.Input}, {"Output tokens", &c.Output, found.Output}, {"Outcome", &c.Status, found.Status},
		{"TTFT", &c.TTFT, found.TTFT}, {"E2E", &c.E2E, found.E2E}, {"Class", &c.Class, found.Class}, {"Model", &c.Model, found.Model},
		{"Session", &c.Session, found.Session},
	}
	var menus []fyne.CanvasObject
	for _, r := range m.roles {
		options := []option[string]{{"none", ""}}
		if r.found != "" {
			options[0].label = text.Line(r.found) + " (found)"
		}
		for _, column := range m.preview.Columns {
			options = append(options, option[string]{text.Shorten(text.Line(column), 70), column})
		}
		menus = append(menus, labelled(r.name, pick(r.chosen, options, m.update)))
	}
	const fromFile = "from the file"
	units := []option[read.Unit]{{fromFile, 0}}
	for _, unit := range read.Units() {
		units = append(units, option[read.Unit]{unit.String(), unit})
	}
	spelling := kit.Row(kit.Gap,
		labelled("Unit of arrival times", pick(&o.TimeUnit, units, m.update)),
		labelled("Unit of latencies", pick(&o.LatencyUnit, units, m.update)),
		labelled("01/02/2024 is", pick(&o.DateOrder, []option[read.DateOrder]{{fromFile, ""}, {"1 February", read.DayFirst}, {"January 2", read.MonthFirst}}, m.update)),
		labelled("Decimal mark", pick(&o.DecimalMark, []option[read.DecimalMark]{{fromFile, ""}, {"point: 1,234.5", read.Point}, {"comma: 1.234,5", read.Comma}}, m.update)))

	rate := kit.NewEntry("requests/s")
	rate.Display(writeNumber(o.Rate))
	rate.OnChanged = func(typed string) {
		m.badRate = parseNumber(typed, &o.Rate)
		m.update()
	}
	skip := widget.NewCheck("Skip and count bad rows", func(on bool) { o.SkipBadRows = on })
	skip.Checked = o.SkipBadRows

	benchmarks := []option[int]{{"every benchmark", 0}}
	for n := 1; n <= m.preview.Benchmarks; n++ {
		benchmarks = append(benchmarks, option[int]{"benchmark " + figure.Count(n), n})
	}
	benchmark := kit.Width(170, pick(&o.Benchmark, benchmarks, m.update))
	benchmark.Hidden = m.preview.Benchmarks < 2

	m.table = m.newTable()
	m.update()
	why := kit.Note("Only lengths, times and these labels are kept.")
	if fault != nil && !m.confirm.Disabled() { // otherwise the dialog says what is missing in its own words
		why = kit.Note(text.Sentence(fault.Error())).In(kit.Warn)
	}
	return kit.Column(kit.Gap, why, kit.Grow(1, kit.NewSurface(m.table)), kit.Row(kit.Gap, menus[:4]...), kit.Row(kit.Gap, menus[4:]...), spelling,
		kit.Row(kit.Gap, skip, benchmark, kit.Grow(1, nil), kit.Caption("Without arrival times, make them at"), kit.Width(110, rate)), m.missing)
}

// newTable has a line for each of the file's columns, since a log may have hundreds.
func (m *mapping) newTable() *kit.Table {
	columns := []kit.TableColumn{{Title: "Column"}, {Title: "Read as", Width: 110}}
	for i := range min(len(m.preview.Rows), 3) {
		columns = append(columns, kit.TableColumn{Title: "Row " + figure.Count(i+1)})
	}
	return kit.NewTable(columns, func() int { return len(m.preview.Columns) }, func(row, column int) kit.Cell {
		name := m.preview.Columns[row]
		used := slices.IndexFunc(m.roles, func(r role) bool { return *r.chosen == name })
		if used < 0 {
			used = slices.IndexFunc(m.roles, func(r role) bool { return r.column() == name })
		}
		switch {
		case column == 0:
			return kit.Cell{Text: text.Line(name), Bold: used >= 0}
		case column > 1:
			return kit.Cell{Text: text.Line(m.preview.Rows[column-2][row]), Tone: kit.Muted}
		case used >= 0:
			return kit.Cell{Text: m.roles[used].name, Tone: kit.Accent}
		}
		return kit.Cell{}
	})
}

func (m *mapping) update() {
	problem := ""
	switch {
	case m.badRate != nil:
		problem = text.Sentence(m.badRate.Error())
	case m.roles[0].column() == "" && m.reading.Rate == 0:
		problem = "Choose the column of arrival times, or give a rate to make them at."
	case m.roles[1].column() == "":
		problem = "Choose the column of prompt tokens."
	case m.roles[2].column() == "":
		problem = "Choose the column of output tokens."
	}
	m.missing.Set(cmp.Or(problem, " "), kit.Warn) // a space keeps the line's room
	kit.SetEnabled(m.confirm, problem == "")
	m.table.Refresh()
}
