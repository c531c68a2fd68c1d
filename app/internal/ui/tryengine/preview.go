package tryengine

import (
	"context"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/local"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/trace"
)

const runLabel = "Run"

// preview is the dialog that shows a trial's commands and asks whether to run them.
type preview struct {
	b        *bench.Bench
	trace    *trace.Trace
	settings []local.Setting
	trial    *local.Trial // the one on show, or nil

	form     *form
	planning *kit.Task
	page     *fyne.Container
	hint     *kit.Text
	run      *widget.Button
	dialog   *kit.Dialog
}

func showPreview(b *bench.Bench, tr *trace.Trace, settings []local.Setting) {
	if b.Engine.Engine.Name == "" {
		b.Engine.Engine = local.Default(&settings[len(settings)-1].Scenario)
	}
	p := &preview{
		b: b, trace: tr, settings: settings,
		planning: kit.NewTask(), page: kit.Column(kit.Gap), hint: kit.Note(""),
	}
	p.run = kit.Primary(runLabel, theme.MediaPlayIcon(), p.start)
	p.form = &form{window: b.Window, request: &b.Engine, length: defaultLength, edited: p.enable, changed: p.plan}

	const about = "Tailroom starts the engine on this machine's loopback address, sends it the traffic in real time, " +
		"stops it, and stores what it measured. Nothing else should be using the GPU."
	left := kit.Column(10, p.form.build(), p.hint, kit.Grow(1, nil), kit.Note(about))
	right := kit.Column(4, kit.Grow(1, container.NewVScroll(p.page)), p.planning)
	content := kit.Row(16, kit.Width(290, left), kit.Grow(1, right))
	p.dialog = kit.ShowDialog(b.Window, title, fyne.NewSize(1180, 660), content, "Cancel", p.run)
	p.dialog.OnClosed = p.planning.Drop
	b.OnClose(p.planning.Drop)
	b.Window.Canvas().Focus(p.form.weights)
	p.plan()
}

// enable lets only the commands that are on show be run.
func (p *preview) enable() {
	hint := ""
	if p.form.isEdited() {
		hint = "Press Return to see the commands."
	}
	p.hint.Say(hint, kit.Accent)
	kit.SetEnabled(p.run, p.trial != nil && !p.form.isEdited())
}

func (p *preview) plan() {
	p.show(nil)
	request, length := p.b.Engine, p.form.length
	job.Start(p.planning, "Preparing", func(ctx context.Context, _ job.Report) (*local.Trial, error) {
		choice, err := local.Choose(ctx, request)
		if err != nil {
			return nil, err
		}
		return local.NewTrial(ctx, p.trace, length, p.settings, choice)
	}, func(trial *local.Trial, err error) {
		if err != nil {
			why := kit.KnobWords(text.Sentence(err.Error()))
			p.show(nil, kit.Height(240, kit.Placeholder("Nothing can be run yet", why)))
			return
		}
		p.show(trial, describeTrial(trial)...)
	})
}

func (p *preview) show(trial *local.Trial, content ...fyne.CanvasObject) {
	p.trial, p.page.Objects = trial, content
	p.page.Refresh()
	p.enable()
}

func (p *preview) start() {
	if p.trial != nil {
		p.dialog.Close()
		showRuns(p.b, p.trial, func() { offer(p.b, p.trace, p.settings) })
	}
}

func describeTrial(trial *local.Trial) []fyne.CanvasObject {
	facts := kit.Column(4)
	for _, fact := range trial.Facts() {
		facts.Add(kit.Row(8, kit.Width(70, kit.Paragraph(fact.Name).In(kit.Muted)), kit.Grow(1, kit.Paragraph(fact.Value))))
	}
	var warnings [][]string
	for _, turn := range trial.Turns {
		warnings = append(warnings, turn.Warnings)
	}
	shared := common(warnings)
	commands := kit.Row(kit.Gap)
	for _, turn := range trial.Turns {
		column := kit.Column(6, monospace(turn.Engine.Command))
		for _, warning := range turn.Warnings {
			if !slices.Contains(shared, warning) {
				column.Add(caution(warning))
			}
		}
		commands.Add(kit.Grow(1, kit.Card("With the "+turn.Name+" settings", column)))
	}
	notes := kit.Column(3)
	for _, warning := range slices.Concat(trial.Notes, shared) {
		notes.Add(caution(warning))
	}
	return []fyne.CanvasObject{facts, commands, notes}
}

func caution(warning string) *kit.Text {
	return kit.Note(kit.KnobWords(text.Sentence(warning))).In(kit.Warn)
}
