package drills

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/diagnosis"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/diagnose"
	"tailroom/planner/drill"
)

// debrief marks an answer, and sets the learner's fix beside the best.
func (p *panel) debrief(d *drill.Drill, a drill.Answer, m *drill.Mark, again func()) fyne.CanvasObject {
	var phases []string
	for _, phase := range m.Phases {
		phases = append(phases, string(phase))
	}
	marks := kit.Tiles(
		verdict("Confirm", m.Sign, a.Sign, fmt.Sprintf("%s: %s → %s", m.Moved.Name, m.Moved.Yesterday, m.Moved.Today)),
		verdict("Locate", m.Phase, string(a.Phase), strings.Join(phases, " or ")),
		verdict("Explain", m.Cause, a.Cause.Title(), d.Incident.Fault.Cause().Title()),
		verdict("Fix", m.Fix, outcome(m.Theirs), m.FixVerdict()))
	open := widget.NewButton("Open it on the workbench", func() {
		p.b.Borrow(d.Trace)
		p.b.ShowRun(d.Today, d.Trace, nil)
		p.b.Pin(d.Yesterday, nil)
		p.b.Show("Replay")
	})
	score := kit.Heading(fmt.Sprintf("%d of 4. %s.", m.Score(), d.Incident)).Wrapped()
	head := kit.Row(8, kit.Grow(1, score), kit.Quiet("Try again", theme.NavigateBackIcon(), again), open)
	fixes := kit.Column(kit.Gap, fixCard("Your fix", m.Theirs))
	cards := kit.Row(kit.Gap, kit.Grow(1, kit.Card("The diagnosis", diagnosis.Steps(&m.Truth))), kit.Grow(1, fixes))
	if m.Truth.Fix != nil {
		fixes.Add(fixCard("The best fix found", m.Truth.Fix))
	}
	return container.NewVScroll(kit.Column(kit.Gap, head, marks, cards))
}

func verdict(step string, right bool, given, truth string) *kit.Stat {
	stat := kit.NewStat(step)
	if right {
		stat.Set(given, "Right: "+truth, kit.Accent)
	} else {
		stat.Set(given, "No: "+truth, kit.Warn)
	}
	return stat
}

func outcome(fix *diagnose.Fix) string {
	switch {
	case fix.Cures:
		return "cured it"
	case fix.Symptom.Direction() > 0:
		return "helped"
	case fix.Symptom.Direction() < 0:
		return "made it worse"
	}
	return "did not help"
}

func fixCard(title string, fix *diagnose.Fix) fyne.CanvasObject {
	if len(fix.Changes) == 0 {
		return kit.Card(title, kit.Column(6, kit.Paragraph("It left every setting as it was.")))
	}
	changes, summary := kit.Strong(diagnosis.FixTitle(fix)).Wrapped(), kit.Note(kit.KnobWords(fix.Summary))
	return kit.Card(title, kit.Column(6, changes, summary, diagnosis.Effects(fix)))
}
