package home

import (
	"context"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/table"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/trace"
)

// measured is what a log or a server's histograms say of the traffic that was replayed.
type measured interface {
	Line() string
	Table() *table.Table
}

func measuredIn(shown workbench.Shown) measured {
	if recorded := describe.RecordedIn(shown.Trace, shown.Run); recorded != nil {
		return recorded
	}
	if histograms := describe.HistogramsIn(shown.Trace, shown.Run); histograms != nil {
		return histograms
	}
	return nil
}

func hasLatencies(tr *trace.Trace) bool {
	return tr != nil && (tr.HasLatencies() || tr.Aggregates != nil && len(tr.Aggregates.Latencies) > 0)
}

// recordedLine sets a log's own latencies beside the estimate. It is there for as long as the trace has any,
// whatever the knobs, so that no drag makes it come or go.
type recordedLine struct {
	b        *bench.Bench
	content  fyne.CanvasObject
	label    *kit.Text
	compare  *widget.Button
	task     *kit.Task
	recorded measured // for the current run, or nil
	pending  bool
}

func newRecorded(b *bench.Bench) fyne.CanvasObject {
	r := &recordedLine{b: b, label: kit.Note(""), task: kit.NewTask()}
	r.label.MaxLines = 2
	centred := container.NewStack(twoLines(), kit.Column(0, kit.Grow(1, nil), r.label, kit.Grow(1, nil)))
	r.compare = kit.Quiet("Compare…", nil, func() { showRecorded(b, r.recorded) })
	r.content = kit.NewSurface(kit.Inset(10, 1, kit.Row(8, kit.Grow(1, centred), r.compare)))
	r.content.Hide()
	b.On(workbench.RunChanged, r.find)
	b.Time.Follow(r.show)
	b.OnClose(r.task.Drop)
	r.find()
	return r.content
}

// twoLines holds the room for a note of two lines, so that nothing moves when a note wraps.
func twoLines() fyne.CanvasObject { return kit.Column(0, kit.Caption(""), kit.Caption("")) }

func (r *recordedLine) find() {
	type finding struct {
		recorded     measured
		hasLatencies bool
	}
	shown := r.b.Current()
	r.recorded, r.pending = nil, true
	r.show()
	if r.b.Standing() == workbench.Peeking && shown.Trace == nil {
		shown = workbench.Shown{Trace: r.b.Trace()} // the line keeps its place, with nothing to compare
	}
	job.Start(r.task, "", func(context.Context, job.Report) (finding, error) {
		found := finding{hasLatencies: hasLatencies(shown.Trace)}
		if found.hasLatencies && shown.Run != nil {
			found.recorded = measuredIn(shown)
		}
		return found, nil
	}, func(found finding, _ error) {
		r.recorded, r.pending = found.recorded, false
		r.show()
		kit.SetVisible(r.content, found.hasLatencies)
	})
}

func (r *recordedLine) show() {
	switch {
	case r.recorded != nil:
		r.label.Set(ofWholeRun(r.b, r.recorded.Line()), kit.Plain)
	case r.pending:
		r.label.Set("The trace has latencies…", kit.Muted)
	default:
		r.label.Set("The trace's own latencies compare only with an estimate of it as recorded, at Load 1.", kit.Muted)
	}
	kit.SetEnabled(r.compare, r.recorded != nil)
}

// ofWholeRun keeps a line's figures from passing for those of the zoomed range under it.
func ofWholeRun(b *bench.Bench, line string) string {
	if b.Time.Zoomed() {
		return "Whole run · " + line
	}
	return line
}

func showRecorded(b *bench.Bench, recorded measured) {
	t, width := recorded.Table(), float32(96)
	note := "The Diagnosis tab can examine the measured latencies, alone or against another log."
	if _, ok := recorded.(*describe.Histograms); ok {
		width, note = 136, "A histogram gives only the bucket that a percentile lies in."
	}
	columns := []kit.TableColumn{{Title: "Latency", Width: 90}, {Title: "Times"}}
	for _, c := range t.Columns[len(columns):] {
		columns = append(columns, kit.TableColumn{Title: c.Title, Width: width, Numeric: true})
	}
	rows := kit.NewTable(columns, func() int { return len(t.Rows) }, func(row, column int) kit.Cell {
		return kit.Cell{Text: t.Rows[row].Cell(column), Bold: column == 0}
	})
	size := fyne.NewSize(276+6*width, 360)
	kit.ShowDialog(b.Window, t.Title, size, kit.Column(6, kit.Grow(1, rows), kit.Note(note)), "Close")
}
