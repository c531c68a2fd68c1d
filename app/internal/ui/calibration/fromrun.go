package calibration

import (
	"context"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/job"
	"tailroom/app/internal/local"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/calibrate"
	"tailroom/replay/scenario"
)

// FromRuns fits one profile to the runs of a trial, each under its own knobs. Using the profile
// gives the workbench the last run's deployment, and leaves its other knobs as they are.
func FromRuns(b *bench.Bench, outcomes []local.Outcome) {
	f := newFlow(b)
	content := kit.Column(10, kit.Paragraph("Fitting the step-time model to what was measured."), f.banner, kit.Height(28, f.task))
	f.dialog = kit.ShowDialog(b.Window, "Calibrate", fyne.NewSize(560, 0), content, "Close")
	f.dialog.OnClosed = f.task.Drop
	b.OnClose(f.task.Drop)
	read := func(context.Context, job.Report) (*calibrate.Measurement, scenario.Scenario, error) {
		m := new(calibrate.Measurement)
		s := calibrate.ScenarioOf(outcomes[len(outcomes)-1].Run)
		last := outcomes[len(outcomes)-1].Run.Setup.Deployment.String()
		for _, o := range outcomes {
			if o.Run.Setup.Deployment.String() != last {
				continue // a profile describes one deployment
			}
			if err := m.AddRun(o.Label().Name, o.Run, o.Trace); err != nil {
				return nil, s, err
			}
			m.SetKnobs(calibrate.ScenarioOf(o.Run))
		}
		return m, s, nil
	}
	run(f, "Reading", func(ctx context.Context, report job.Report) (*fitted, error) {
		return f.fit(ctx, read, report)
	}, func(r *fitted) {
		r.scenario = withDeployment(b.Scenario().Modelled(), &r.scenario)
		showFit(b, r)
	})
}

// withDeployment gives a scenario another's profile, and the knobs that say what the profile describes.
func withDeployment(s scenario.Scenario, of *scenario.Scenario) scenario.Scenario {
	s.Model, s.GPU = of.Model, of.GPU
	s.Engine, s.VLLMVersion = of.Engine, of.VLLMVersion
	s.TensorParallelSize, s.Quantization, s.KVCacheDtype = of.TensorParallelSize, of.Quantization, of.KVCacheDtype
	s.DataParallelSize, s.PipelineParallelSize = of.DataParallelSize, of.PipelineParallelSize
	s.EnableExpertParallel = of.EnableExpertParallel
	s.GPUsPerNode, s.NodeLinkGbps = of.GPUsPerNode, of.NodeLinkGbps
	s.Executor, s.StepMS, s.StepScale = "", 0, 0
	s.Profile = of.Profile
	return s
}
