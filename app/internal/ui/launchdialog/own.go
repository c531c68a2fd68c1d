package launchdialog

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/launch"
	"tailroom/replay/fromlog"
)

// ownCommand takes the user's own command to start from, and says what a command lacks without it.
type ownCommand struct {
	b       *bench.Bench
	use     *widget.Check
	notice  *fyne.Container
	lacks   *kit.Text
	refusal *kit.Text
	paste   *widget.Button
}

func newOwnCommand(b *bench.Bench, changed func()) *ownCommand {
	o := &ownCommand{b: b, lacks: kit.Paragraph(""), refusal: kit.Note("")}
	o.use = widget.NewCheck("Start from my own command", func(bool) { changed() })
	o.use.Checked, o.use.Hidden = b.Origin != nil, b.Origin == nil
	o.paste = widget.NewButtonWithIcon("Paste my command", theme.ContentPasteIcon(), func() {
		pasted, err := fromlog.Read("pasted text", ".", strings.NewReader(fyne.CurrentApp().Clipboard().Content()))
		if err != nil {
			o.refusal.Say("Copy your vllm serve command first. "+text.Sentence(err.Error()), kit.Warn)
			o.notice.Refresh()
			return
		}
		b.Origin, o.use.Checked = pasted, true
		kit.SetVisible(o.use, true)
		o.use.Refresh()
		changed()
	})
	o.notice = kit.Column(6, o.lacks, kit.Row(0, o.paste), o.refusal)
	return o
}

// origin is the command to start from, or nil.
func (o *ownCommand) origin() *fromlog.Import {
	if !o.use.Checked {
		return nil
	}
	return o.b.Origin
}

// show gives the notice for an export, which may be nil, unless that is an edit of the user's own text.
func (o *ownCommand) show(x *launch.Export, canEdit bool) {
	words := "This command is built from the knobs alone. Your other flags, such as the port and API keys, " +
		"are not in it."
	switch {
	case !canEdit:
		words += " Add them by hand."
	case o.b.Origin != nil && !o.use.Checked:
		words += " To keep them, tick “" + o.use.Text + "”."
	default:
		words += " To keep them, copy your command and paste it here. It is never stored, so a restart forgets it."
	}
	o.lacks.Say(words, kit.Warn)
	o.refusal.Say("", kit.Warn)
	kit.SetVisible(o.paste, canEdit)
	kit.SetVisible(o.notice, x != nil && (x.Edit == nil || x.Edit.Text == ""))
}
