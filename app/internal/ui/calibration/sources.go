// Package calibration holds the window's checks against reality: the guided
// calibration, validation, and the measured curves on the tail charts.
package calibration

import (
	"context"
	"path/filepath"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/golive"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/serverdialog"
	"tailroom/app/internal/vllmlog"
	"tailroom/internal/figure"
	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// measure obtains a measurement off the UI thread, with the scenario that describes it.
type measure func(context.Context, job.Report) (*calibrate.Measurement, scenario.Scenario, error)

// source is one way to a measurement.
type source struct {
	title, about string
	// choose asks whatever it must and then calls begin. It is nil where the source cannot be used, and about then says why.
	choose func(begin func(label string, m measure))
}

// recordedSources are those that take no measuring.
func recordedSources(b *bench.Bench) []source { return []source{workbenchSource(b), fileSource(b)} }

func workbenchSource(b *bench.Bench) source {
	shown, tr, s := b.Current(), b.Trace(), b.Scenario()
	add := func(s scenario.Scenario, add func(*calibrate.Measurement) error) func(func(string, measure)) {
		return func(begin func(string, measure)) {
			begin("Reading", func(context.Context, job.Report) (*calibrate.Measurement, scenario.Scenario, error) {
				m := new(calibrate.Measurement)
				return m, s, add(m)
			})
		}
	}
	switch {
	case shown.Run != nil && shown.Run.Timing == result.Measured && !b.Live():
		if !b.UpToDate() || s.Executor == scenario.ExecutorCUDA {
			s = calibrate.ScenarioOf(shown.Run)
		}
		about := figure.Plural(len(shown.Run.Requests), "request") + " of " + shown.Run.Trace.Name + "."
		return source{"The measured run on the charts", about,
			add(s, func(m *calibrate.Measurement) error { return m.AddRun(shown.Run.Trace.Name, shown.Run, shown.Trace) })}
	case tr != nil && calibrate.HasLatencies(tr):
		return source{"The open trace", "The latencies recorded in " + tr.Name + ".",
			add(s, func(m *calibrate.Measurement) error { return m.AddTrace(tr) })}
	}
	return source{title: "The open trace", about: "It has no recorded latencies."}
}

func fileSource(b *bench.Bench) source {
	s := b.Scenario()
	return source{"A file", "A request log with latencies, a step log, or a vLLM log with iteration lines.", func(begin func(string, measure)) {
		kit.OpenFile(b.Window, "Open a measurement", func(path string) {
			begin("Reading "+filepath.Base(path), func(ctx context.Context, _ job.Report) (*calibrate.Measurement, scenario.Scenario, error) {
				m, s := new(calibrate.Measurement), s
				if vllmlog.Is(path) {
					var err error
					if s, m.Warnings, err = vllmlog.Scenario(path, s); err != nil {
						return nil, s, err
					}
				}
				setup, err := calibrate.Resolve(s)
				if err == nil {
					m.SetSpeculation(&setup.Used.Config)
					err = m.AddFile(ctx, path, setup.Deployment.Model, read.Options{HashBlockSize: s.HashBlockSize})
				}
				return m, s, err
			})
		})
	}}
}

func serverSource(b *bench.Bench) source {
	const about = "The address of an OpenAI-compatible server, such as http://localhost:8000. You will see the load before anything is sent."
	return source{"A running server", "Sends about a minute of prompts of many sizes. The server should be otherwise idle.", func(begin func(string, measure)) {
		kit.Ask(b.Window, "Probe a server", about, b.Scenario().URL, "Preview", func(url string) error {
			s := b.Scenario()
			if err := s.Set("url", url); err != nil {
				return err
			}
			probe, err := golive.NewProbe(context.Background(), s)
			if err != nil {
				return err
			}
			send := func(access *replay.ServerAccess) {
				begin("Probing the server", func(ctx context.Context, report job.Report) (*calibrate.Measurement, scenario.Scenario, error) {
					m, err := probe.Measure(func(tr *trace.Trace, s scenario.Scenario) (*result.Run, error) {
						return replay.Run(ctx, tr, s, replay.Options{Server: access, Progress: counting(report)})
					})
					return m, s, err
				})
			}
			// Once this dialog has closed.
			go fyne.Do(func() { b.Fail(serverdialog.Confirm(b.Window, probe.Trace, probe.Scenario, send)) })
			return nil
		})
	}}
}

func gpuSource(b *bench.Bench) source {
	s := b.Scenario()
	return source{"This machine's GPU", "Runs the model's shape on the card for about a minute. It needs an NVIDIA GPU that is otherwise idle.", func(begin func(string, measure)) {
		begin("Probing the GPU", func(ctx context.Context, report job.Report) (*calibrate.Measurement, scenario.Scenario, error) {
			return calibrate.ProbeGPU(ctx, s, counting(report))
		})
	}}
}

func counting(report job.Report) func(done, total int) {
	return func(done, total int) { report(int64(done), int64(total)) }
}

// sourceList offers sources, one to a row.
func sourceList(sources []source, begin func(string, measure)) fyne.CanvasObject {
	list := kit.Column(6)
	for _, s := range sources {
		title := kit.Strong(s.title)
		content := kit.Inset(12, 7, kit.Column(2, title, kit.Note(s.about)))
		if s.choose == nil {
			title.Tone = kit.Muted
			list.Add(content)
			continue
		}
		button := kit.NewPressable(content, func() { s.choose(begin) })
		button.Boxed = true
		list.Add(button)
	}
	return list
}
