package opening

import (
	"slices"

	"tailroom/app/internal/ui/slos"
	"tailroom/app/internal/workbench"
	"tailroom/replay/fromlog"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// draft is the deployment being described. Of its three layers, each goes over the one before.
type draft struct {
	earlier  scenario.Scenario // from the user's last trace, or a scenario file
	imported *fromlog.Import   // or nil
	chosen   scenario.Scenario // only the knobs in touched count
	touched  []*scenario.Knob
}

// outcome is what a draft comes to.
type outcome struct {
	knobs   scenario.Scenario
	notes   []string        // of the import
	setup   *scenario.Setup // nil if there is a problem
	problem error
	unread  bool // the problem is that the import could not be filled in

	isGPUAssumed bool
}

// shapeKnobs are those that the dialog has controls for.
var shapeKnobs = []string{"model", "gpu", "tensor_parallel_size", "replicas"}

// choose sets a knob over whatever gave it before.
func (d *draft) choose(k *scenario.Knob, text string) error {
	if err := k.Set(&d.chosen, text); err != nil {
		return err
	}
	d.touch(k)
	return nil
}

func (d *draft) touch(k *scenario.Knob) {
	if !slices.Contains(d.touched, k) {
		d.touched = append(d.touched, k)
	}
}

// apply chooses the knobs in which a remedy differs from the draft.
func (d *draft) apply(remedy workbench.Remedy) {
	now := d.outcome().knobs
	for _, k := range scenario.Knobs() {
		if k.Get(&now) != k.Get(&remedy.Scenario) && k.Copy(&d.chosen, &remedy.Scenario) == nil {
			d.touch(k)
		}
	}
}

// take puts an import, or none, over everything that was chosen so far.
func (d *draft) take(im *fromlog.Import) {
	d.earlier = d.withChoices(d.earlier)
	d.imported, d.touched = im, nil
}

// dropOthers keeps only the shape.
func (d *draft) dropOthers() {
	now := d.outcome().knobs
	*d = draft{earlier: scenario.Scenario{
		Model: now.Model, GPU: now.GPU, TensorParallelSize: now.TensorParallelSize, Replicas: now.Replicas,
	}}
}

func (d *draft) withChoices(s scenario.Scenario) scenario.Scenario {
	return workbench.WithChoices(s, &d.chosen, func(k *scenario.Knob) bool { return slices.Contains(d.touched, k) })
}

func (d *draft) outcome() (o outcome) {
	o.knobs = d.withChoices(d.earlier)
	if d.imported != nil {
		filled, notes, err := d.fill()
		if err != nil {
			o.problem, o.unread = err, true
			return o
		}
		o.knobs, o.notes = filled, notes
	}
	o.setup, o.problem = scenario.Resolve(o.knobs)
	return o
}

// fill shows the import what was chosen, since it knows which choices make its KV pool wrong.
func (d *draft) fill() (scenario.Scenario, []string, error) {
	im := d.imported.ServerOf(d.withChoices(d.earlier).Model)
	replaced, notes, err := im.Replace(d.earlier)
	if len(d.touched) == 0 {
		return replaced, notes, err
	}
	kept := d.earlier.Clone()
	for _, k := range scenario.Knobs() {
		describesServer := k.Group == scenario.GroupDeployment || k.Group == scenario.GroupEngine
		givesWay := k.Get(&replaced) != k.Get(&kept) || err != nil && describesServer && k.Name != "gpu"
		if givesWay || workbench.IsOfThePool(k) {
			_ = k.Set(&kept, "") // any knob can be unset
		}
	}
	filled, notes, err := im.Fill(d.withChoices(kept))
	for _, k := range d.touched {
		if k.Get(&d.chosen) == "" {
			_ = k.Set(&filled, "")
		}
	}
	return filled, notes, err
}

// suited leaves out the classes and SLOs that a trace has no requests for, and names them.
func suited(s scenario.Scenario, tr *trace.Trace) (kept scenario.Scenario, leftOut []string) {
	kept = s.Clone()
	kept.Classes, kept.SLOs = nil, nil
	// A class without bounds either stands for a label or takes what those before it leave. Without
	// its label it would take every request of this trace.
	followsBounds := false
	for _, c := range s.Classes {
		followsBounds = followsBounds || c.MinPrompt > 0 || c.MaxPrompt > 0
		if followsBounds || slices.Contains(tr.Classes, c.Name) {
			kept.Classes = append(kept.Classes, c)
		}
	}
	offer := slos.OfferFor(tr, kept)
	kept.Classes = slices.DeleteFunc(kept.Classes, func(c scenario.Class) bool { return !offer.Has(c.Name) })
	for _, c := range s.Classes {
		if !slices.Contains(kept.Classes, c) {
			leftOut = append(leftOut, "the class "+c.Name)
		}
	}
	for _, slo := range s.SLOs {
		if offer.Allows(slo) {
			kept.SLOs = append(kept.SLOs, slo)
		} else {
			leftOut = append(leftOut, slo.String())
		}
	}
	return kept, leftOut
}
