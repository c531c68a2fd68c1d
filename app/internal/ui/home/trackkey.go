package home

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/ui/kit"
)

// trackKey is the line under the sliders. It explains their paint, or why there is none, and keeps its height.
type trackKey struct {
	content  fyne.CanvasObject
	keys     *fyne.Container
	bare     *kit.Text // what the bare track means
	message  *kit.Text
	link     *kit.Pressable
	linkText *kit.Text

	tracks  *tracks
	setSLOs func()
}

const trackHelp = "Each block is a replay with the slider at that stop. Point at a stop, or press [ and ] on the " +
	"slider, for its figures. A bare stop is untried, and may meet the SLOs."

func newTrackKey(t *tracks, setSLOs func()) *trackKey {
	k := &trackKey{tracks: t, setSLOs: setSLOs, bare: kit.Caption("").Shrinking(), message: kit.Caption("").Shrinking()}
	k.keys = kit.Row(7,
		kit.MarkKey(kit.MarkMet, kit.Caption("SLOs met")), kit.MarkKey(kit.MarkMissed, kit.Caption("missed")),
		kit.MarkKey(kit.MarkRefused, kit.Caption("refused")), kit.Grow(1, kit.MarkKey(kit.MarkNone, k.bare)))
	k.linkText = kit.Caption("").In(kit.Accent)
	k.linkText.Style.Bold = true
	k.link = kit.NewPressable(kit.Inset(3, 0, k.linkText), nil)
	words := kit.NewPressable(container.NewStack(k.keys, k.message), func() { t.b.Help(trackHelp) })
	words.OnHover = t.b.Explain(trackHelp)
	k.content = kit.Height(17, kit.Row(0, kit.Grow(1, words), k.link))
	return k
}

// standing says why the key does not show, if it does not, and what can be done about that.
func (k *trackKey) standing() (string, kit.Action) {
	switch t := k.tracks; {
	case t.trace == nil:
		return "There is no trace to paint the tracks from.", kit.Action{}
	case t.b.Measures():
		return "Tracks are not painted for measured runs.", kit.Action{}
	case len(t.knobs.SLOs) == 0:
		return "No SLOs to paint on the tracks.", kit.Action{Label: "Set SLOs", Do: k.setSLOs}
	case t.costly && !t.insisted:
		return "Too costly for this trace.", kit.Action{Label: "Paint anyway", Do: func() { t.insist(true) }}
	case t.isOutOfDate():
		return "Grey tracks are out of date.", kit.Action{}
	case t.costly && !t.swept:
		return "Painting where SLOs are met…", kit.Action{Label: "Stop", Do: func() { t.insist(false) }}
	}
	return "", kit.Action{}
}

func (k *trackKey) update() {
	message, action := k.standing()
	if k.tracks.slot.Busy() {
		k.bare.SetText("painting…")
	} else {
		k.bare.SetText("untried")
	}
	k.linkText.SetText(action.Label)
	k.link.OnPressed = action.Do
	k.message.Say(message, kit.Muted)
	kit.SetVisible(k.keys, message == "")
	kit.SetVisible(k.link, action.Do != nil)
}
