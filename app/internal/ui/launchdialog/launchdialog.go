// Package launchdialog shows the command that starts a real engine with a
// scenario's knobs, how each knob fared, and what the engine can keep.
package launchdialog

import (
	"context"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/launch"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

type dialog struct {
	scenario scenario.Scenario
	trace    *trace.Trace
	options  launch.Options
	export   *launch.Export // nil while there is a problem

	task           *kit.Task
	engine         *kit.Dropdown
	command, notes *kit.Text
	knobs, promise *fyne.Container
	copy           *widget.Button
}

// Show opens the dialog for the workbench's knobs and trace.
func Show(b *bench.Bench) { For(b, b.Scenario(), b.Trace()) }

// For opens it for any scenario. With a trace, which may be nil, it also replays the exported knobs.
func For(b *bench.Bench, s scenario.Scenario, tr *trace.Trace) {
	d := &dialog{scenario: s.Clone(), trace: tr, options: launch.Options{Target: launch.TargetOf(s.Engine)},
		task: kit.NewTask(), command: kit.Paragraph(""), notes: kit.Note(""), knobs: kit.Column(7), promise: kit.Column(4)}
	d.command.Style.Monospace = true
	d.engine = kit.NewDropdown("Engine", d.engines)
	weights := kit.NewEntry("Hugging Face id or path; by default the model's usual id")
	weights.OnChanged = func(typed string) {
		d.options.Weights = strings.TrimSpace(typed)
		d.showCommand()
	}
	d.copy = kit.Primary("Copy", theme.ContentCopyIcon(), func() {
		fyne.CurrentApp().Clipboard().SetContent(d.export.Script() + "\n")
		d.copy.SetText("Copied")
	})
	var shown *kit.Dialog
	buttons := []fyne.CanvasObject{d.copy}
	if tr != nil {
		buttons = append([]fyne.CanvasObject{widget.NewButton("Replay as launched", func() {
			if d.export != nil {
				shown.Close()
				b.Open(tr, d.export.Scenario)
				b.Show("Replay")
			}
		})}, buttons...)
	}
	left := kit.Column(kit.Gap, kit.Grow(1, kit.Card("Command", container.NewVScroll(kit.Column(8, d.command, d.notes)))),
		kit.Card("What the engine can keep", d.promise, d.task))
	content := kit.Column(kit.Gap,
		kit.Row(kit.Gap, kit.Width(210, d.engine), kit.Label("Weights").In(kit.Muted), kit.Grow(1, weights)),
		kit.Grow(1, kit.Row(kit.Gap, kit.Grow(1, left), kit.Grow(1, kit.Card("Knobs", container.NewVScroll(d.knobs))))))
	d.update()
	shown = kit.ShowDialog(b.Window, "Launch", fyne.NewSize(1000, 620), content, "Close", buttons...)
	shown.OnClosed = d.task.Drop
}

func (d *dialog) engines() (items []*fyne.MenuItem) {
	for _, target := range launch.Targets() {
		items = append(items, &fyne.MenuItem{Label: target.Title(), Checked: target == d.options.Target, Action: func() {
			d.options.Target = target
			d.update()
		}})
	}
	return items
}

func (d *dialog) update() {
	d.engine.Value.SetText(d.options.Target.Title())
	d.showCommand()
	d.showKnobs()
	d.replay()
}

func (d *dialog) showCommand() {
	var err error
	d.export, err = launch.New(d.scenario, d.options)
	d.copy.SetText("Copy")
	kit.SetEnabled(d.copy, err == nil)
	if err != nil {
		d.command.Say("", kit.Plain)
		d.notes.Say(err.Error(), kit.Bad)
		return
	}
	d.command.Say(d.export.Script(), kit.Plain)
	d.notes.Say(strings.Join(d.export.Notes, "\n"), kit.Warn)
}

func (d *dialog) showKnobs() {
	d.knobs.RemoveAll()
	if d.export == nil {
		return
	}
	tones := map[launch.Fidelity]kit.Tone{launch.Exact: kit.Good, launch.Approximate: kit.Warn, launch.Unavailable: kit.Bad}
	for _, m := range d.export.Knobs {
		about := kit.Column(1, kit.Row(8, kit.Label(text.Shorten(m.Knob, 40)), kit.Grow(1, kit.Strong(m.Value).Shrinking()), kit.NewBadge(string(m.Fidelity), tones[m.Fidelity])))
		if m.Note != "" {
			about.Add(kit.Note(m.Note))
		}
		d.knobs.Add(about)
	}
}

func (d *dialog) replay() {
	d.task.Drop()
	say := func(words string, tone kit.Tone) {
		d.promise.RemoveAll()
		d.promise.Add(kit.Note(words).In(tone))
	}
	if d.export == nil || d.trace == nil {
		say("With a trace and a command, the exported knobs are replayed here.", kit.Muted)
		return
	}
	say("Replaying with only the exported knobs…", kit.Muted)
	export := d.export
	kit.Start(d.task, "Replaying", func(ctx context.Context, _ kit.Report) (*launch.Promise, error) { return export.Replay(ctx, d.trace) },
		func(p *launch.Promise, err error) {
			if err != nil {
				say("Not replayed: "+err.Error(), kit.Bad)
				return
			}
			d.showPromise(p)
		})
}

func (d *dialog) showPromise(p *launch.Promise) {
	d.promise.RemoveAll()
	add := func(name, given, kept *kit.Text) {
		given.Align, kept.Align = fyne.TextAlignTrailing, fyne.TextAlignTrailing
		d.promise.Add(kit.Row(8, kit.Grow(1, name.Shrinking()), kit.Width(96, given), kit.Width(96, kept)))
	}
	add(kit.Caption(string(p.Kept.Timing)+", on "+p.Kept.Trace.Name), kit.Caption("as given"), kit.Caption("as launched"))
	const mostRows = 10
	rows := describe.Promise(p)
	for _, row := range rows[max(0, len(rows)-mostRows):] {
		kept := kit.Strong(row.Kept)
		if row.Missed {
			kept.Tone, row.Name = kit.Bad, row.Name+", missed"
		}
		add(kit.Label(row.Name), kit.Label(row.Given), kept)
	}
}
