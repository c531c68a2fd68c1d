package home

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// sloEditor has a field for each SLO, with how the run did, and one more for adding another.
type sloEditor struct {
	b       *bench.Bench
	list    *fyne.Container
	rows    []*sloRow
	adder   *kit.Entry
	problem *kit.Text
}

type sloRow struct {
	entry    *kit.Entry
	observed *kit.Text
}

const sloHelp = "Write [CLASS:]ttft, itl, tpot or e2e with a percentile, as in long:ttft.p99=2s; or rejected=5%, cancelled=1% or throughput=2000."

// NewSLOEditor lists the workbench's SLOs for editing, with how the current run did.
func NewSLOEditor(b *bench.Bench) fyne.CanvasObject {
	e := &sloEditor{b: b, list: kit.Column(4), problem: kit.Note("")}
	e.adder = e.newEntry("add, as ttft.p99=2s", func(text string) {
		if e.put(-1, text) {
			e.adder.Display("")
		}
	})
	common := kit.Quiet("", theme.ContentAddIcon(), nil)
	common.OnTapped = func() {
		if e.adder.Edited() && e.adder.Text != "" {
			e.adder.Commit()
			return
		}
		kit.ShowMenu(common, e.suggestions())
	}
	b.On(bench.ScenarioChanged|bench.RunChanged, e.update)
	e.update()
	return kit.Column(4, e.list, kit.Row(2, kit.Grow(1, e.adder), common), e.problem)
}

func (e *sloEditor) newEntry(placeholder string, commit func(string)) *kit.Entry {
	entry := kit.NewEntry(placeholder)
	entry.OnCommit = commit
	entry.OnFocus = func(focused bool) {
		if e.b.Help(""); focused {
			e.b.Help(sloHelp)
			kit.Reveal(entry)
		}
	}
	return entry
}

func (e *sloEditor) suggestions() (items []*fyne.MenuItem) {
	texts := []string{"ttft.p99=2s", "itl.p99=100ms", "e2e.p95=30s", "rejected=1%", "throughput=1000"}
	if run := e.b.Run(); run != nil {
		for _, class := range run.Classes[:min(len(run.Classes), 6)] {
			texts = append(texts, class+":ttft.p99=2s", class+":itl.p99=100ms")
		}
	}
	for _, text := range texts {
		items = append(items, fyne.NewMenuItem(text, func() { e.put(-1, text) }))
	}
	return items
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
		e.problem.Say(err.Error(), kit.Bad)
		return false
	}
	e.update()
	return true
}

func (e *sloEditor) update() {
	slos := e.b.Scenario().SLOs
	for i := len(e.rows); i < len(slos); i++ {
		r := &sloRow{entry: e.newEntry("", func(text string) { e.put(i, text) }), observed: kit.Caption("").Shrinking()}
		r.observed.Align = fyne.TextAlignTrailing
		e.rows = append(e.rows, r)
		e.list.Add(kit.Row(2, kit.Grow(1, r.entry), kit.Width(50, r.observed), kit.Quiet("", theme.CancelIcon(), func() { e.put(i, "") })))
	}
	for i, r := range e.rows {
		if kit.SetVisible(e.list.Objects[i], i < len(slos)); i < len(slos) {
			r.show(slos[i], e.b.Run())
		}
	}
	kit.SetVisible(e.list, len(slos) > 0)
	e.problem.Say(blamed(e.b, keySLO), kit.Bad)
}

func (r *sloRow) show(slo scenario.SLO, run *result.Run) {
	if !r.entry.Edited() {
		r.entry.Display(slo.String())
	}
	observed, tone := "", kit.Bad
	if run != nil {
		if i := slices.IndexFunc(run.Summary.SLOs, func(v result.Verdict) bool { return v.SLO == slo }); i >= 0 {
			if observed = run.Summary.SLOs[i].Observed(); run.Summary.SLOs[i].Met {
				tone = kit.Good
			}
		}
	}
	r.observed.Set(observed, tone)
}
