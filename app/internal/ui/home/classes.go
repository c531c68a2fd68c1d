package home

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/slos"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// newClassEditor lists the scenario's classes; pressing one edits it.
func newClassEditor(b *bench.Bench) fyne.CanvasObject {
	list, problem := kit.Column(2), kit.Note("")
	var listed []scenario.Class
	update := func() {
		problem.Say(blamed(b, keyClasses), kit.Warn)
		classes := b.Scenario().Classes
		if len(list.Objects) > 0 && slices.Equal(classes, listed) {
			return
		}
		listed, list.Objects = classes, nil
		for i, class := range classes {
			list.Add(classRow(b, i, class))
		}
		if len(classes) == 0 {
			list.Add(kit.Note("Requests go by the trace's labels, or else into short and long. Add a class to give it a priority, timeouts, or slots and KV of its own."))
		}
		list.Refresh()
	}
	b.On(workbench.ScenarioChanged, update)
	update()
	return kit.Column(4, list, problem, widget.NewButtonWithIcon("Add a class…", theme.ContentAddIcon(), func() { editClass(b, -1) }))
}

func classRow(b *bench.Bench, index int, class scenario.Class) fyne.CanvasObject {
	terms := strings.TrimSpace(strings.TrimPrefix(class.String(), class.Name))
	if terms == "" {
		terms = "any prompt"
	}
	about := kit.NewPressable(kit.Inset(4, 2, kit.Column(0, kit.Strong(class.Name).Shrinking(), kit.Note(terms))), func() { editClass(b, index) })
	change := func(do func(*scenario.Scenario)) func() {
		return func() {
			s := b.Scenario()
			do(&s)
			b.SetScenario(s)
		}
	}
	up := kit.Quiet("", theme.MoveUpIcon(), change(func(s *scenario.Scenario) {
		s.Classes[index-1], s.Classes[index] = s.Classes[index], s.Classes[index-1]
	}))
	up.Hidden = index == 0
	return kit.Row(0, kit.Grow(1, about), up, kit.Quiet("", theme.CancelIcon(), change(func(s *scenario.Scenario) {
		s.Classes = slices.Delete(s.Classes, index, index+1)
		s.SLOs = slices.DeleteFunc(s.SLOs, func(o scenario.SLO) bool { return o.Class == class.Name })
	})))
}

func classField(key string) (label, hint string) {
	switch key {
	case "min_prompt":
		return "Shortest prompt", "tokens"
	case "max_prompt":
		return "Longest prompt", "tokens; empty for no bound"
	case "priority":
		return "Priority", "lower goes first"
	case "reserved_seqs":
		return "Reserved slots", "that no other class may take"
	case "reserved_kv":
		return "Reserved KV", "a share of the pool, as 25%"
	case "admit_ttft":
		return "Admit within", "reject if predicted later, as 2s"
	case "ttft_timeout":
		return "TTFT timeout", "as 30s"
	case "timeout":
		return "Timeout", "as 5m"
	}
	return key, ""
}

// classForm edits one class, or a new one at index -1.
type classForm struct {
	index      int
	name, slos *kit.Entry
	fields     []*kit.Entry // by scenario.ClassKeys
}

func editClass(b *bench.Bench, index int) {
	given := b.Scenario()
	var class scenario.Class
	if index >= 0 {
		class = given.Classes[index]
	}
	f := &classForm{
		index: index, name: kit.NewEntry("as chat, or a label of the trace"),
		slos: kit.NewEntry("as ttft p99 < 500ms, itl p99 < 30ms"),
	}
	f.name.Display(class.Name)
	var own []string
	for _, slo := range given.SLOs {
		if index >= 0 && slo.Class == class.Name {
			slo.Class = ""
			own = append(own, slo.String())
		}
	}
	f.slos.Display(strings.Join(own, ", "))
	rows := kit.Column(5, kit.Note("A request that the trace did not label goes to the first class whose prompt lengths match."), kit.Field("Name", f.name))
	for _, key := range scenario.ClassKeys() {
		label, hint := classField(key)
		entry := kit.NewEntry(hint)
		entry.Display(class.Get(key))
		f.fields = append(f.fields, entry)
		rows.Add(kit.Field(label, entry))
	}
	problem := kit.Note("")
	rows.Objects = append(rows.Objects, kit.Field("SLOs", f.slos), problem)
	var dialog *kit.Dialog
	apply := func() {
		if err := b.Edit(f.apply); err != nil {
			problem.Set(err.Error(), kit.Warn)
			return
		}
		dialog.Close()
	}
	for _, entry := range append(f.fields, f.name, f.slos) {
		entry.OnSubmitted = func(string) { apply() }
	}
	dialog = kit.ShowDialog(b.Window, "Class", fyne.NewSize(470, 0), rows, "Cancel", kit.Primary("Apply", nil, apply))
	b.Window.Canvas().Focus(f.name)
}

func (f *classForm) apply(s *scenario.Scenario) error {
	class := scenario.Class{Name: strings.TrimSpace(f.name.Text)}
	if class.Name == "" {
		return errors.New("a class needs a name")
	}
	if i := slices.IndexFunc(s.Classes, func(c scenario.Class) bool { return c.Name == class.Name }); i >= 0 && i != f.index {
		return fmt.Errorf("there is a class %q already", class.Name)
	}
	for i, key := range scenario.ClassKeys() {
		if err := class.Set(key, f.fields[i].Text); err != nil {
			return err
		}
	}
	if f.index < 0 {
		s.Classes = append(s.Classes, class)
	} else {
		s.SLOs = slices.DeleteFunc(s.SLOs, func(o scenario.SLO) bool { return o.Class == s.Classes[f.index].Name })
		s.Classes[f.index] = class
	}
	own, err := slos.ParseList(f.slos.Text, class.Name)
	if err != nil {
		return err
	}
	for _, slo := range own {
		s.AddSLO(slo)
	}
	var refusal *scenario.Error
	if _, err := scenario.Resolve(*s); errors.As(err, &refusal) && slices.Contains(refusal.Knobs, keyClasses) {
		return err
	}
	return nil
}
