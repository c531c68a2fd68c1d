// Package diagnosis is the Replay screen's one-line finding and its Diagnosis
// tab: the four steps, the verified fix with a button that applies it, and the promises.
package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/tryengine"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
	"tailroom/replay/trace"
)

// Tab is the name of the tab that New builds.
const Tab = "Diagnosis"

// standard is what the run is compared with.
type standard string

const (
	alone   standard = "its targets"
	pinned  standard = "the pinned run"
	earlier standard = "the time before"

	anotherLog standard = "another log…"
)

type panel struct {
	b        *bench.Bench
	standard standard
	against  *kit.Dropdown
	recorded bool // the open log's own latencies are examined, and not the replay
	subject  *kit.Dropdown
	logBar   fyne.CanvasObject // holds subject and logHint, and shows only for a log
	logHint  *kit.Text
	log      *trace.Trace // the baseline under anotherLog
	from, to *kit.Entry
	task     *kit.Task
	page     *fyne.Container
	veil     *kit.Veil
	shown    exportable
	outdated bool // the page answers an earlier question
}

// New builds the tab. It replays changes only while it is on screen.
func New(b *bench.Bench) fyne.CanvasObject {
	p := &panel{b: b, standard: alone, from: kit.NewEntry("start"), to: kit.NewEntry("end"), task: kit.NewTask(), page: kit.Column(kit.Gap)}
	p.against = kit.NewDropdown("Compare with", func() (items []*fyne.MenuItem) {
		for _, s := range []standard{alone, pinned, earlier} {
			items = append(items, &fyne.MenuItem{Label: string(s), Checked: s == p.standard, Action: func() { p.choose(s) }})
		}
		return append(items, p.logItems()...)
	})
	p.subject, p.logHint = p.newSubject(), kit.Caption("").Shrinking()
	p.examineRecorded(false)
	p.against.Value.SetText(string(alone))
	p.from.OnCommit = func(string) { p.update() }
	p.to.OnCommit = p.from.OnCommit
	b.On(workbench.TraceChanged, func() {
		p.from.Display("")
		p.to.Display("")
		p.examineRecorded(false)
	})
	b.On(workbench.RunChanged, p.task.Drop)
	b.OnClose(p.task.Drop)
	b.Track("Replay", p.task)
	bar := kit.Row(6, kit.Width(200, p.against), kit.Caption(" Arrivals from"), kit.Width(68, p.from),
		kit.Caption("to"), kit.Width(68, p.to), kit.Quiet("Match the charts", nil, p.takeZoom))
	foot := kit.Row(6, kit.Grow(1, container.NewStack(p.task)), p.exportButton())
	p.veil = kit.NewVeil(container.NewVScroll(p.page))
	p.task.Follow(p.dimOutdated)
	p.logBar = kit.Row(6, kit.Width(216, p.subject), kit.Grow(1, p.logHint))
	content := kit.Column(6, p.logBar, bar, kit.Grow(1, p.veil), foot)
	return b.Watch(workbench.RunChanged|workbench.PinChanged, content, p.update)
}

// dimOutdated veils the page while a slow examination is still to replace it.
func (p *panel) dimOutdated() {
	label := ""
	if p.outdated && p.task.Progress().Noticeable && p.b.UpToDate() {
		label = "Examining… The dimmed diagnosis is the earlier one."
	}
	p.veil.Set(label)
}

func (p *panel) choose(s standard) {
	p.standard = s
	p.against.Value.SetText(string(s))
	if run := p.b.Run(); s == earlier && p.from.Text == "" && run != nil {
		if p.b.Time.Zoomed() {
			p.takeZoom()
			return
		}
		p.from.Display(figure.Moment(run.Requests[len(run.Requests)/2].Arrival))
	}
	p.update()
}

// takeZoom makes the window what the charts over time show.
func (p *panel) takeZoom() {
	var from, to string
	if view := p.b.Time.View(); p.b.Time.Zoomed() {
		from, to = figure.Moment(view.From), figure.Moment(view.To+time.Second)
	}
	p.from.Display(from)
	p.to.Display(to)
	p.update()
}

// question is the case that the controls ask about.
func (p *panel) question() (c diagnose.Case, err error) {
	shown := p.b.Current()
	if c.Run, c.Trace = shown.Run, shown.Trace; c.Run == nil {
		return c, errors.New("there is no run yet")
	}
	moment := func(e *kit.Entry) time.Duration {
		at, bad := figure.ParseTime(cmp.Or(strings.TrimSpace(e.Text), "0"))
		if bad != nil || at < 0 {
			err = fmt.Errorf("%q is not a time such as 90s or 12:30", e.Text)
		}
		return at
	}
	if c.Window = (diagnose.Window{From: moment(p.from), To: moment(p.to)}); err != nil {
		return c, err
	}
	switch p.standard {
	case pinned:
		if c.Baseline = p.b.Pinned(); c.Baseline == nil {
			return c, errors.New("no run is pinned: pin one, then turn a knob or open other traffic")
		}
	case earlier:
		c.BaselineTrace = c.Trace
		if c.Baseline, c.BaselineWindow.To = c.Run, c.Window.From; c.Window.From == 0 {
			return c, errors.New("give the time from which arrivals were slow; what came before it is the baseline")
		}
	}
	return c, nil
}

func (p *panel) update() {
	p.offerLog()
	c, err := p.question()
	if err != nil {
		p.task.Drop()
		p.show(nil, err)
		return
	}
	logs, live := p.logsInQuestion(), p.b.Live()
	p.outdated = true
	if logs.any() {
		p.placehold("Examining the log", "The model is being fitted to its latencies.")
	}
	job.Start(p.task, "Examining", func(ctx context.Context, progress job.Report) (_ *diagnose.Report, err error) {
		switch c, err = logs.into(c); {
		case err != nil:
			return nil, err
		case live:
			return diagnose.Examine(c) // a replay would take the processor from the measurement
		}
		return diagnose.Investigate(ctx, c, shareTo(progress))
	}, func(report *diagnose.Report, err error) {
		p.shown, p.outdated = exportable{Case: c}, false
		if err == nil && logs.any() {
			p.shown.Logs = p.commandFor(c)
		}
		if p.show(report, err); err == nil && len(report.Findings) > 0 && !live {
			p.verify(report)
		}
	})
}

func (p *panel) placehold(title, words string) {
	p.outdated = false
	p.page.Objects, p.shown.Report = []fyne.CanvasObject{kit.Height(160, kit.Placeholder(title, words))}, nil
	p.page.Refresh()
}

func shareTo(progress job.Report) func(float64) {
	const whole = 1000
	return func(share float64) { progress(int64(share*whole), whole) }
}

func (p *panel) verify(report *diagnose.Report) {
	job.Start(p.task, "Replaying changes", func(ctx context.Context, progress job.Report) (*diagnose.Report, error) {
		return report, report.Verify(ctx, shareTo(progress))
	}, func(_ *diagnose.Report, err error) {
		if !errors.Is(err, context.Canceled) {
			p.b.Fail(err)
		}
		p.show(report, nil)
	})
}

func (p *panel) show(report *diagnose.Report, err error) {
	switch {
	case errors.Is(err, context.Canceled):
		p.placehold("Cancelled", "Choose again what to compare with, and the diagnosis starts afresh.")
		return
	case err != nil:
		p.placehold("Nothing to diagnose", kit.KnobWords(text.Sentence(err.Error())))
		return
	}
	p.page.Objects, p.shown.Report = nil, report
	defer p.page.Refresh()
	if len(report.Findings) == 0 {
		g := gistOf(report, p.shown.Case.Run)
		lines := kit.Column(4, kit.Heading(g.title).In(g.tone), kit.Paragraph(g.words))
		healthy := kit.NewSurface(kit.Inset(14, 12, lines))
		healthy.Tone = g.tone
		p.page.Add(healthy)
	}
	for i := range report.Findings {
		p.page.Add(findingCard(i, &report.Findings[i], fixActions{p.ifCurrent(p.apply), p.ifCurrent(p.try)}))
	}
	p.page.Add(promisesCard(report.Promises))
	for _, note := range append([]string{report.Floor, "The run is " + string(report.Timing) + ", and was held to " + report.Standard + "."}, report.Notes...) {
		if note != "" {
			p.page.Add(kit.Note(kit.KnobWords(note)))
		}
	}
}

// ifCurrent guards an action on a fix. A fix holds all the knobs of its run, and would undo any change since.
func (p *panel) ifCurrent(action func(*diagnose.Fix)) func(*diagnose.Fix) {
	return func(fix *diagnose.Fix) {
		if p.outdated || !p.b.UpToDate() {
			p.b.Notify("This fix is for an earlier run, and not for the present trace and knobs.")
			return
		}
		action(fix)
	}
}

// apply turns the knobs, with the run as it was pinned for comparison.
func (p *panel) apply(fix *diagnose.Fix) {
	if p.recorded {
		p.applyToLog(fix)
		return
	}
	if p.b.Pinned() == nil {
		p.b.PinCurrent()
	}
	p.b.SetScenario(fix.Scenario)
	p.b.Notify("Applied " + FixTitle(fix) + ". Undo takes it back.")
}

// try offers to measure the run's own knobs and the fix on the user's engine.
func (p *panel) try(fix *diagnose.Fix) {
	shown := p.b.Current()
	tryengine.Propose(p.b, shown.Trace, shown.Run.Setup.Given, fix.Scenario)
}
