package home

import (
	"fyne.io/fyne/v2"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine/steptime"
	"tailroom/replay/result"
)

// TimingBadge says where times come from and how far to trust them. A hover or a click gives the basis.
type TimingBadge struct {
	*kit.Pressable
	badge *kit.Badge
	trust string
}

// NewTimingBadge returns a badge that is hidden until it is given a timing.
func NewTimingBadge(b *bench.Bench) *TimingBadge {
	t := &TimingBadge{badge: kit.NewBadge("", kit.Muted)}
	t.Pressable = kit.NewPressable(t.badge, func() {
		if t.trust != "" {
			kit.ShowDialog(b.Window, "How far to trust this", fyne.NewSize(560, 220), kit.Paragraph(t.trust), "Close")
		}
	})
	t.OnHover = b.HelpOn(func() string { return t.trust })
	t.say("", kit.Muted)
	return t
}

// Set shows a timing with its expected error, which may be nil. The empty timing hides the badge.
func (t *TimingBadge) Set(timing result.Timing, expected *steptime.ExpectedError) {
	tone := kit.Muted
	switch {
	case timing == result.Measured:
		tone = kit.Accent
	case timing == result.PoorlyCalibrated, expected != nil && !expected.Checked:
		tone = kit.Warn
	case timing == result.Calibrated:
		tone = kit.Accent
	}
	t.say(describe.Timing(timing, expected), tone)
	t.trust = describe.ExpectedError(expected)
}

func (t *TimingBadge) say(words string, tone kit.Tone) {
	t.trust = ""
	t.badge.Set(words, tone)
	kit.SetVisible(t.Pressable, words != "")
}
