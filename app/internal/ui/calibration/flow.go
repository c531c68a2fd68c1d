package calibration

import (
	"context"
	"errors"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/calibrate"
)

// flow is a dialog that leads from a deployment to a measurement of it.
type flow struct {
	b      *bench.Bench
	task   *kit.Task
	banner *kit.Banner
	dialog *kit.Dialog
}

func newFlow(b *bench.Bench) *flow { return &flow{b: b, task: kit.NewTask(), banner: kit.NewBanner()} }

// open shows the steps. again opens the flow anew, after the deployment has changed.
func (f *flow) open(title, about string, again func(*bench.Bench), sources []source, begin func(string, measure), more ...fyne.CanvasObject) {
	name := kit.Paragraph("")
	if setup, err := calibrate.Resolve(f.b.Scenario()); err != nil {
		name.Set(kit.KnobWords(err.Error()), kit.Warn)
	} else {
		name.SetText(setup.Deployment.String() + ", under " + string(setup.Used.Engine))
	}
	change := widget.NewButton("Change…", func() {
		f.dialog.Close()
		deployment.ShowThen(f.b, func() { go fyne.Do(func() { again(f.b) }) }) // once its knobs are applied
	})
	content := kit.Column(10, kit.Paragraph(about).In(kit.Muted),
		kit.Strong("1. Check that this is what was measured"), kit.Row(kit.Gap, kit.Grow(1, name), change),
		kit.Strong("2. Choose the measurement"), sourceList(sources, begin))
	for _, o := range append(more, f.banner, kit.Height(28, f.task)) {
		content.Add(o)
	}
	f.dialog = kit.ShowDialog(f.b.Window, title, fyne.NewSize(660, 0), content, "Close")
	f.dialog.OnClosed = f.task.Drop
	f.b.OnClose(f.task.Drop)
}

// run does a flow's work, and on success closes it for whatever shows the result.
func run[T any](f *flow, label string, work func(context.Context, job.Report) (T, error), show func(T)) {
	f.banner.Clear()
	job.Start(f.task, label, work, func(value T, err error) {
		switch {
		case err == nil:
			f.dialog.Close()
			show(value)
		case !errors.Is(err, context.Canceled):
			f.banner.SetError(err)
		}
	})
}

// grid lays out rows of figures under titles. The first column is words, and takes the spare room.
func grid(width float32, titles []string, rows [][]string) fyne.CanvasObject {
	all := kit.Column(3)
	for i, cells := range append([][]string{titles}, rows...) {
		row := kit.Row(kit.Gap)
		for j, cell := range cells {
			label := kit.Label(cell)
			if i == 0 {
				label.Tone = kit.Muted
			}
			if j == 0 {
				row.Add(kit.Grow(1, label))
				continue
			}
			label.Align = fyne.TextAlignTrailing
			row.Add(kit.Width(width, label))
		}
		all.Add(row)
	}
	return all
}

func warningList(warnings []string) fyne.CanvasObject {
	list := kit.Column(2)
	for _, w := range warnings {
		list.Add(kit.Note(kit.KnobWords(text.Sentence(w))).In(kit.Warn))
	}
	list.Hidden = len(warnings) == 0
	return list
}
