// Package tryengine is "Try it on my engine": a dialog that shows the commands which
// would start the user's own engine, and one that follows them and shows what they measured.
//
// The engine, its weights and its flags come from the first dialog alone. They are
// remembered until the window closes, and are never stored with the session.
package tryengine

import (
	"errors"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/local"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

const (
	title = "Try it on my engine"
	// Label is on every button and menu item that opens the dialog.
	Label = title + "…"
)

// Show offers to measure the pinned settings, if there are any, and the present ones.
func Show(b *bench.Bench) {
	kit.CommitTyping(b.Window)
	settings := []local.Setting{{Name: "present", Scenario: b.Scenario()}}
	if pinned := b.Pinned(); pinned != nil {
		settings = []local.Setting{{Name: "pinned", Scenario: pinned.Setup.Given}, settings[0]}
	}
	offer(b, b.Trace(), settings)
}

// Propose offers to measure the present settings and those that a search or a diagnosis proposes.
func Propose(b *bench.Bench, tr *trace.Trace, present, proposed scenario.Scenario) {
	offer(b, tr, []local.Setting{{Name: "present", Scenario: present}, {Name: "proposed", Scenario: proposed}})
}

// Gate is the bench.Gate of the local executor. The dialog runs the engine itself.
func Gate(b *bench.Bench, _ func(workbench.Runner)) { Show(b) }

// Button is the button that opens the dialog, on any screen.
func Button(open func()) *widget.Button {
	return widget.NewButtonWithIcon(Label, theme.MediaPlayIcon(), open)
}

// NewButton is the Replay screen's button.
func NewButton(b *bench.Bench) fyne.CanvasObject { return Button(func() { Show(b) }) }

func offer(b *bench.Bench, tr *trace.Trace, settings []local.Setting) {
	switch {
	case tr == nil:
		b.Fail(errors.New("there is no trace to send to an engine; open one first"))
	case b.Live():
		b.Fail(errors.New("a measured run is in progress; stop it first"), kit.Action{Label: "Stop", Do: b.Stop})
	case b.Trying.Busy():
		b.Banner.Say(kit.Warn, "The last engine is still being stopped. Try again in a moment.")
	default:
		showPreview(b, tr, settings)
	}
}

func monospace(words string) *kit.Text {
	text := kit.Paragraph(words)
	text.Style.Monospace = true
	return text
}
