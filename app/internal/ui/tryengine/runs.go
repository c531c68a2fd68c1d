package tryengine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/local"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/calibration"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// runs is the dialog that follows a trial and then shows what it measured.
type runs struct {
	b        *bench.Bench
	trial    *local.Trial
	outcomes []local.Outcome // of the turns that measured anything, which are the first

	status, detail *kit.Text
	meter          *kit.Meter
	figures        *fyne.Container
	plots          *plots
	body           *fyne.Container // the plots, or the log of an engine that failed

	stop, back, calibrate, open *widget.Button
	dialog                      *kit.Dialog
	closed                      bool
}

// showRuns starts a trial that the user has confirmed. again brings back its preview.
func showRuns(b *bench.Bench, trial *local.Trial, again func()) {
	r := &runs{
		b: b, trial: trial, plots: newPlots(trial),
		status: kit.Strong("").Wrapped(), detail: kit.Caption("").Shrinking(), meter: kit.NewMeter(),
		figures: kit.Column(kit.Gap),
	}
	closing := func(then func()) func() {
		return func() {
			r.dialog.Close()
			then()
		}
	}
	r.stop = widget.NewButtonWithIcon("Stop the engine", theme.MediaStopIcon(), b.Trying.Cancel)
	r.back = widget.NewButtonWithIcon("Go back", theme.NavigateBackIcon(), closing(again))
	r.open = kit.Primary("Open in Replay", nil, closing(r.openInReplay))
	r.calibrate = widget.NewButton("Calibrate from this…", func() { calibration.FromRuns(b, r.outcomes) })
	r.back.Hidden, r.open.Hidden, r.calibrate.Hidden = true, true, true
	r.status.MaxLines = 4
	r.body = kit.Column(kit.Gap, kit.Grow(1, r.plots.content))
	r.showFigures()

	content := kit.Column(kit.Gap,
		kit.Column(4, r.status, r.meter, r.detail),
		kit.Grow(1, kit.Row(kit.Gap, kit.Width(370, container.NewVScroll(r.figures)), kit.Grow(1, r.body))))
	r.dialog = kit.ShowDialog(b.Window, title, fyne.NewSize(1220, 680), content, "Close",
		kit.Row(kit.Gap, r.stop, r.back, r.calibrate, r.open))
	r.dialog.OnClosed = func() {
		r.closed = true
		b.Trying.Cancel()
	}
	r.start()
}

func (r *runs) start() {
	hooks := local.TrialHooks{
		Store: r.b.Store,
		Watch: func(turn int) local.Watch {
			return local.Watch{
				Progress: func(p local.Progress) { fyne.Do(func() { r.showProgress(turn, p) }) },
				Snapshot: func(run *result.Run) { fyne.Do(func() { r.plots.show(turn, run) }) },
			}
		},
		Measured: func(turn int, o local.Outcome) { fyne.Do(func() { r.measured(turn, o) }) },
	}
	job.Start(r.b.Trying, "", func(ctx context.Context, _ job.Report) (struct{}, error) {
		return struct{}{}, r.trial.Run(ctx, hooks)
	}, func(_ struct{}, err error) { r.ended(err) })
}

func (r *runs) showProgress(turn int, p local.Progress) {
	t := r.trial.Turns[turn]
	which := "the " + t.Name + " settings"
	if len(r.trial.Turns) > 1 {
		which += fmt.Sprintf(", %d of %d", turn+1, len(r.trial.Turns))
	}
	r.status.SetText(string(p.Stage) + ": " + which)
	detail := p.LastLine
	if p.Stage == local.Replaying {
		detail = fmt.Sprintf("%s of %s have ended, in a replay of about %s. Stopping or closing keeps what was measured.",
			figure.Count(p.Ended), figure.Plural(p.Total, "request"), figure.Span(t.Duration()))
	}
	r.detail.SetText(detail)
	if p.Stage != local.Stopping {
		share := float64(p.Ended) / float64(max(p.Total, 1))
		r.meter.Set((float64(turn)+share)/float64(len(r.trial.Turns)), kit.Accent)
	}
}

func (r *runs) measured(turn int, o local.Outcome) {
	r.outcomes = append(r.outcomes, o)
	r.plots.finish(turn, o.Run)
	r.showFigures()
	if o.SaveErr != nil {
		r.b.OfferOtherPlaces(workbench.Shown{Run: o.Run, Trace: o.Trace}, o.Label(), o.SaveErr)
		return
	}
	r.b.Notify(fmt.Sprintf("Saved as run %d, %s.", o.Entry.ID, o.Entry.Name))
	r.b.Announce(workbench.StoreChanged)
}

func (r *runs) ended(err error) {
	failed := err != nil && !errors.Is(err, context.Canceled)
	switch {
	case failed && r.closed:
		r.b.Fail(err)
	case failed:
		r.status.Set(err.Error(), kit.Warn)
	case err != nil && len(r.outcomes) == 0:
		r.status.SetText("Stopped before anything was measured.")
	case err != nil:
		r.status.SetText("Stopped. What was measured is kept.")
	default:
		r.status.SetText("Measured on " + r.trial.Turns[0].Engine.Title + ", which has been stopped.")
	}
	hasRuns := len(r.outcomes) > 0
	if failure, ok := errors.AsType[*local.Failure](err); ok && len(failure.Log) > 0 {
		r.showLog(failure.Log, hasRuns)
	}
	r.plots.dropSnapshot()
	for _, running := range []fyne.CanvasObject{r.meter, r.detail, r.stop} {
		kit.SetVisible(running, false)
	}
	kit.SetVisible(r.back, err != nil)
	kit.SetVisible(r.calibrate, hasRuns)
	kit.SetVisible(r.open, hasRuns)
	r.dialog.Refresh()
}

// showLog puts the last lines of an engine that failed in place of the plots, or beside them.
func (r *runs) showLog(lines []string, keepPlots bool) {
	log := text.Block(strings.Join(lines, "\n"))
	copyLog := kit.Quiet("Copy", theme.ContentCopyIcon(), func() { fyne.CurrentApp().Clipboard().SetContent(log + "\n") })
	card := func() fyne.CanvasObject { return kit.Card("", container.NewVScroll(monospace(log))) }
	pages := []kit.Tab{{Name: "The engine's last lines", Build: card}}
	if keepPlots {
		plots := func() fyne.CanvasObject { return r.plots.content }
		pages = append(pages, kit.Tab{Name: "What was measured", Build: plots})
	}
	r.body.Objects = []fyne.CanvasObject{kit.Grow(1, kit.NewTabs(pages...).Content(copyLog))}
	r.body.Refresh()
}

func (r *runs) showFigures() {
	r.figures.Objects = nil
	for i, turn := range r.trial.Turns {
		if i < len(r.outcomes) {
			r.figures.Add(measuredCard(&r.outcomes[i]))
		} else {
			r.figures.Add(predictedCard(turn))
		}
	}
	for _, warning := range warningsOf(r.outcomes) {
		r.figures.Add(caution(warning))
	}
	r.figures.Refresh()
}

// openInReplay shows the last run on the workbench, against the one before.
func (r *runs) openInReplay() {
	last := r.outcomes[len(r.outcomes)-1]
	if first := r.outcomes[0]; len(r.outcomes) > 1 {
		r.b.Pin(first.Run, first.Entry)
	}
	r.b.ShowRun(last.Run, last.Trace, last.Entry)
	r.b.ShowTab("Overview")
}
