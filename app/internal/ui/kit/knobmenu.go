package kit

import (
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/replay/scenario"
)

// KnobMenu lists the values of a switch, a choice or a source, for a control that is on screen.
func KnobMenu(control fyne.CanvasObject, knob *scenario.Knob, current string, set func(text string)) []*fyne.MenuItem {
	item := func(label, value string) *fyne.MenuItem {
		return &fyne.MenuItem{Label: label, Checked: value == current, Action: func() { set(value) }}
	}
	items := []*fyne.MenuItem{item("Default ("+KnobText(knob, knob.Default)+")", "")}
	if knob.Kind == scenario.KindSource {
		items = append(items, fyne.NewMenuItem("From a file…", func() {
			OpenFile(windowOf(control), "Open a file for "+knob.Label, set)
		}))
	}
	var values []string
	if knob.Kind == scenario.KindBool {
		values = []string{"true", "false"}
	} else if knob.Choices != nil {
		values = knob.Choices()
	}
	if len(values) > 0 {
		items = append(items, fyne.NewMenuItemSeparator())
	}
	var choices []*fyne.MenuItem
	for _, value := range values {
		label := KnobText(knob, value)
		if knob.Kind == scenario.KindChoice && label != value {
			label += " (" + value + ")" // as a flag or a file spells it
		}
		choices = append(choices, item(label, value))
	}
	if knob.Name == "model" {
		choices = byFamily(choices)
	}
	return append(items, choices...)
}

// byFamily folds the models into a submenu for each leading word, since all of them would not fit a display.
// A large family has one for each version, and the smallest share one.
func byFamily(models []*fyne.MenuItem) (families []*fyne.MenuItem) {
	const minFamily, maxFamily = 3, 20
	words := func(model *fyne.MenuItem) (family, version string) {
		version, _, _ = strings.Cut(model.Label, "-")
		return strings.TrimRight(version, "0123456789."), version
	}
	sizes := map[string]int{}
	for _, model := range models {
		family, version := words(model)
		if sizes[family]++; version != family {
			sizes[version]++
		}
	}
	familyOf := func(model *fyne.MenuItem) string {
		family, version := words(model)
		if sizes[family] > maxFamily {
			return version
		}
		return family
	}
	others := &fyne.MenuItem{Label: "others", ChildMenu: &fyne.Menu{}}
	for _, model := range models {
		name, family := familyOf(model), others
		if i := slices.IndexFunc(families, func(f *fyne.MenuItem) bool { return f.Label == name }); i >= 0 {
			family = families[i]
		} else if sizes[name] >= minFamily {
			family = &fyne.MenuItem{Label: name, ChildMenu: &fyne.Menu{}}
			families = append(families, family)
		}
		family.ChildMenu.Items, family.Checked = append(family.ChildMenu.Items, model), family.Checked || model.Checked
	}
	if len(others.ChildMenu.Items) > 0 {
		families = append(families, others)
	}
	return families
}
