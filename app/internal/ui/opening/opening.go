// Package opening is the one step between reading the user's own trace and its charts: a dialog that
// takes their deployment and their SLOs. Nothing on the workbench changes until it is accepted.
package opening

import (
	"cmp"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/slos"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

type dialog struct {
	b     *bench.Bench
	trace *trace.Trace
	open  func(scenario.Scenario)

	draft      draft
	origin     *fromlog.Import // of the earlier knobs
	queued     []func() (source, error)
	unreadable error // why the last file or paste gave nothing

	badCommand, badReplicas error // of what stands in those fields

	window     *kit.Dialog
	reading    *kit.Task
	command    *kit.Entry
	menus      map[string]*kit.Dropdown
	replicas   *kit.Entry
	objectives *objectives
	accept     *widget.Button

	refusal, filled, verdict, cautions, others *kit.Text
	verdictBox                                 *kit.Surface
	remedies, notes                            *fyne.Container
	useDefaults                                *widget.Button
}

// Welcome is the bench's. It offers the knobs s, without what the trace cannot have.
func Welcome(b *bench.Bench, tr *trace.Trace, s scenario.Scenario, open func(scenario.Scenario)) {
	if waiting, isOpen := kit.DialogOwner[*dialog](b.Window); isOpen {
		waiting.window.Close()
	}
	droppedBeside := deployment.HandOver(b)
	d := &dialog{b: b, trace: tr, open: open, origin: b.Origin, reading: kit.NewTask()}
	d.accept = kit.Primary("Show the charts", nil, d.submit)
	d.objectives = newObjectives(d.update, d.submit)
	columns := kit.Row(10,
		kit.Grow(1, column("1  Your deployment", d.deploymentForm())),
		kit.Grow(1.15, column("2  Your SLOs (service-level objectives)", d.objectives.content)))
	d.start(s)
	d.update()

	content := kit.Column(10, kit.Paragraph(aboutTrace(tr)).In(kit.Muted), kit.Grow(1, columns))
	title := "Open " + text.Line(tr.Name)
	d.window = kit.ShowDialog(b.Window, title, fyne.NewSize(980, 540), content, "Cancel", d.accept)
	stop := onReturn(b.Window, d.submit)
	d.window.Owner, d.window.OnClosed = d, func() {
		stop()
		d.reading.Drop()
	}
	b.Window.Canvas().Focus(d.command)
	if droppedBeside != "" {
		d.openFile(droppedBeside)
	}
}

func column(title string, content fyne.CanvasObject) fyne.CanvasObject {
	clearOfBar := container.New(layout.NewCustomPaddedLayout(0, 0, 0, 10), content)
	return kit.Column(6, kit.Strong(title), kit.Grow(1, container.NewVScroll(clearOfBar)))
}

// onReturn takes Return while no control has the keyboard and the dialog is on top.
func onReturn(w fyne.Window, do func()) (stop func()) {
	c := w.Canvas()
	before, dialog := c.OnTypedKey(), c.Overlays().Top()
	c.SetOnTypedKey(func(e *fyne.KeyEvent) {
		switch {
		case (e.Name == fyne.KeyReturn || e.Name == fyne.KeyEnter) && c.Overlays().Top() == dialog:
			do()
		case before != nil:
			before(e)
		}
	})
	return func() { c.SetOnTypedKey(before) }
}

// start makes some knobs the ones that are offered.
func (d *dialog) start(s scenario.Scenario) {
	s, leftOut := suited(s, d.trace)
	d.objectives.start(s.SLOs, slos.OfferFor(d.trace, s), leftOut)
	s.SLOs = nil
	d.draft = draft{earlier: s}
}

func (d *dialog) deploymentForm() fyne.CanvasObject {
	d.command = kit.NewEntry("Paste or drop a launch command or log")
	d.command.OnPaste = d.pasted
	d.command.OnChanged, d.command.OnSubmitted = d.typed, func(string) { d.submit() }
	file := widget.NewButton("File…", func() {
		kit.OpenFile(d.b.Window, "Open a log, script, manifest, scenario or model's config", d.openFile)
	})
	d.replicas = kit.NewEntry("1 (assumed)")
	d.replicas.OnChanged, d.replicas.OnSubmitted = d.typedReplicas, func(string) { d.submit() }
	d.menus = map[string]*kit.Dropdown{}
	d.filled, d.verdict, d.cautions, d.others = kit.Note(""), kit.Paragraph(""), kit.Note(""), kit.Note("")
	d.refusal, d.remedies, d.notes = kit.Note(""), kit.Row(6), kit.Column(6)
	d.verdictBox = kit.NewSurface(kit.Inset(10, 7, kit.Column(5, d.verdict, d.cautions, d.remedies)))
	d.useDefaults = kit.Quiet("Use the defaults for these", nil, func() {
		d.clearCommand()
		d.draft.dropOthers()
		d.origin = nil
		d.start(d.knobs())
		d.chosen()
	})
	return kit.Column(5, kit.Row(5, kit.Grow(1, d.command), file), d.reading, d.refusal,
		kit.Field("Model", d.menu("model")), kit.Field("GPU", d.menu("gpu")),
		kit.Field("GPUs per replica", d.menu("tensor_parallel_size")), kit.Field("Replicas", d.replicas),
		d.verdictBox, d.filled, d.notes, d.others, kit.Row(0, d.useDefaults))
}

func (d *dialog) menu(name string) *kit.Dropdown {
	k := home.Knob(name)
	choose := func(text string) {
		d.unreadable = d.draft.choose(k, text)
		d.chosen()
	}
	d.menus[name] = kit.NewDropdown("", func() (items []*fyne.MenuItem) {
		knobs := d.draft.outcome().knobs
		if k.Kind == scenario.KindSource {
			return kit.KnobMenu(d.menus[name], k, k.Get(&knobs), choose)
		}
		for gpus := 1; gpus <= 16; gpus *= 2 {
			items = append(items, &fyne.MenuItem{
				Label: replicaSize(&knobs, gpus), Checked: gpus == knobs.TensorParallelSize,
				Action: func() { choose(strconv.Itoa(gpus)) },
			})
		}
		return items
	})
	return d.menus[name]
}

// chosen follows a menu or a button. Return must then accept, and not press that control again.
func (d *dialog) chosen() {
	d.update()
	d.b.Window.Canvas().Unfocus()
}

func (d *dialog) typedReplicas(typed string) {
	d.badReplicas = d.draft.choose(home.Knob("replicas"), typed)
	d.update()
}

// knobs are the draft's, with the SLOs.
func (d *dialog) knobs() scenario.Scenario {
	s := d.draft.outcome().knobs
	s.SLOs, _ = d.objectives.read()
	return d.b.WithLocalGPU(s)
}

func (d *dialog) update() {
	o := d.draft.outcome()
	list, areValid := d.objectives.read()
	o.isGPUAssumed = o.knobs.GPU.Name == "" || deployment.GuessedGPU(o.notes)
	if o.knobs.SLOs = list; o.problem == nil {
		o.knobs = d.b.WithLocalGPU(o.knobs)
		o.setup, o.problem = scenario.Resolve(o.knobs)
	}
	o.problem = cmp.Or(d.badCommand, d.badReplicas, o.problem)
	d.showShape(o)
	d.showVerdict(o)
	d.showNotes(o)
	kit.SetEnabled(d.accept, o.problem == nil && areValid && !d.reading.Busy())
	kit.Relayout(d.verdictBox)
}

func (d *dialog) submit() {
	if d.accept.Disabled() {
		return
	}
	d.window.Close()
	d.open(d.knobs())
	if d.b.Trace() == d.trace {
		d.b.Origin = cmp.Or(d.draft.imported, d.origin)
		d.b.Show("Replay")
	}
}
