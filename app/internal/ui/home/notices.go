package home

import (
	"cmp"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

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
		badge.Set(figure.Plural(count, "warning"), kit.Warn)
		kit.SetVisible(button, count > 0)
	}
	b.On(bench.RunChanged, update)
	update()
	return button
}

// blamed is the problem with the knobs if it names a key, and else "".
func blamed(b *bench.Bench, key string) string {
	if b.Blames(key) {
		return kit.KnobWords(b.Problem().Error())
	}
	return ""
}

// newPinChip says how the pinned run differs from the current one, and offers what can be done with it.
func newPinChip(b *bench.Bench) fyne.CanvasObject {
	badge := kit.NewBadge("", kit.Accent)
	chip := kit.NewPressable(badge, nil)
	chip.OnPressed = func() {
		kit.ShowMenu(chip, []*fyne.MenuItem{
			fyne.NewMenuItem("Go back to its knobs", func() { b.SetScenario(b.Pinned().Setup.Given) }),
			fyne.NewMenuItem("Unpin", func() { b.Pin(nil, nil) }),
		})
	}
	chip.OnHover = func(inside bool) {
		if b.Help(""); inside && b.Pinned() != nil && b.Run() != nil {
			b.Help("The pinned run has " + pinnedDifferences(b.Pinned(), b.Run()) + ".")
		}
	}
	update := func() {
		compared := b.Pinned() != nil && b.Run() != nil && b.Pinned() != b.Run()
		if compared {
			badge.Set("pinned: "+text.Shorten(pinnedDifferences(b.Pinned(), b.Run()), 22), kit.Accent)
		}
		kit.SetVisible(chip, compared)
	}
	b.On(bench.RunChanged|bench.PinChanged, update)
	update()
	return chip
}

func pinnedDifferences(pinned, run *result.Run) string {
	var parts []string
	if !pinned.Trace.SameTraffic(run.Trace) {
		parts = append(parts, "another trace")
	}
	for _, d := range scenario.Diff(&pinned.Setup.Given, &run.Setup.Given) {
		if k, err := scenario.Lookup(d.Name); err == nil {
			parts = append(parts, strings.ToLower(k.Label)+" "+kit.KnobText(k, cmp.Or(k.Get(&pinned.Setup.Used), "off")))
		} else {
			parts = append(parts, "other "+strings.Replace(d.Name, keySLO, "SLOs", 1))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "the same knobs")
}
