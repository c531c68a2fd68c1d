package opening

import (
	"cmp"
	"slices"
	"strings"

	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

func (d *dialog) showShape(o outcome) {
	s := &o.knobs
	for name, menu := range d.menus {
		k := home.Knob(name)
		value, tone := text.Line(kit.KnobText(k, k.Get(s))), kit.Plain
		switch {
		case name == "tensor_parallel_size" && groups(s) > 1:
			value = replicaSize(s, max(s.TensorParallelSize, 1))
		case value == "" || name == "gpu" && o.isGPUAssumed:
			value, tone = cmp.Or(value, k.Default)+" (assumed)", kit.Muted
		}
		menu.Value.Set(value, tone)
	}
	if replicas := home.Knob("replicas").Get(s); d.badReplicas == nil && d.b.Window.Canvas().Focused() != d.replicas {
		d.replicas.OnChanged = nil
		d.replicas.Display(replicas)
		d.replicas.OnChanged = d.typedReplicas
	}
}

func (d *dialog) showVerdict(o outcome) {
	var cautions []string
	d.remedies.Objects = nil
	if o.problem == nil {
		d.verdict.Text, cautions = fit(o.setup, d.trace)
		if d.verdictBox.Tone = kit.Accent; overflows(o.setup) {
			d.verdictBox.Tone = kit.Warn
		}
	} else {
		d.verdict.Text, d.verdictBox.Tone = text.Sentence(kit.KnobWords(o.problem.Error())), kit.Warn
	}
	for _, cure := range d.cures(o) {
		d.remedies.Objects = append(d.remedies.Objects, widget.NewButton(cure.Label, cure.Do))
	}
	d.remedies.Hidden = len(d.remedies.Objects) == 0
	d.cautions.Say(strings.Join(cautions, " "), kit.Warn)
	d.verdictBox.Refresh()
}

func (d *dialog) cures(o outcome) (actions []kit.Action) {
	if d.badCommand != nil || d.badReplicas != nil {
		return nil
	}
	if o.unread && workbench.Blames(o.problem, "model") || deployment.GuessedModel(o.notes) {
		actions = append(actions, kit.Action{Label: "Download its config…", Do: func() {
			deployment.AskToDownload(d.b.Window, d.draft.imported.ModelID(), d.downloaded)
		}})
	}
	if o.unread {
		return append(actions, kit.Action{Label: "Choose by hand instead", Do: func() {
			d.clearCommand()
			d.draft.take(nil)
			d.chosen()
		}})
	}
	for _, remedy := range workbench.RemediesFor(o.knobs, o.problem) {
		if !slices.Equal(remedy.Scenario.SLOs, o.knobs.SLOs) {
			continue // those are changed in their own rows
		}
		actions = append(actions, kit.Action{Label: remedy.Label, Do: func() {
			d.draft.apply(remedy)
			d.chosen()
		}})
	}
	return actions
}

func (d *dialog) downloaded(id string) (err error) {
	if im := d.draft.imported; im == nil || im.ModelID() != id {
		err = d.draft.choose(home.Knob("model"), id)
	}
	d.update()
	return err
}

func (d *dialog) showNotes(o outcome) {
	refusal, tone, filled := "", kit.Muted, ""
	if d.unreadable != nil {
		refusal = text.Sentence(d.unreadable.Error())
	}
	d.notes.Objects = nil
	if d.draft.imported != nil && !o.unread {
		var lines []string
		tone, lines = deployment.FilledLines(d.draft.imported, o.notes)
		if filled = lines[0]; tone == kit.Warn {
			filled += " Check what is assumed or left out:"
		}
		for _, note := range lines[1:] {
			d.notes.Add(kit.Note("• " + note).In(kit.Plain))
		}
	}
	kit.SetVisible(d.notes, len(d.notes.Objects) > 0)
	d.notes.Refresh()
	d.refusal.Say(refusal, kit.Warn)
	d.filled.Say(filled, tone)
	d.others.SetText(aboutOthers(&o.knobs, o.setup))
	kit.SetVisible(d.useDefaults, len(others(&o.knobs)) > 0 && d.draft.imported == nil)
}
