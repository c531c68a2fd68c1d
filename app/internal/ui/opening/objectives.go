package opening

import (
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/slos"
	"tailroom/replay/scenario"
)

// objectives is the dialog's list of SLOs.
type objectives struct {
	content         fyne.CanvasObject
	changed, submit func()

	offer          slos.Offer
	choosers       []*slos.Chooser
	rows           *fyne.Container
	state, leftOut *kit.Text
}

func newObjectives(changed, submit func()) *objectives {
	o := &objectives{changed: changed, submit: submit, rows: kit.Column(8), state: kit.Note(""), leftOut: kit.Note("")}
	add := kit.Quiet("Add an SLO", theme.ContentAddIcon(), func() {
		c := o.add(slos.Draft{Metric: scenario.E2E})
		kit.Relayout(o.rows)
		kit.Focus(c.Limit)
		kit.Reveal(c.Content)
	})
	o.content = kit.Column(8, o.rows, kit.Row(0, add), o.state, o.leftOut)
	return o
}

// start lists some SLOs, or with none the two usual ones without their limits.
func (o *objectives) start(list []scenario.SLO, offer slos.Offer, leftOut []string) {
	o.offer, o.choosers, o.rows.Objects = offer, nil, nil
	for _, slo := range list {
		o.add(slos.DraftOf(slo))
	}
	if len(list) == 0 {
		o.add(slos.Draft{Metric: scenario.TTFT})
		o.add(slos.Draft{Metric: scenario.ITL})
	}
	if o.leftOut.Say("", kit.Warn); len(leftOut) > 0 {
		names := text.Line(strings.Join(leftOut, ", "))
		o.leftOut.Say("Left out, as this trace has no such requests: "+names+".", kit.Warn)
	}
}

func (o *objectives) add(draft slos.Draft) (c *slos.Chooser) {
	c = slos.NewChooser(draft, o.offer, kit.Quiet("", theme.CancelIcon(), func() {
		o.choosers = slices.DeleteFunc(o.choosers, func(other *slos.Chooser) bool { return other == c })
		o.rows.Remove(c.Content)
		kit.Relayout(o.rows)
		o.changed()
	}))
	c.OnChanged, c.Limit.OnSubmitted = o.changed, func(string) { o.submit() }
	o.choosers = append(o.choosers, c)
	o.rows.Add(c.Content)
	return c
}

// read gives the SLOs that have limits, and says under the list what follows from them.
func (o *objectives) read() (list []scenario.SLO, isValid bool) {
	isValid = true
	state, tone := "", kit.Muted
	for _, c := range o.choosers {
		slo, err := c.Draft().SLO()
		switch {
		case c.Draft().IsBlank():
		case err != nil: // which the row says
			isValid = false
		case slices.ContainsFunc(list, func(other scenario.SLO) bool { return other.Subject() == slo.Subject() }):
			state, tone = "Two rows limit "+text.Line(slo.Subject())+"; remove one.", kit.Warn
			isValid = false
		default:
			list = append(list, slo)
		}
	}
	if isValid && len(list) == 0 {
		state = "Without a limit, the charts show the latencies and nothing is judged. You can add SLOs later."
	}
	o.state.Say(state, tone)
	return list, isValid
}
