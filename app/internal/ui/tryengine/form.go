package tryengine

import (
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/local"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
)

const defaultLength = 3 * time.Minute

// form edits a request for an engine, and how much of the trace to send it.
type form struct {
	window  fyne.Window
	request *local.Request
	length  time.Duration // 0 for the whole trace

	edited  func() // a field is being typed in, so the commands on show may not be its own
	changed func() // the request or the length has a new value

	engine, traffic         *kit.Dropdown
	weights, program, flags *kit.Entry
	dummy                   *widget.Check
}

func (f *form) build() fyne.CanvasObject {
	f.engine = kit.NewDropdown("", f.engines)
	f.traffic = kit.NewDropdown("", f.lengths)
	f.weights = f.field(&f.request.Weights)
	f.program = f.field(&f.request.Program)
	f.flags = f.field(&f.request.Flags)
	f.flags.PlaceHolder = "None"
	f.dummy = widget.NewCheck("Dummy weights of the same shape", func(on bool) {
		f.request.DummyWeights = on
		f.changed()
	})
	f.display()

	labelled := func(label string, controls ...fyne.CanvasObject) fyne.CanvasObject {
		return kit.Column(3, append([]fyne.CanvasObject{kit.Caption(label)}, controls...)...)
	}
	return kit.Column(10,
		labelled("Engine", f.engine),
		labelled("Weights", f.withChooser(f.weights, "Choose a GGUF file or a config.json"), f.dummy),
		labelled("Program", f.withChooser(f.program, "Choose the engine's program")),
		labelled("Further flags of the engine", f.flags),
		labelled("Traffic", f.traffic))
}

func (f *form) field(value *string) *kit.Entry {
	entry := kit.NewEntry("")
	entry.OnChanged = func(string) { f.edited() }
	entry.OnCommit = func(typed string) {
		*value = strings.TrimSpace(typed)
		f.changed()
	}
	return entry
}

// isEdited reports whether a field holds text that the request has not yet taken.
func (f *form) isEdited() bool { return f.weights.Edited() || f.program.Edited() || f.flags.Edited() }

func (f *form) withChooser(entry *kit.Entry, title string) fyne.CanvasObject {
	return kit.Row(2, kit.Grow(1, entry), kit.Quiet("", theme.FolderOpenIcon(), func() {
		kit.OpenFile(f.window, title, func(path string) {
			entry.SetText(path)
			entry.Commit()
		})
	}))
}

// display makes the controls show the request.
func (f *form) display() {
	r := f.request
	f.engine.Value.SetText(r.Engine.Title)
	f.traffic.Value.SetText(lengthWords(f.length))
	f.weights.Display(r.Weights)
	f.program.Display(r.Program)
	f.flags.Display(r.Flags)

	f.weights.SetPlaceHolder("A GGUF file")
	if r.Engine.HasDummyWeights() {
		f.weights.SetPlaceHolder("The model's usual Hugging Face id")
	}
	f.program.SetPlaceHolder("Where " + r.Engine.Program + " is")
	if _, found := r.Engine.Status(); found {
		f.program.SetPlaceHolder("The " + r.Engine.Program + " that was found")
	}
	f.dummy.Checked = r.DummyWeights
	kit.SetVisible(f.dummy, r.Engine.HasDummyWeights())
	f.dummy.Refresh()
}

func (f *form) engines() (items []*fyne.MenuItem) {
	for _, engine := range local.Engines() {
		item := &fyne.MenuItem{Label: engine.Title, Checked: engine.Name == f.request.Engine.Name}
		if _, found := engine.Status(); !found {
			item.Label += " (not found)"
		}
		item.Action = func() {
			if !item.Checked {
				*f.request = local.Request{Engine: engine} // one engine's program and flags are not another's
				f.display()
				f.changed()
			}
		}
		items = append(items, item)
	}
	return items
}

func (f *form) lengths() (items []*fyne.MenuItem) {
	for _, length := range []time.Duration{time.Minute, defaultLength, 5 * time.Minute, 10 * time.Minute, 0} {
		items = append(items, &fyne.MenuItem{Label: lengthWords(length), Checked: length == f.length, Action: func() {
			f.length = length
			f.display()
			f.changed()
		}})
	}
	return items
}

func lengthWords(length time.Duration) string {
	switch length {
	case 0:
		return "The whole trace"
	case time.Minute:
		return "The busiest minute"
	}
	return "The busiest " + figure.Plural(int(length.Minutes()), "minute")
}
