package bench

import (
	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// Veiled wraps what shows the current run, and dims it under a label while that run is not of the present
// trace and knobs. A replay too quick to notice dims nothing, so that a drag does not flicker.
func (b *Bench) Veiled(content fyne.CanvasObject) *kit.Veil {
	veil := kit.NewVeil(content)
	b.FollowStale(func(label string, actions ...kit.Action) {
		veil.Sheer = b.Standing() == workbench.Peeking
		veil.Set(label, actions...)
	})
	return veil
}

// FollowStale tells show, now and after each change, what a veil would say: "" while there is nothing to veil.
func (b *Bench) FollowStale(show func(label string, actions ...kit.Action)) {
	update := func() {
		label, actions := b.whyStale()
		show(label, actions...)
	}
	b.On(workbench.StandingChanged, update)
	var slow bool
	follow := func() {
		if b.isSlow() != slow {
			slow = !slow
			update()
		}
	}
	b.Replaying.Follow(follow)
	b.Loading.Follow(follow)
	update()
}

func (b *Bench) isSlow() bool {
	return b.Replaying.Progress().Noticeable || b.Loading.Progress().Noticeable
}

// whyStale is "" for a run that may show at full strength.
func (b *Bench) whyStale() (label string, actions []kit.Action) {
	earlier := ""
	if b.Run() != nil {
		earlier = " The dimmed figures are of an earlier run."
	}
	openTrace := kit.Action{Label: "Open a trace…", Do: b.ChooseTrace}
	switch b.Standing() {
	case workbench.Peeking:
		return "The pinned run", nil
	case workbench.MeasuringOther:
		if b.Current().IsSnapshot {
			return "This run is being measured with the knobs that it began with.", b.undoAction()
		}
		return "Measuring…" + earlier, nil
	case workbench.Pending:
		if b.isSlow() || b.Run() != nil && b.Current().Trace != b.Trace() {
			return "Replaying…" + earlier, nil
		}
	case workbench.Refused:
		return "Not replayed: " + kit.KnobWords(b.Problem().Error()) + "." + earlier, b.Cures()
	case workbench.NoTrace:
		if b.Run() == nil {
			return "Drop a trace on the window, or open one.", []kit.Action{openTrace}
		}
		return "This run was saved without its trace, so other knobs cannot be replayed." + earlier,
			append(b.undoAction(), openTrace)
	case workbench.NotMeasured:
		return "These knobs have not been measured, and nothing runs until you start it." + earlier,
			[]kit.Action{{Label: "Start…", Do: b.Start}}
	case workbench.NotReplayed:
		return "These knobs have not been replayed." + earlier, []kit.Action{{Label: "Replay", Do: b.Start}}
	case workbench.Current, workbench.Measuring:
	}
	return "", nil
}

// Cures are the buttons to offer with a refusal of the workbench's knobs: its remedies, and then Undo.
func (b *Bench) Cures() (actions []kit.Action) {
	for _, remedy := range b.Remedies() {
		actions = append(actions, kit.Action{Label: remedy.Label, Do: func() { b.SetScenario(remedy.Scenario) }})
	}
	return append(actions, b.undoAction()...)
}

func (b *Bench) undoAction() []kit.Action {
	if !b.CanUndo() {
		return nil
	}
	return []kit.Action{{Label: "Undo", Do: b.Undo}}
}
