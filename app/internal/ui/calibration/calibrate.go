package calibration

import (
	"context"
	"io"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/input"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/engine/steptime"
	"tailroom/planner/calibrate"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// fitted is a calibration, with the measurement predicted before and after it.
type fitted struct {
	*calibrate.Result
	scenario      scenario.Scenario // of the model executor, under the profile
	name          string
	before, after *calibrate.Validation
}

// Show guides the user from a measurement to a stored profile.
func Show(b *bench.Bench) {
	const about = "A calibration fits the step-time model to your own hardware and engine. The profile then serves any traffic and knobs on that deployment."
	f := newFlow(b)
	f.open("Calibrate", about, Show, append(recordedSources(b), serverSource(b), gpuSource(b)), func(label string, m measure) {
		run(f, label, func(ctx context.Context, report job.Report) (*fitted, error) { return f.fit(ctx, m, report) }, func(r *fitted) { showFit(b, r) })
	}, f.storedProfiles())
}

func (f *flow) fit(ctx context.Context, measure measure, report job.Report) (*fitted, error) {
	m, s, err := measure(ctx, report)
	if err != nil {
		return nil, err
	}
	fyne.Do(func() { f.task.SetLabel("Fitting") })
	s.Executor, s.URL, s.StepMS, s.StepScale, s.Profile = "", "", 0, 0, scenario.Source{}
	r := &fitted{scenario: s, name: "profile"}
	if r.Result, err = calibrate.Fit(ctx, m, s, counting(report)); err != nil {
		return nil, err
	}
	if db, err := f.b.Store(ctx); err == nil { // without a database the profile can still go to a file
		if name, err := input.NewProfileName(ctx, db, s); err == nil {
			r.name = name
		}
	}
	if r.scenario.Profile, err = r.Source(r.name); err != nil {
		return nil, err
	}
	if r.before, err = calibrate.Validate(ctx, m, s); err != nil {
		return nil, err
	}
	r.after, err = calibrate.Validate(ctx, m, r.scenario)
	return r, err
}

func showFit(b *bench.Bench, r *fitted) {
	p := r.Profile
	charts, before := kit.Row(kit.Gap), r.before.Comparisons()
	for i, c := range r.after.Comparisons() {
		if i < 2 && i < len(before) {
			builtIn := chart.Curve{
				Name: "built-in", Color: chart.Muted, Dashed: true, Distribution: before[i].Predicted,
			}
			charts.Add(kit.Grow(1, tailCard(c, string(r.after.Timing), builtIn)))
		}
	}
	name, banner, task := kit.NewEntry("Name"), kit.NewBanner(), kit.NewTask()
	name.Display(r.name)
	content := kit.Column(kit.Gap,
		kit.Note("Fitted to "+describe.Source(p)+". Its steps had "+describe.Range(p.Range)+". "+describe.NoGain(p)), warningList(r.OtherWarnings()),
		kit.Card("Median error on samples held out from the fit", grid(90, []string{"", "Samples", "Built-in", "Calibrated"}, describe.HeldOut(p))),
		kit.Grow(1, kit.Height(200, charts)), banner)
	foot := kit.Row(kit.Gap, kit.Label("Store it as"), kit.Grow(1, name), task)

	var dialog *kit.Dialog
	data := []byte(r.scenario.Profile.Data)
	export := widget.NewButton("Write a file…", func() {
		kit.SaveFile(b.Window, "Write the profile", "profile.json", func(path string) {
			banner.Say(kit.Accent, "Wrote "+path)
			if err := atomicfile.Write(path, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
				banner.SetError(err)
			}
		})
	})
	use := kit.Primary("Store and use", nil, func() {
		chosen := strings.TrimSpace(name.Text)
		bench.WithStore(b, task, "Storing", func(ctx context.Context, db *store.Store) (string, error) {
			return chosen, db.Put(ctx, store.Profile, chosen, data)
		}, func(chosen string, err error) {
			if banner.SetError(err); err != nil {
				return
			}
			dialog.Close()
			r.scenario.Profile.Name = input.ProfilePrefix + chosen
			b.SetScenario(r.scenario)
			b.Announce(workbench.StoreChanged)
		})
	})
	body := kit.Column(kit.Gap, kit.Grow(1, container.NewVScroll(content)), foot)
	if r.Refusal() != nil {
		body = kit.Column(kit.Gap, refusal(p, export, use), kit.Grow(1, body))
	}
	dialog = kit.ShowDialog(b.Window, "Profile of "+p.Deployment, fyne.NewSize(900, 620), body, "Discard", export, use)
}

// refusal says why a fit is poor, and disables the buttons that keep it until the user chooses to.
func refusal(p *steptime.Profile, keep ...*widget.Button) fyne.CanvasObject {
	allow := func(allowed bool) {
		for _, button := range keep {
			kit.SetEnabled(button, allowed)
		}
	}
	allow(false)
	return kit.Column(2, kit.Paragraph(describe.PoorFit(p)).In(kit.Warn),
		widget.NewCheck("Keep it all the same, marked as poor", allow))
}
