package slos

import (
	"cmp"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
)

// Chooser is a row of controls that builds one SLO, over a line that says what it means.
type Chooser struct {
	Content   fyne.CanvasObject
	Limit     *kit.Entry
	OnChanged func()

	draft                 Draft
	offer                 Offer
	who, what, percentile *kit.Dropdown
	direction, meaning    *kit.Text
}

const (
	everyone        = "All requests"
	usualPercentile = 99
)

// NewChooser starts from a draft. Any further controls end the row.
func NewChooser(draft Draft, offer Offer, further ...fyne.CanvasObject) *Chooser {
	c := &Chooser{
		Limit: kit.NewEntry("no limit"), OnChanged: func() {}, draft: draft, offer: offer,
		direction: kit.Label(""), meaning: kit.Caption("").Shrinking(),
	}
	c.draft.Percentile = cmp.Or(draft.Percentile, usualPercentile)
	c.who, c.what = kit.NewDropdown("", c.classMenu), kit.NewDropdown("", c.metricMenu)
	c.percentile = kit.NewDropdown("", c.percentileMenu)
	c.Limit.Display(draft.Limit)
	c.Limit.OnChanged = func(typed string) { c.change(func(d *Draft) { d.Limit = typed }) }
	row := kit.Row(5, kit.Grow(1, c.who), kit.Width(112, c.what), kit.Width(78, c.percentile),
		kit.Width(50, c.direction), kit.Width(76, c.Limit))
	row.Objects = append(row.Objects, further...)
	c.Content = kit.Column(1, row, kit.Inset(2, 0, c.meaning))
	c.display()
	return c
}

// Draft is what has been chosen.
func (c *Chooser) Draft() Draft { return c.draft }

func (c *Chooser) change(edit func(*Draft)) {
	edit(&c.draft)
	c.display()
	c.OnChanged()
}

func (c *Chooser) item(name, meaning string, isChosen bool, edit func(*Draft)) *fyne.MenuItem {
	if meaning != "" {
		name += ": " + meaning
	}
	return &fyne.MenuItem{Label: name, Checked: isChosen, Action: func() {
		c.change(edit)
		kit.Focus(c.Limit)
	}}
}

func (c *Chooser) classMenu() []*fyne.MenuItem {
	items := []*fyne.MenuItem{c.item(everyone, "", c.draft.Class == "", func(d *Draft) { d.Class = "" })}
	for _, class := range c.offer.Classes {
		name, choose := text.Shorten(text.Line(class.Name), 50), func(d *Draft) { d.Class = class.Name }
		items = append(items, c.item(name, members(class), c.draft.Class == class.Name, choose))
	}
	return items
}

func (c *Chooser) metricMenu() (items []*fyne.MenuItem) {
	for _, t := range terms {
		if c.offer.Allows(scenario.SLO{Metric: t.metric}) {
			choose := func(d *Draft) { d.Metric = t.metric }
			items = append(items, c.item(t.name, t.meaning, c.draft.Metric == t.metric, choose))
		}
	}
	return items
}

func (c *Chooser) percentileMenu() (items []*fyne.MenuItem) {
	for _, p := range []float64{50, 90, 95, 99, 99.9, 100} {
		meaning := strings.TrimSuffix(share(p), " of") + " must be within the limit"
		choose := func(d *Draft) { d.Percentile = p }
		items = append(items, c.item(percentileName(p), strings.ToLower(meaning), c.draft.Percentile == p, choose))
	}
	return items
}

func (c *Chooser) display() {
	d, t := c.draft, termOf(c.draft.Metric)
	c.who.Value.SetText(cmp.Or(text.Line(d.Class), everyone))
	c.what.Value.SetText(t.name)
	c.percentile.Value.SetText(percentileName(d.Percentile))
	kit.SetVisible(c.percentile, d.Metric.IsLatency())
	if c.direction.SetText("at most"); d.Metric == scenario.Throughput {
		c.direction.SetText("at least")
	}
	switch slo, err := d.SLO(); {
	case d.IsBlank():
		c.meaning.Set(t.name+": "+t.meaning+". Give a limit, such as "+t.example+".", kit.Muted)
	case err != nil:
		c.meaning.Set(text.Sentence(err.Error()), kit.Warn)
	default:
		c.meaning.Set(Sentence(slo), kit.Muted)
	}
}

// Ask opens a dialog that builds one SLO.
func Ask(w fyne.Window, offer Offer, add func(scenario.SLO)) {
	c := NewChooser(Draft{Metric: scenario.TTFT}, offer)
	var dialog *kit.Dialog
	accept := func() {
		if slo, err := c.draft.SLO(); err == nil {
			dialog.Close()
			add(slo)
		}
	}
	button := kit.Primary("Add", nil, accept)
	c.OnChanged = func() {
		_, err := c.draft.SLO()
		kit.SetEnabled(button, err == nil)
	}
	c.OnChanged()
	c.Limit.OnSubmitted = func(string) { accept() }
	about := kit.Paragraph("An SLO, or service-level objective, is a limit that a run meets or misses.").In(kit.Muted)
	dialog = kit.ShowDialog(w, "Add an SLO", fyne.NewSize(540, 0), kit.Column(10, about, c.Content), "Cancel", button)
	w.Canvas().Focus(c.Limit)
}
