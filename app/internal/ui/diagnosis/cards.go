package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/tryengine"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
	"tailroom/planner/trial"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// fixActions are what can be done with a fix.
type fixActions struct{ apply, try func(*diagnose.Fix) }

// findingCard has the first three steps on the left and the fourth on the right.
func findingCard(index int, f *diagnose.Finding, do fixActions) fyne.CanvasObject {
	head := kit.Row(8, kit.Heading(fmt.Sprintf("%d. %s", index+1, f.Cause.Title())))
	if f.Phase != "" {
		head.Add(kit.NewBadge("slow in "+string(f.Phase), kit.Warn))
	}
	if f.Inferred {
		head.Add(kit.NewBadge("from a model replay", kit.Muted))
	}
	if f.CapacityShort {
		head.Add(kit.NewBadge("capacity is short", kit.Warn))
	}
	return kit.NewSurface(kit.Inset(14, 10, kit.Row(16,
		kit.Grow(1, kit.Column(8, head, Steps(f))), kit.Grow(1.15, fixColumn(f, do)))))
}

// Steps shows how a finding was confirmed, located and explained.
func Steps(f *diagnose.Finding) fyne.CanvasObject {
	confirm, explain := step("Confirm"), step("Explain", kit.Paragraph(kit.KnobWords(f.Summary)))
	for _, s := range f.Symptoms[:min(len(f.Symptoms), 3)] {
		confirm.Add(kit.Paragraph(s.Sentence()))
	}
	for _, evidence := range f.Evidence {
		explain.Add(kit.Note(kit.KnobWords(evidence)))
	}
	locate := step("Locate", Figures("a request's mean time in", kit.Muted, "usual ones", "slow ones"))
	if len(f.Phases) == 0 {
		locate = step("Locate", kit.Note(f.Location()))
	}
	for _, p := range f.Phases {
		tone := kit.Plain
		if p.Phase == f.Phase {
			tone = kit.Warn
		}
		locate.Add(Figures(string(p.Phase), tone, p.Usual.String(), p.Slow.String()))
	}
	return kit.Column(10, confirm, locate, explain)
}

func step(name string, content ...fyne.CanvasObject) *fyne.Container {
	title := kit.Caption(name).In(kit.Accent)
	title.Style.Bold = true
	return kit.Column(3, append([]fyne.CanvasObject{title}, content...)...)
}

// Figures is a line with a figure before and after, the second in a tone. A muted line is a heading.
func Figures(label string, tone kit.Tone, before, after string) *fyne.Container {
	const width = 70
	texts := []*kit.Text{kit.Paragraph(label), kit.Label(before).In(kit.Muted), kit.Strong(after).In(tone)}
	if tone == kit.Muted {
		texts = []*kit.Text{kit.Note(label), kit.Caption(before), kit.Caption(after)}
	}
	for _, value := range texts[1:] {
		value.Align, value.Shrink, value.Squeeze = fyne.TextAlignTrailing, true, true
	}
	return kit.Row(4, kit.Grow(1, texts[0]), kit.Width(width, texts[1]), kit.Width(width, texts[2]))
}

// Judged is Figures with a word, such as met or better, after the second figure.
func Judged(label string, tone kit.Tone, before, after, word string) fyne.CanvasObject {
	line := Figures(label, tone, before, after)
	line.Add(kit.Width(42, kit.Caption(word).In(tone)))
	return line
}

// FixTitle lists a fix's changes under the window's names for the knobs.
func FixTitle(fix *diagnose.Fix) string {
	var changes []string
	for _, c := range fix.Changes {
		if knob, err := scenario.Lookup(c.Knob); err == nil {
			c.Knob, c.From, c.To = kit.KnobName(knob), kit.KnobText(knob, c.From), kit.KnobText(knob, c.To)
		}
		changes = append(changes, c.String())
	}
	return strings.Join(changes, ", ")
}

func fixColumn(f *diagnose.Finding, do fixActions) fyne.CanvasObject {
	advice := kit.Strong(adviceWords(f)).Wrapped()
	column := step("Fix", advice)
	if fix := f.Fix; fix != nil {
		apply := kit.Primary("Apply", theme.ConfirmIcon(), func() { do.apply(fix) })
		column = step("Fix and verify", kit.Row(8, kit.Grow(1, advice), apply),
			kit.Note(kit.KnobWords(fix.Summary)), means(fix))
		if len(fix.SLOs) > 0 {
			column.Add(kit.Inset(0, 4, verdicts(fix)))
		}
		column.Add(kit.Inset(0, 4, Effects(fix)))
		column.Add(kit.Row(0, tryengine.Button(func() { do.try(fix) })))
	}
	for i := range f.Alternatives {
		other := &f.Alternatives[i]
		words := kit.Column(1, kit.Paragraph("Or "+FixTitle(other)), kit.Note(kit.KnobWords(other.Summary)))
		if len(other.SLOs) > 0 {
			line := kit.Note(describe.FixVerdicts(other))
			if slices.ContainsFunc(other.SLOs, func(v result.Verdict) bool { return !v.Met }) {
				line.In(kit.Missed)
			}
			words.Add(line)
		}
		words.Add(means(other))
		column.Add(kit.Inset(0, 2, kit.Row(8, kit.Grow(1, words), widget.NewButton("Apply", func() { do.apply(other) }))))
	}
	return column
}

// adviceWords is a finding's advice under the window's names for the knobs.
func adviceWords(f *diagnose.Finding) string {
	before, settings, found := strings.Cut(f.Advice, "Set ")
	if !found || f.Fix == nil {
		return kit.KnobWords(f.Advice)
	}
	for _, c := range f.Fix.Changes {
		if knob, err := scenario.Lookup(c.Knob); err == nil && c.To != "" {
			settings = strings.Replace(settings, c.Knob+" "+c.To, kit.KnobName(knob)+" to "+kit.KnobText(knob, c.To), 1)
		}
	}
	return kit.KnobWords(before + "Set " + settings)
}

func means(fix *diagnose.Fix) fyne.CanvasObject {
	line := kit.Note(describe.FixMeans(fix))
	if fix.Support != trial.StockFlags {
		line.In(kit.Warn)
	}
	return line
}

// verdicts shows each SLO without and with a fix.
func verdicts(fix *diagnose.Fix) fyne.CanvasObject {
	lines := kit.Column(1, Judged("SLO", kit.Muted, "before", "after", ""))
	for _, row := range describe.FixSLOs(fix).Rows {
		tone := kit.Met
		if row.Missed {
			tone = kit.Missed
		}
		lines.Add(Judged(row.Cell(0), tone, row.Cell(1), row.Cell(3), strings.ToLower(row.Cell(4))))
	}
	return lines
}

// Effects shows what a fix gains and costs each class.
func Effects(fix *diagnose.Fix) fyne.CanvasObject {
	lines := kit.Column(1, Judged("replayed, "+string(fix.Timing), kit.Muted, "before", "after", ""))
	for _, e := range fix.Effects {
		if e.Shown() {
			word := [...]string{"worse", "", "better"}[e.Direction()+1]
			const rate = " tokens/s" // too wide for a column, so it follows the name
			name, before := e.Gauge.String(), e.Format(e.Before)
			if strings.HasSuffix(before, rate) {
				name += "," + rate
			}
			before, after := strings.TrimSuffix(before, rate), strings.TrimSuffix(e.Format(e.After), rate)
			lines.Add(Judged(name, kit.Plain, before, after, word))
		}
	}
	return lines
}

func promisesCard(promises []diagnose.Promise) fyne.CanvasObject {
	lines := kit.Column(4)
	for _, p := range promises {
		tone := kit.Plain
		if !p.Within.Known() {
			tone = kit.Warn
		}
		lines.Add(kit.Row(8, kit.Width(140, kit.Label(diagnose.Group{Class: p.Class}.String()).Shrinking()),
			kit.Grow(1, kit.Strong(p.Summary).In(tone).Shrinking()), kit.Caption("from "+figure.Plural(p.Admitted, "admitted request"))))
	}
	return kit.Card("The first token that can be promised at this load", lines)
}
