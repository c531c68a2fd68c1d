package home

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/slos"
	"tailroom/app/internal/workbench"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// sloEditor has a field for each SLO, and one more for adding another.
type sloEditor struct {
	b            *bench.Bench
	showsVerdict bool
	list         *fyne.Container
	rows         []*sloRow
	adder        *kit.Entry
	problem      *kit.Text
}

type sloRow struct {
	entry             *kit.Entry
	observed, verdict *kit.Text
}

const sloHelp = "Type an SLO, such as ttft p99 < 2s, long:itl.p95=50ms or rejected < 1%. " +
	"Choose… builds one, and explains each term."

const (
	unserved     = "unserved"
	unservedHelp = " It is missed because too many requests were not served, however fast the others were."
)

// lacksService reports whether an SLO is missed without a figure, because requests were not served.
func lacksService(v *result.Verdict) bool { return !v.Met && v.Value == nil }

// NewSLOEditor lists the workbench's SLOs for editing, with how the run of the present knobs did.
func NewSLOEditor(b *bench.Bench) fyne.CanvasObject { return newSLOEditor(b, true) }

// NewSLOFields lists the workbench's SLOs for editing, without the figures of any run.
func NewSLOFields(b *bench.Bench) fyne.CanvasObject { return newSLOEditor(b, false) }

func newSLOEditor(b *bench.Bench, showsVerdict bool) fyne.CanvasObject {
	e := &sloEditor{b: b, showsVerdict: showsVerdict, list: kit.Column(4), problem: kit.Note("")}
	e.adder = e.newEntry(-1, "type ttft p99 < 2s")
	choose := kit.Quiet("Choose…", nil, func() {
		kit.CommitTyping(b.Window)
		slos.Ask(b.Window, slos.OfferFor(b.Trace(), b.Scenario()), func(slo scenario.SLO) { e.put(-1, slo.String()) })
	})
	b.On(workbench.ScenarioChanged, e.update)
	b.On(workbench.TraceChanged|workbench.RunChanged, e.showVerdicts)
	e.update()
	return kit.Column(4, e.list, kit.Row(2, kit.Grow(1, e.adder), choose), e.problem)
}

// newEntry is the field of the SLO at an index, or for -1 the one that adds.
func (e *sloEditor) newEntry(index int, placeholder string) *kit.Entry {
	entry := kit.NewEntry(placeholder)
	entry.OnCommit = func(text string) {
		if e.put(index, text) && index < 0 {
			entry.Display("")
		}
	}
	entry.OnFocus = func(focused bool) {
		if !focused {
			e.b.Help("")
			return
		}
		help := sloHelp
		if list := e.b.Scenario().SLOs; index >= 0 && index < len(list) {
			if help = slos.Sentence(list[index]); e.rows[index].verdict.Text == unserved {
				help += unservedHelp
			}
		}
		e.b.Help(help)
		kit.Reveal(entry)
	}
	return entry
}

// put replaces the SLO at an index, adds one for -1, and removes one for no text. It reports success.
func (e *sloEditor) put(index int, text string) bool {
	err := e.b.Edit(func(s *scenario.Scenario) error {
		if text == "" && index >= 0 && index < len(s.SLOs) {
			s.SLOs = slices.Delete(s.SLOs, index, index+1)
		}
		if text == "" {
			return nil
		}
		slo, err := scenario.ParseSLO(text)
		if err != nil {
			return err
		}
		taken := slices.IndexFunc(s.SLOs, func(o scenario.SLO) bool { return o.Subject() == slo.Subject() })
		switch {
		case index < 0 || index >= len(s.SLOs):
			s.AddSLO(slo)
		case taken >= 0 && taken != index:
			s.SLOs[taken] = slo
			s.SLOs = slices.Delete(s.SLOs, index, index+1)
		default:
			s.SLOs[index] = slo
		}
		return nil
	})
	if err != nil {
		e.problem.Say(err.Error(), kit.Warn)
		e.showVerdicts()
		return false
	}
	e.update()
	return true
}

func (e *sloEditor) addRow() {
	index := len(e.rows)
	r := &sloRow{entry: e.newEntry(index, ""), observed: kit.Caption("").Shrinking(), verdict: kit.Caption("")}
	r.observed.Squeeze, r.observed.Align, r.verdict.Align = true, fyne.TextAlignTrailing, fyne.TextAlignTrailing
	r.entry.OnChanged = func(string) { e.showVerdicts() }
	figures := kit.Width(54, kit.Column(0, r.observed, r.verdict))
	figures.Hidden = !e.showsVerdict
	e.rows = append(e.rows, r)
	remove := kit.Quiet("", theme.CancelIcon(), func() { e.put(index, "") })
	e.list.Add(kit.Row(2, kit.Grow(1, r.entry), figures, remove))
}

func (e *sloEditor) update() {
	list := e.b.Scenario().SLOs
	for len(e.rows) < len(list) {
		e.addRow()
	}
	for i, r := range e.rows {
		if kit.SetVisible(e.list.Objects[i], i < len(list)); i < len(list) && !r.entry.Edited() {
			r.entry.Display(list[i].String())
		}
	}
	kit.SetVisible(e.list, len(list) > 0)
	e.problem.Say(blamed(e.b, keySLO), kit.Warn)
	e.showVerdicts()
}

// showVerdicts gives a figure only to a field that spells an SLO of the run of the present knobs.
func (e *sloEditor) showVerdicts() {
	var verdicts []result.Verdict
	if e.showsVerdict && e.b.UpToDate() {
		verdicts = e.b.Run().Summary.SLOs
	}
	for _, r := range e.rows {
		observed, word, tone := "", "", kit.Muted
		i := slices.IndexFunc(verdicts, func(v result.Verdict) bool { return v.SLO.String() == r.entry.Text })
		if i >= 0 {
			observed, word, tone = verdicts[i].Observed(), "missed", kit.Missed
			switch {
			case verdicts[i].Met:
				word, tone = "met", kit.Met
			case lacksService(&verdicts[i]):
				observed, word = "missed:", unserved
			}
		}
		r.observed.Set(observed, tone)
		r.verdict.Set(word, tone)
	}
}
