package planning

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
)

const formWidth = 264

// form makes a screen's own controls, so that it can say what they hold and put that back.
type form struct {
	b       *bench.Bench
	fields  []field
	changed func()
}

// field is the value of one control, in words.
type field struct {
	label string
	get   func() string
	set   func(string)
}

func (f *form) add(label string, get func() string, set func(string)) {
	f.fields = append(f.fields, field{label, get, set})
}

func (f *form) values() (values []searches.Field) {
	for _, field := range f.fields {
		values = append(values, searches.Field{Label: field.label, Value: field.get()})
	}
	return values
}

func (f *form) restore(values []searches.Field) {
	for i, field := range f.fields {
		if field.get() != values[i].Value {
			field.set(values[i].Value)
		}
	}
	f.changed()
}

// column puts controls under the workbench's SLOs.
func (f *form) column(controls ...fyne.CanvasObject) fyne.CanvasObject {
	assumed := kit.Note("With none, a chat's SLOs are assumed.")
	follow := func() { kit.SetVisible(assumed, len(f.b.Scenario().SLOs) == 0) }
	f.b.On(workbench.ScenarioChanged, follow)
	follow()
	slos := []fyne.CanvasObject{kit.Strong("SLOs"), home.NewSLOFields(f.b), assumed}
	list := kit.Column(4, append(slos, controls...)...)
	return kit.NewSurface(kit.Inset(1, 3, container.NewVScroll(kit.Inset(9, 6, list))))
}

func section(title string) fyne.CanvasObject { return kit.Inset(0, 3, kit.Strong(title)) }

// checkBox is a box with help.
type checkBox struct {
	widget.Check
	explain func(on bool)
}

func (c *checkBox) MouseIn(e *desktop.MouseEvent) {
	c.Check.MouseIn(e)
	c.explain(true)
}

func (c *checkBox) MouseOut() {
	c.Check.MouseOut()
	c.explain(false)
}

func (f *form) check(label, help string) *checkBox {
	box := &checkBox{explain: f.b.Explain(help)}
	box.Text, box.OnChanged = label, func(bool) { f.changed() }
	box.ExtendBaseWidget(box)
	get := func() string { return map[bool]string{true: "on", false: "off"}[box.Checked] }
	f.add("“"+label+"”", get, func(value string) { box.SetChecked(value == "on") })
	return box
}

// searchBox lets a search vary some knobs while it is ticked, and otherwise holds them.
type searchBox struct {
	*checkBox
	knobs []string
}

func (f *form) searchBox(label string, knobs ...string) searchBox {
	help := kit.KnobHelp(home.Knob(knobs[0]))
	if len(knobs) > 1 {
		var named []string
		for _, name := range knobs {
			k := home.Knob(name)
			named = append(named, k.Label+" (--"+k.Flag()+")")
		}
		help = "Searches " + figure.And(named) + "."
	}
	box := f.check(label, help)
	box.Checked = true
	return searchBox{box, knobs}
}

// option is one entry of a choice.
type option[T comparable] struct {
	label string
	value T
}

// newChoice is a dropdown that sets a variable, which starts at the first option.
func newChoice[T comparable](f *form, label, help string, chosen *T, options ...option[T]) *kit.Dropdown {
	dropdown := kit.NewDropdown(label, nil)
	take := func(label string) {
		*chosen = options[slices.IndexFunc(options, func(o option[T]) bool { return o.label == label })].value
		dropdown.Value.SetText(label)
	}
	dropdown.OnHover, dropdown.Items = f.b.Explain(help), func() (items []*fyne.MenuItem) {
		for _, o := range options {
			items = append(items, &fyne.MenuItem{Label: o.label, Checked: o.value == *chosen, Action: func() {
				take(o.label)
				f.changed()
			}})
		}
		return items
	}
	take(options[0].label)
	f.add("“"+label+"”", func() string { return dropdown.Value.Text }, take)
	return dropdown
}
