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
	"tailroom/app/internal/job"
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
	target   launch.Target

	export   *launch.Export  // nil while there is a problem
	fitted   *launch.Export  // with the stock flags that the trace chose; nil until then, and with the plug-in
	replayed *launch.Promise // nil until the trace has been replayed

	task           *kit.Task
	engine         *kit.Dropdown
	weights        *kit.Entry
	plugin         *pluginControls
	command, notes *kit.Text
	problem        *kit.Text
	warnings       *kit.Text
	own            *ownCommand
	fleet          *kit.Text
	changes        *fyne.Container
	knobs, promise *fyne.Container
	details        *container.Scroll // holds promise, changes and knobs
	copy, open     *widget.Button
}

// Show opens the dialog for the workbench's knobs and trace.
func Show(b *bench.Bench) { For(b, b.Scenario(), b.Trace()) }

// For opens it for any scenario. With a trace, which may be nil, it also replays the exported knobs.
func For(b *bench.Bench, s scenario.Scenario, tr *trace.Trace) {
	d := &dialog{
		scenario: s.Clone(),
		trace:    tr,
		target:   launch.TargetOf(s.WithDefaults(false).Engine),
		fleet:    kit.Strong("").Wrapped(),
		task:     kit.NewTask(),
		warnings: kit.Paragraph(""),
		changes:  kit.Column(1),
		weights:  kit.NewEntry("Hugging Face id or path; by default the model's usual id"),
		command:  kit.Paragraph(""),
		notes:    kit.Note(""),
		problem:  kit.Note(""),
		knobs:    kit.Column(7),
		promise:  kit.Column(4),
	}
	d.command.Style.Monospace = true
	d.engine = kit.NewDropdown("Engine", d.engines)
	d.plugin = newPluginControls(b.Window, d.update, d.retyped)
	d.own = newOwnCommand(b, d.update)
	d.weights.OnChanged = func(string) { d.retyped() }
	d.task.OnChanged = func() {
		d.enableButtons()
		d.showWarnings()
	}
	d.copy = kit.Primary("Copy", theme.ContentCopyIcon(), d.copyCommand)
	var shown *kit.Dialog
	d.open = widget.NewButton("Replay as launched", func() {
		shown.Close()
		b.Open(tr, d.export.Scenario)
		b.Show("Replay")
	})
	buttons := []fyne.CanvasObject{d.copy}
	if tr != nil {
		buttons = []fyne.CanvasObject{d.open, d.copy}
	}
	command := container.NewVScroll(kit.Column(8, d.problem, d.warnings, d.fleet, d.command, d.notes))
	left := kit.Card("Command", kit.Column(8, d.own.notice, kit.Grow(1, command)))
	d.details = container.NewVScroll(kit.Column(kit.Gap,
		kit.Card("What the engine can keep", d.promise, d.task),
		kit.Grow(1, kit.Card("Knobs", kit.Column(7, d.changes, d.knobs)))))
	content := kit.Column(kit.Gap,
		kit.Row(kit.Gap, kit.Width(firstColumn, d.engine), kit.Label("Weights").In(kit.Muted), kit.Grow(1, d.weights),
			d.own.use),
		d.plugin.row(),
		kit.Grow(1, kit.Row(kit.Gap, kit.Grow(1, left), kit.Grow(1, d.details))))
	d.update()
	shown = kit.ShowDialog(b.Window, "Launch", fyne.NewSize(1000, 700), content, "Close", buttons...)
	shown.OnClosed = d.task.Drop
}

const firstColumn = 210

func (d *dialog) engines() (items []*fyne.MenuItem) {
	for _, target := range launch.Targets() {
		items = append(items, &fyne.MenuItem{Label: target.Title(), Checked: target == d.target, Action: func() {
			d.target = target
			d.update()
		}})
	}
	return items
}

func (d *dialog) isVLLM() bool { return d.target == launch.VLLM || d.target == launch.VLLM010 }

// update follows a change that the replay depends on.
func (d *dialog) update() {
	d.fitted, d.replayed = nil, nil
	d.engine.Value.SetText(d.target.Title())
	d.plugin.offer(d.isVLLM())
	d.showCommand()
	d.showKnobs()
	d.replay()
}

// retyped follows a change to a path, which needs no new replay unless it makes or mends a problem.
func (d *dialog) retyped() {
	had := d.export != nil
	d.showCommand()
	if had != (d.export != nil) {
		d.update()
	}
}

func (d *dialog) newExport() (*launch.Export, error) {
	o := launch.Options{Target: d.target, Weights: strings.TrimSpace(d.weights.Text), Origin: d.own.origin()}
	if d.fitted != nil {
		return d.fitted.WithWeights(o.Weights)
	}
	if err := d.plugin.fill(&o); err != nil {
		return nil, err
	}
	return launch.New(d.scenario, o)
}

func (d *dialog) showCommand() {
	var err error
	d.export, err = d.newExport()
	d.copy.SetText("Copy")
	if d.plugin.isOn() {
		d.copy.SetText("Write plug-in and copy")
	}
	d.enableButtons()
	d.showWarnings()
	d.showChanges()
	d.own.show(d.export, d.isVLLM())
	if err != nil {
		d.fleet.Say("", kit.Plain)
		d.problem.Say(kit.KnobWords(err.Error()), kit.Warn)
		d.command.Say("", kit.Plain)
		d.notes.Say("", kit.Plain)
		return
	}
	d.problem.Say("", kit.Plain)
	d.fleet.Say(describe.Launched(d.export), kit.Plain)
	d.command.Say(d.export.Text(), kit.Plain)
	d.notes.Say(strings.Join(d.export.Notes, "\n"), kit.Warn)
}

// showWarnings says above the command what it loses, or that the replay has yet to show that.
func (d *dialog) showWarnings() {
	switch {
	case d.export == nil:
		d.warnings.Say("", kit.Plain)
	case d.task.Busy() && d.replayed == nil && d.export.Changed:
		d.warnings.Say("This command does not keep every knob. The replay is checking what that costs…", kit.Warn)
	case d.missesAnSLO():
		d.warnings.Say(strings.Join(describe.BeforeLaunch(d.export, d.replayed), "\n"), kit.Missed)
	default:
		d.warnings.Say(strings.Join(describe.BeforeLaunch(d.export, d.replayed), "\n"), kit.Warn)
	}
}

// missesAnSLO reports whether the command loses an SLO that the scenario meets.
func (d *dialog) missesAnSLO() bool {
	if d.replayed == nil {
		return false
	}
	lost := d.export.Shortfall(d.replayed)
	return lost != nil && len(lost.Missed) > 0
}

func (d *dialog) showChanges() {
	defer d.changes.Refresh()
	d.changes.RemoveAll()
	kit.SetVisible(d.changes, d.export != nil && d.export.Edit != nil)
	if d.changes.Hidden {
		return
	}
	d.changes.Add(kit.Paragraph(strings.Join(describe.Changes(d.export.Edit), "\n")))
	for _, line := range describe.ChangedLines(d.export.Edit) {
		row := kit.Note(line)
		row.Style.Monospace = true
		if strings.HasPrefix(line, "+") {
			row.Tone = kit.Accent
		}
		d.changes.Add(row)
	}
}

// enableButtons holds the command back while the replay may still change it, or find that it misses an SLO.
func (d *dialog) enableButtons() {
	ready := d.export != nil && (!d.task.Busy() || !d.export.Changed)
	kit.SetEnabled(d.copy, ready)
	kit.SetEnabled(d.open, ready)
}

// copyCommand first writes the module that the command loads, and copies nothing if it cannot.
func (d *dialog) copyCommand() {
	if err := d.plugin.write(); err != nil {
		d.problem.Say("Nothing was copied: "+err.Error(), kit.Warn)
		return
	}
	d.problem.Say("", kit.Plain)
	fyne.CurrentApp().Clipboard().SetContent(strings.TrimSuffix(d.export.Text(), "\n") + "\n")
	d.copy.SetText("Copied")
}

func (d *dialog) showKnobs() {
	defer d.details.Refresh()
	d.knobs.RemoveAll()
	if d.export == nil {
		return
	}
	tones := map[launch.Fidelity]kit.Tone{
		launch.Exact: kit.Muted, launch.Approximate: kit.Accent, launch.Unavailable: kit.Warn,
	}
	for _, m := range d.export.Knobs {
		name := text.Shorten(m.Knob, 40)
		if knob, err := scenario.Lookup(m.Knob); err == nil {
			name = knob.Label // the engine's own flag is in the command
		}
		value, fidelity := kit.Strong(m.Value).Shrinking(), kit.NewBadge(string(m.Fidelity), tones[m.Fidelity])
		about := kit.Column(1, kit.Row(8, kit.Label(name), kit.Grow(1, value), fidelity))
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
		d.details.Refresh()
	}
	if d.export == nil || d.trace == nil {
		say("With a trace and a command, the exported knobs are replayed here.", kit.Muted)
		return
	}
	say("Replaying with only the exported knobs…", kit.Muted)
	type outcome struct {
		export  *launch.Export
		promise *launch.Promise
	}
	export := d.export
	fit := func(ctx context.Context, _ job.Report) (o outcome, err error) {
		o.export, o.promise, err = export.Fit(ctx, d.trace)
		return o, err
	}
	job.Start(d.task, "Replaying", fit, func(o outcome, err error) {
		if err != nil {
			say("Not replayed: "+err.Error(), kit.Warn)
			return
		}
		if o.export != export {
			d.fitted = o.export
		}
		d.replayed = o.promise
		d.showCommand()
		d.showKnobs()
		d.showPromise(o.promise)
	})
}

func (d *dialog) showPromise(p *launch.Promise) {
	defer d.details.Refresh() // to add to a container repaints nothing
	d.promise.RemoveAll()
	add := func(name, given, kept *kit.Text) {
		given.Align, kept.Align = fyne.TextAlignTrailing, fyne.TextAlignTrailing
		d.promise.Add(kit.Row(8, kit.Grow(1, name.Shrinking()), kit.Width(96, given), kit.Width(96, kept)))
	}
	timing := describe.Timing(p.Kept.Timing, p.Kept.Summary.ExpectedError)
	add(kit.Caption(timing+", on "+p.Kept.Trace.Name), kit.Caption("as given"), kit.Caption("as launched"))
	const mostRows = 10
	rows := describe.Promise(p)
	for _, row := range rows[max(0, len(rows)-mostRows):] {
		kept := kit.Strong(row.Kept)
		if row.Missed {
			kept.Tone, row.Name = kit.Missed, row.Name+", missed"
		}
		add(kit.Label(row.Name), kit.Label(row.Given), kept)
	}
}
