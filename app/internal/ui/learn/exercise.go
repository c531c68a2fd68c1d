package learn

import (
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/lesson"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// exercise is a lesson's second page: the answer and the task, beside the workbench's knobs and charts.
type exercise struct {
	*course
	content fyne.CanvasObject

	start  *chart.Run
	run    *result.Run // the latest of the lesson's traffic
	axis   *kit.TimeAxis
	charts []*kit.ChartView
	goals  []*kit.Stat
	veil   *kit.Veil

	page     *container.Scroll
	knobs    *fyne.Container
	sliders  []*kit.Slider
	takeaway *fyne.Container
	outcome  *kit.Veil // holds the takeaway
}

func newExercise(c *course, predicted int) *exercise {
	s := c.session
	e := &exercise{course: c, start: chart.Of(s.Start), axis: &kit.TimeAxis{}, takeaway: kit.Column(0)}
	for _, slo := range s.Lesson.Start.SLOs {
		e.goals = append(e.goals, kit.NewStat(goalName(slo)))
	}
	e.knobs = kit.Column(7)
	for _, k := range s.Lesson.Knobs {
		if c.controls[k.Name] == nil {
			c.controls[k.Name] = home.NewControl(c.b, k)
		}
		e.knobs.Add(c.controls[k.Name])
		if slider := c.controls[k.Name].Slider; slider != nil {
			e.sliders, slider.OnReleased = append(e.sliders, slider), e.showTakeaway
		}
	}
	task := kit.Column(8, kit.Heading("Your turn"), prose(s.Fill(s.Lesson.Task, nil)), e.knobs, e.helpButtons())
	e.page = container.NewVScroll(kit.Inset(12, 4, kit.Column(12, e.answerTo(predicted), task)))
	head := kit.Row(4, c.backButton(), kit.Grow(1, nil), kit.Quiet("Read again", nil, e.readAgain))
	side := kit.NewSurface(kit.Inset(2, 6, kit.Column(4, head, kit.Inset(12, 0, kit.Heading(s.Lesson.Title).Wrapped()), kit.Grow(1, e.page))))
	e.outcome = kit.NewVeil(e.takeaway)
	e.veil = kit.NewVeil(kit.Column(kit.Gap, kit.Tiles(e.goals...), e.outcome, kit.Grow(1, e.chartGrid())))
	e.content = kit.Row(kit.Gap, kit.Width(372, side), kit.Grow(1, e.veil))
	e.showRun(s.Start, e.start)
	e.update()
	return e
}

func goalName(slo scenario.SLO) string {
	name := describe.Latency(slo.Metric)
	switch {
	case !slo.Metric.IsLatency():
		name = name[:1] + string(slo.Metric)[1:]
	case slo.Percentile == 100:
		name = "Worst " + name
	default:
		name += " p" + figure.Compact(slo.Percentile)
	}
	if slo.Class != "" {
		name += ", " + slo.Class
	}
	return name
}

func goalBound(slo scenario.SLO) string {
	switch {
	case slo.Metric.IsLatency():
		return "at most " + result.Latency(slo.Limit).String()
	case slo.Metric == scenario.Throughput:
		return "at least " + figure.Number(slo.Amount)
	}
	return "at most " + figure.Percent(slo.Amount/100)
}

func wash(tone kit.Tone, content ...fyne.CanvasObject) fyne.CanvasObject {
	s := kit.NewSurface(kit.Inset(10, 9, kit.Column(6, content...)))
	s.Tone = tone
	return s
}

func (e *exercise) answerTo(predicted int) fyne.CanvasObject {
	s, q := e.session, &e.session.Lesson.Question
	verdict, tone := "Right. ", kit.Accent
	if predicted != s.Answer {
		verdict, tone = "Not quite. The answer: ", kit.Warn
	}
	return wash(tone, kit.Strong(verdict+q.Choices[s.Answer].Text+".").In(tone).Wrapped(), prose(s.Fill(q.Because, nil)))
}

func (e *exercise) helpButtons() *fyne.Container {
	s := e.session
	help := kit.Column(8)
	var hint *widget.Button
	hint = widget.NewButton("Hint", func() {
		hint.Disable()
		help.Add(wash(kit.Accent, prose(s.Fill(s.Lesson.Hint, e.run))))
		e.page.Refresh()
	})
	hint.Hidden = len(s.Lesson.Hint) == 0
	help.Add(kit.Row(6, hint, widget.NewButton("Show a solution", e.giveSolution), kit.Grow(1, nil), kit.Quiet("Reset", theme.ViewRefreshIcon(), e.reset)))
	return help
}

// chartGrid puts the first two charts side by side, over the rest.
func (e *exercise) chartGrid() fyne.CanvasObject {
	top := kit.Row(kit.Gap)
	grid := kit.Column(kit.Gap, kit.Grow(1.2, top))
	for i := range e.session.Lesson.Sources(e.start, nil) {
		view := kit.NewChartView(e.axis)
		e.charts = append(e.charts, view)
		if i < 2 {
			top.Add(kit.Grow(1, kit.ChartCard(view)))
		} else {
			grid.Add(kit.Grow(1, kit.ChartCard(view)))
		}
	}
	return kit.Stage(grid)
}

func (e *exercise) readAgain() {
	e.exercise = nil
	e.show(e.question())
}

func (e *exercise) reset() {
	e.setUp(e.session.Lesson.Start)
}

func (e *exercise) giveSolution() {
	if r := e.progress.Of(e.session.Lesson.ID); !r.Solved {
		r.Helped = true
		e.record(r)
	}
	e.setUp(e.session.Lesson.Solution)
}

// update follows the workbench, wherever its knobs were turned.
func (e *exercise) update() {
	knobs := e.b.Scenario()
	others := e.session.Lesson.OffLimits(&knobs)
	kit.SetVisible(e.knobs, e.onBench())
	switch {
	case !e.onBench():
		e.veil.Set("The workbench has other traffic on it now.",
			kit.Action{Label: "Set the lesson up again", Do: e.reset})
	case len(others) > 0:
		const words = "The goal counts only with the lesson's own knobs, and these have changed too: "
		e.veil.Set(kit.KnobWords(words+strings.Join(others, ", ")+"."), kit.Action{Label: "Reset", Do: e.reset})
	case e.b.Standing() == workbench.Peeking: // the lesson goes on showing the learner's run
	default:
		e.veil.Set(e.whyStale, e.cures...)
		if now := e.b.Current(); e.b.UpToDate() && now.Run != e.run {
			e.showRun(now.Run, now.Charts)
		}
	}
}

func (e *exercise) showRun(run *result.Run, charts *chart.Run) {
	s, before := e.session, e.start
	e.run = run
	if workbench.Same(run.Setup.Given, s.Lesson.Start) {
		before = nil
	}
	e.axis.SetSpan(charts.Span())
	for i, source := range s.Lesson.Sources(charts, before) {
		e.charts[i].SetSource(source)
	}
	for i, verdict := range run.Summary.SLOs {
		word, tone := "Missed: ", kit.Missed
		if verdict.Met {
			word, tone = "Met: ", kit.Met
		}
		e.goals[i].Set(verdict.Observed(), word+goalBound(verdict.SLO), tone)
	}
	e.showTakeaway()
}

// showTakeaway follows the goal. The takeaway neither comes nor goes during a drag, since the charts would move.
func (e *exercise) showTakeaway() {
	s := e.session
	met, held := s.Met(e.run), slices.ContainsFunc(e.sliders, (*kit.Slider).Dragging)
	switch {
	case held && !e.outcome.Visible():
	case held && !met:
		e.outcome.Set("The goal is no longer met.")
	default:
		e.outcome.Set("")
		e.takeaway.RemoveAll()
		if kit.SetVisible(e.outcome, met); met {
			e.succeed(s.Fill(s.Lesson.Takeaway, e.run))
		}
	}
}

func (e *exercise) succeed(takeaway []lesson.Paragraph) {
	l := e.session.Lesson
	if r := e.progress.Of(l.ID); !r.Solved {
		r.Solved = true
		e.record(r)
	}
	onward := kit.Primary("Back to the list", nil, e.leave)
	if next := e.index(l.ID) + 1; next < len(e.lessons) {
		onward = kit.Primary("Next lesson", theme.NavigateNextIcon(), func() { e.choose(e.lessons[next]) })
	}
	head := kit.Row(16, kit.Grow(1, kit.Strong("Goal met").In(kit.Met)), onward)
	e.takeaway.Add(wash(kit.Met, head, prose(takeaway)))
}
