package home

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
)

// newBadge is no higher than a caption, so that beside one it comes and goes without moving anything.
func newBadge(label string, tone kit.Tone) (*kit.Surface, *kit.Text) {
	words := kit.Caption(label).In(tone)
	words.Style.Bold = true
	badge := kit.NewSurface(kit.Inset(9, 0, words))
	badge.Tone = tone
	return badge, words
}

// newPeekTag says when the pinned run shows in place of the current one.
func newPeekTag(b *bench.Bench) fyne.CanvasObject {
	badge, _ := newBadge("The pinned run", kit.Accent)
	badge.Hidden = true
	b.On(workbench.RunChanged|workbench.StandingChanged, func() {
		kit.SetVisible(badge, b.Standing() == workbench.Peeking)
	})
	return badge
}

// newWarnings is a button that counts the run's warnings and lists them.
func newWarnings(b *bench.Bench) fyne.CanvasObject {
	badge, words := newBadge("", kit.Warn)
	warnings := func() (all []string) {
		if b.Run() == nil {
			return nil
		}
		for _, warning := range b.Run().Summary.Warnings {
			all = append(all, text.Sentence(kit.WarningWords(warning)))
		}
		return all
	}
	button := kit.NewPressable(badge, func() {
		list := kit.Column(10)
		for _, warning := range warnings() {
			list.Add(kit.Paragraph(warning))
		}
		kit.ShowDialog(b.Window, "Warnings about this run", fyne.NewSize(600, 320), container.NewVScroll(list), "Close")
	})
	button.OnHover = b.HelpOn(func() string { return strings.Join(warnings(), " ") })
	update := func() {
		count := 0
		if b.Run() != nil {
			count = len(b.Run().Summary.Warnings)
		}
		words.SetText(figure.Plural(count, "warning"))
		kit.SetVisible(button, count > 0)
		kit.Relayout(words)
	}
	b.On(workbench.RunChanged, update)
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
