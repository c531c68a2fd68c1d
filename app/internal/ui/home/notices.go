package home

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
)

// newNotices is a line that says when the charts are not of the present knobs.
func newNotices(b *bench.Bench) fyne.CanvasObject {
	label := kit.Label("").Shrinking()
	button := kit.Quiet("", nil, nil)
	line := kit.NewSurface(kit.Inset(10, 1, kit.Height(29, kit.Row(8, kit.Grow(1, label), button))))
	update := func() {
		message, tone, action := staleness(b)
		label.SetText(message)
		line.Tone, button.Text, button.OnTapped, button.Hidden = tone, action.Label, action.Do, action.Do == nil
		if kit.SetVisible(line, message != ""); message != "" {
			line.Refresh()
		}
	}
	b.On(bench.TraceChanged|bench.ScenarioChanged|bench.RunChanged|bench.StatusChanged, update)
	update()
	return line
}

func staleness(b *bench.Bench) (string, kit.Tone, kit.Action) {
	switch {
	case b.UpToDate() || b.Live():
	case b.Problem() != nil && b.CanUndo():
		return "Not replayed: " + b.Problem().Error(), kit.Bad, kit.Action{Label: "Undo", Do: b.Undo}
	case b.Problem() != nil:
		return "Not replayed: " + b.Problem().Error(), kit.Bad, kit.Action{}
	case b.Busy():
	case b.Trace() == nil && b.Run() != nil:
		return "This run was saved without its trace, so other knobs cannot be replayed.", kit.Warn, kit.Action{Label: "Open a trace…", Do: b.ChooseTrace}
	case b.Trace() == nil:
		return "Drop a trace on the window, or open one.", kit.Accent, kit.Action{Label: "Open a trace…", Do: b.ChooseTrace}
	case b.Measures():
		return "These knobs have not been measured. Nothing runs until you start it.", kit.Accent, kit.Action{Label: "Start…", Do: b.Start}
	default:
		return "These knobs have not been replayed.", kit.Warn, kit.Action{Label: "Replay", Do: b.Start}
	}
	return "", kit.Muted, kit.Action{}
}

// newWarnings is a button that counts the run's warnings and lists them.
func newWarnings(b *bench.Bench) fyne.CanvasObject {
	badge := kit.NewBadge("", kit.Warn)
	button := kit.NewPressable(badge, func() {
		list := kit.Column(10)
		for _, warning := range b.Run().Summary.Warnings {
			list.Add(kit.Paragraph(warning))
		}
		kit.ShowDialog(b.Window, "Warnings about this run", fyne.NewSize(600, 320), container.NewVScroll(list), "Close")
	})
	button.OnHover = func(inside bool) {
		if b.Help(""); inside && b.Run() != nil {
			b.Help(strings.Join(b.Run().Summary.Warnings, "; "))
		}
	}
	update := func() {
		count := 0
		if b.Run() != nil {
			count = len(b.Run().Summary.Warnings)
		}
		badge.Set(text.Plural(count, "warning"), kit.Warn)
		kit.SetVisible(button, count > 0)
	}
	b.On(bench.RunChanged, update)
	update()
	return button
}

// blamed is the problem with the knobs if it names a key, and else "".
func blamed(b *bench.Bench, key string) string {
	if b.Blames(key) {
		return b.Problem().Error()
	}
	return ""
}
