package home

import (
	"cmp"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// pinButton stays pressed while a run is pinned, and says how that run differs from the present knobs.
// Its width is fixed, since what it says changes during a drag.
type pinButton struct {
	*kit.Pressable
	b           *bench.Bench
	title, what *kit.Text
}

const pinTextWidth = 96

func newPinButton(b *bench.Bench) fyne.CanvasObject {
	p := &pinButton{b: b, title: kit.Caption(""), what: kit.Caption("")}
	p.title.Style.Bold = true
	words := kit.Width(pinTextWidth, kit.Column(-2, p.title, p.what))
	p.Pressable = kit.NewPressable(kit.Inset(6, 1, kit.Row(4, kit.Icon(kit.Icons().Pin), words)), p.pressed)
	p.Boxed = true
	p.OnHover = b.HelpOn(p.help)
	b.On(workbench.ScenarioChanged|workbench.RunChanged|workbench.PinChanged, p.update)
	p.update()
	return p.Pressable
}

// TogglePin pins the current run, or takes the pin away if that run has it.
func TogglePin(b *bench.Bench) {
	switch {
	case b.Pinned() == b.Run():
		b.Pin(nil, nil)
	case b.PinCurrent():
		b.Notify("Pinned. Turn a knob: this run stays on the charts, dashed, and each figure shows its change.")
	default:
		b.Notify("There is no run of these knobs to pin.")
	}
}

func (p *pinButton) pressed() {
	b := p.b
	unpin := func() { b.Pin(nil, nil) }
	switch {
	case b.Pinned() == nil:
		TogglePin(b)
	case len(p.differences()) == 0:
		unpin()
	default:
		kit.ShowMenu(p.Pressable, []*fyne.MenuItem{
			fyne.NewMenuItem("Unpin", unpin),
			{Label: "Pin this run instead", Disabled: !b.UpToDate(), Action: func() { b.PinCurrent() }},
			fyne.NewMenuItem("Go back to the pinned knobs", func() { b.SetScenario(b.Pinned().Setup.Given) }),
		})
	}
}

func (p *pinButton) help() string {
	switch differences := p.differences(); {
	case p.b.Pinned() == nil:
		return "Pin this run, to compare the next ones with it."
	case len(differences) == 0:
		return "The pinned run has these knobs. Turn one to compare, or click to unpin."
	default:
		return "The pinned run has " + strings.Join(differences, ", ") + "."
	}
}

func (p *pinButton) update() {
	title, what, tone := "Pin", "to compare", kit.Plain
	isPinned := p.b.Pinned() != nil
	if isPinned {
		title, what, tone = "Pinned", fewWords(p.differences()), kit.Accent
	}
	p.title.Set(title, tone)
	p.what.Set(what, max(tone, kit.Muted))
	if p.Selected != isPinned {
		p.Selected = isPinned
		p.Refresh()
	}
}

// fewWords is the fullest account of some differences that fits the button.
func fewWords(differences []string) string {
	if len(differences) == 0 {
		return "these knobs"
	}
	accounts, shortest := []string{strings.Join(differences, ", ")}, "1 difference"
	if n := len(differences); n > 1 {
		accounts = append(accounts, fmt.Sprintf("%s, %d more", differences[0], n-1))
		shortest = fmt.Sprintf("%d differences", n)
	}
	for _, account := range accounts {
		if fyne.MeasureText(account, theme.CaptionTextSize(), fyne.TextStyle{}).Width <= kit.Scaled(pinTextWidth) {
			return account
		}
	}
	return shortest
}

// differences lists what the pinned run has in place of the present trace and knobs.
func (p *pinButton) differences() (parts []string) {
	pinned, given := p.b.Pinned(), p.b.Scenario()
	if pinned == nil {
		return nil
	}
	if run := p.b.Run(); run != nil && !pinned.Trace.SameTraffic(run.Trace) {
		parts = append(parts, "another trace")
	}
	for _, d := range scenario.Diff(&pinned.Setup.Given, &given) {
		k, err := scenario.Lookup(d.Name)
		if err != nil {
			parts = append(parts, "other "+strings.Replace(d.Name, keySLO, "SLOs", 1))
			continue
		}
		value := text.Line(kit.KnobText(k, cmp.Or(k.Get(&pinned.Setup.Used), "off")))
		if k.Name != "model" && k.Name != "gpu" { // whose values say what they are
			value = k.Label + " " + value
		}
		parts = append(parts, value)
	}
	return parts
}
