// Package deployment is the dialog that describes what is served: the model and
// GPU beside the memory sum that they give. It edits a draft, which reaches the
// workbench on Apply as one step of undo.
package deployment

import (
	"errors"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
)

type dialog struct {
	b        *bench.Bench
	draft    scenario.Scenario
	origin   *fromlog.Import
	file     string          // the last that was read
	refused  *fromlog.Import // the last input, if it could not be filled in
	setup    *scenario.Setup // the last that resolved
	knobs    []*kit.Knob
	layout   *kit.Section
	notes    *kit.Banner
	sum      *sumView
	remedies *fyne.Container
	apply    *widget.Button
	task     *kit.Task
	window   *kit.Dialog
}

// Show opens the dialog on the workbench's knobs.
func Show(b *bench.Bench) { show(b) }

// ShowThen is Show, and calls closed when the dialog goes.
func ShowThen(b *bench.Bench, closed func()) { show(b).window.OnClosed = closed }

func show(b *bench.Bench) *dialog {
	d := &dialog{
		b: b, draft: b.Scenario(), origin: b.Origin,
		notes: kit.NewBanner(), sum: newSumView(), remedies: kit.Row(6), task: kit.NewTask(),
	}
	controls := kit.Column(4)
	for _, name := range []string{"model", "gpu", "tensor_parallel_size"} {
		controls.Add(d.control(home.Knob(name)))
	}
	d.layout = d.newLayout()
	controls.Add(kit.Inset(4, 0, d.layout.Container))
	for _, name := range []string{
		"quantization", "kv_cache_dtype", "gpu_memory_utilization",
		"num_gpu_blocks_override", "max_model_len", "engine", "vllm_version", "max_num_batched_tokens", "max_num_seqs",
		"num_speculative_tokens", "speculative_method",
	} {
		controls.Add(d.control(home.Knob(name)))
	}
	left := kit.Column(6,
		widget.NewButtonWithIcon("Fill in from vLLM…", theme.ContentPasteIcon(), d.askForText),
		kit.Grow(1, container.NewVScroll(controls)),
		widget.NewButton("Download a model's config…", d.askForID),
		widget.NewButton("Describe a GPU…", d.askForGPU))
	right := container.NewVScroll(kit.Column(kit.Gap, d.task, d.notes, d.sum.content, d.remedies))
	d.apply = kit.Primary("Apply", nil, func() {
		d.window.Close()
		b.SetDeployment(d.draft, d.origin)
	})
	d.update()
	d.revealLayout()
	d.window = kit.ShowDialog(b.Window, "Deployment", fyne.NewSize(980, 610), kit.Row(16, kit.Width(300, left), kit.Grow(1, right)), "Cancel", d.apply)
	d.window.Owner = d
	return d
}

func (d *dialog) control(k *scenario.Knob) *kit.Knob {
	control := kit.NewKnob(k)
	control.OnSet = func(text string, _ bool) error {
		err := workbench.SetKnobIn(&d.draft, k.Name, text)
		if err == nil {
			d.update()
		}
		return err
	}
	d.knobs = append(d.knobs, control)
	return control
}

func (d *dialog) update() {
	setup, err := scenario.Resolve(d.draft)
	if err == nil {
		d.setup = setup
	}
	var used *scenario.Scenario
	if d.setup != nil {
		used = &d.setup.Used
	}
	for _, control := range d.knobs {
		control.Display(&d.draft, used, "", kit.Muted)
	}
	// A clash with a knob that is not here is the Replay screen's to show and mend.
	var problem *scenario.Error
	kit.SetEnabled(d.apply, err == nil || errors.As(err, &problem) && len(problem.Knobs) > 0 && !d.has(problem.Knobs[0]))
	d.layout.Summary.SetText(replicaSize(&d.draft, setup))
	d.remedies.Objects = nil
	for _, remedy := range workbench.RemediesFor(d.draft, err) {
		d.remedies.Add(widget.NewButton(remedy.Label, func() {
			d.draft = remedy.Scenario
			d.update()
			d.revealLayout()
		}))
	}
	d.sum.show(setup, err)
	kit.SetVisible(d.remedies, len(d.remedies.Objects) > 0)
}

func (d *dialog) has(knob string) bool {
	for _, control := range d.knobs {
		if control.Name() == knob {
			return true
		}
	}
	return false
}
