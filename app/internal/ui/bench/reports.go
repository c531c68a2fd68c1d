package bench

import (
	"context"
	"io"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/job"
	"tailroom/app/internal/report"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// Reported is a run as a report takes it.
func (b *Bench) Reported(s workbench.Shown) report.Run {
	run := report.NewRun(s.Run, s.Entry, b.DatabasePath())
	run.Traffic = s.Trace
	return run
}

// Builder lays a report out. It is called off the UI thread.
type Builder func(context.Context) (*report.Document, error)

// ReportItems has an item for each format, which asks for a file and writes a report to it.
func (b *Bench) ReportItems(name string, build Builder) (items []*fyne.MenuItem) {
	for _, format := range report.Formats() {
		ask := func() { b.askForReport(name, format, build) }
		items = append(items, fyne.NewMenuItem("Report as "+format.Name+"…", ask))
	}
	return items
}

// ExportRun asks for a file and writes the report of the current run to it.
func (b *Bench) ExportRun() {
	switch {
	case b.Run() == nil || b.Live():
		b.Notify("There is no finished run to report on.")
		return
	case !b.UpToDate():
		b.Fail(workbench.ErrStale)
		return
	}
	run := b.Reported(b.Current())
	b.askForReport(run.Name, report.Formats()[0], func(context.Context) (*report.Document, error) {
		return report.OfRun(run), nil
	})
}

func (b *Bench) askForReport(name string, format report.Format, build Builder) {
	name = strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(text.Shorten(text.Line(name), 60))
	const title = "Export a report as .html, .md, .csv or .json"
	kit.SaveFile(b.Window, title, name+format.Extensions[0], func(path string) { b.writeReport(path, build) })
}

// writeReport takes the format from the name that was chosen, as the command line does.
func (b *Bench) writeReport(path string, build Builder) {
	format, err := report.FormatOf(path)
	if err != nil {
		b.Fail(err)
		return
	}
	b.Notify("Writing " + text.Line(path) + "…")
	// Each file has a task of its own, so that a second export does not cancel the first.
	job.Start(kit.NewTask(), "", func(ctx context.Context, _ job.Report) (*report.Document, error) {
		d, err := build(ctx)
		if err != nil {
			return nil, err
		}
		return d, atomicfile.Write(path, func(w io.Writer) error { return format.Write(d, w) })
	}, func(_ *report.Document, err error) {
		if err != nil {
			b.Notify("")
			b.Fail(err)
			return
		}
		b.Notify("Wrote " + text.Line(path) + ".")
	})
}
