package planning

import (
	"cmp"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// target is the load and the users that a plan is for. They start as Replay's, and never change Replay's.
type target struct {
	knobs    scenario.Scenario // only Load and Users
	typed    bool
	planned  bool // a plan has been made for them on the open trace
	controls []*kit.Knob
}

func newTarget(f *form) *target {
	t := new(target)
	for _, name := range []string{"load", "users"} {
		k := home.Knob(name)
		control := kit.NewKnob(k)
		control.OnHelp, control.OnSet = f.b.Help, func(text string, _ bool) error {
			err := k.Set(&t.knobs, text)
			if err == nil {
				t.typed = true
				t.display()
				f.changed()
			}
			return err
		}
		t.controls = append(t.controls, control)
		// Users of 1 differ from none, since a plan then grows by users. A load of 1 is the same as none.
		get := func() string { return cmp.Or(k.Get(&t.knobs), map[string]string{"load": "1"}[name]) }
		f.add("the target "+strings.ToLower(k.Label), get, func(text string) {
			_ = control.OnSet(text, false) // it was the knob's value before
		})
	}
	follow := func() {
		if !t.typed && !t.planned {
			t.take(new(f.b.Scenario()))
		}
	}
	f.b.On(workbench.TraceChanged, func() { t.planned = false })
	f.b.On(workbench.TraceChanged|workbench.ScenarioChanged, follow)
	follow()
	return t
}

func (t *target) content() fyne.CanvasObject { return kit.Column(4, t.controls[0], t.controls[1]) }

func (t *target) take(from *scenario.Scenario) {
	t.knobs = atLoadOf(from, scenario.Scenario{})
	t.display()
}

func (t *target) display() {
	for _, control := range t.controls {
		control.Display(&t.knobs, nil, "", kit.Muted)
	}
}

// atLoadOf gives a scenario the load and users of another.
func atLoadOf(other *scenario.Scenario, s scenario.Scenario) scenario.Scenario {
	s.Load, s.Users = other.Load, other.Users
	return s
}
