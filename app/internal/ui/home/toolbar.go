package home

import (
	"cmp"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

// toolbar chooses the trace and the deployment, and acts on the run.
type toolbar struct {
	b           *bench.Bench
	row         *fyne.Container
	trace       *kit.Dropdown
	knobs       map[string]*kit.Dropdown
	timing      *TimingBadge
	start, save *widget.Button
}

// saveWidth holds "Saved" too, which turns back to "Save" as a drag begins.
const saveWidth = 76

func newToolbar(b *bench.Bench, tools []Command) fyne.CanvasObject {
	t := &toolbar{b: b, knobs: map[string]*kit.Dropdown{}, timing: NewTimingBadge(b)}
	t.trace = kit.NewDropdown("Trace", newTraceMenu(b).items)
	t.trace.OnHover = b.HelpOn(func() string { return t.trace.Value.Text + ". Open another trace, or a sample." })
	t.start = widget.NewButton("", func() {
		if b.Live() {
			b.Stop()
		} else {
			b.Start()
		}
	})
	t.save = kit.Primary("Save", theme.DocumentSaveIcon(), b.AskToSave)
	more := kit.Quiet("", theme.MoreHorizontalIcon(), nil)
	more.OnTapped, more.Hidden = func() { kit.ShowMenu(more, CommandMenu(b, tools)) }, len(tools) == 0

	layout := &toolbarLayout{
		trace: t.trace, timing: t.timing.Pressable,
		named:    []*kit.Dropdown{t.knob("model"), t.knob("gpu")},
		optional: []*kit.Dropdown{t.knob("engine"), t.knob("executor")},
		actions:  kit.Row(toolbarGap, t.start, newPinButton(b), kit.Width(saveWidth, t.save), more),
	}
	t.row = container.New(layout, layout.objects()...)
	b.On(workbench.TraceChanged|workbench.ScenarioChanged|workbench.RunChanged|workbench.StoreChanged|workbench.StatusChanged, t.update)
	t.update()
	return kit.Bar(t.row)
}

func (t *toolbar) knob(name string) *kit.Dropdown {
	k := Knob(name)
	t.knobs[name] = kit.NewDropdown(k.Label, func() []*fyne.MenuItem {
		given := t.b.Scenario()
		return kit.KnobMenu(t.knobs[name], k, k.Get(&given), func(text string) { t.b.Fail(t.b.SetKnob(name, text)) })
	})
	t.knobs[name].Value.Squeeze = true
	t.knobs[name].OnHover = t.b.Explain(kit.KnobHelp(k))
	return t.knobs[name]
}

// CommandMenu has an item for each command.
func CommandMenu(b *bench.Bench, commands []Command) []*fyne.MenuItem {
	var items []*fyne.MenuItem
	for _, c := range commands {
		items = append(items, fyne.NewMenuItem(c.Label, func() {
			kit.CommitTyping(b.Window)
			c.Do(b)
		}))
	}
	return items
}

func (t *toolbar) update() {
	b, given, setup := t.b, t.b.Scenario(), t.b.Setup()
	switch {
	case b.Trace() != nil:
		t.trace.Value.Set(text.Line(b.Trace().Name), kit.Plain)
	case b.Run() != nil:
		t.trace.Value.Set(text.Line(b.Run().Trace.Name), kit.Muted)
	default:
		t.trace.Value.Set("none", kit.Muted)
	}
	for name, dropdown := range t.knobs {
		k, tone := Knob(name), kit.Plain
		value := k.Get(&given)
		if setup != nil {
			value = cmp.Or(value, k.Get(&setup.Used))
		}
		words := kit.KnobText(k, cmp.Or(value, k.Default))
		switch {
		case name == "gpu" && setup != nil:
			words = describe.GPUs(setup)
		case name == "gpu":
			words = describe.GPUsAsked(&given)
		}
		if b.Blames(name) {
			tone = kit.Warn
		}
		dropdown.Value.Set(text.Line(words), tone)
	}
	t.updateRun()
	t.row.Layout.Layout(t.row.Objects, t.row.Size())
}

func (t *toolbar) updateRun() {
	b, run := t.b, t.b.Run()
	switch standing := b.Standing(); {
	case b.Live():
		t.timing.say("measuring", kit.Warn)
	case run == nil, !b.CanSave() && standing != workbench.Peeking:
		t.timing.Set("", nil)
	default:
		t.timing.Set(run.Timing, run.Summary.ExpectedError)
	}
	if b.Live() {
		restyle(t.start, "Stop", theme.MediaStopIcon(), widget.WarningImportance)
	} else {
		restyle(t.start, "Start", theme.MediaPlayIcon(), widget.HighImportance)
	}
	kit.SetVisible(t.start, b.Live() || b.Measures())
	if b.UpToDate() && b.Current().Entry != nil {
		restyle(t.save, "Saved", theme.ConfirmIcon(), widget.MediumImportance)
	} else {
		restyle(t.save, "Save", theme.DocumentSaveIcon(), widget.HighImportance)
	}
	kit.SetEnabled(t.save, b.CanSave())
}

func restyle(button *widget.Button, label string, icon fyne.Resource, importance widget.Importance) {
	if button.Text != label {
		button.Text, button.Icon, button.Importance = label, icon, importance
		button.Refresh()
	}
}
