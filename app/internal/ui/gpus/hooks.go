package gpus

import (
	"context"

	"tailroom/app/internal/hardware"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay"
	"tailroom/replay/scenario"
)

// Gate begins a run on the cuda executor at once, unless the engine cannot run the model.
func Gate(b *bench.Bench, begin func(workbench.Runner)) {
	if _, err := replay.CheckCUDA(b.Scenario()); err != nil {
		b.Fail(err, kit.Action{Label: "Estimate it", Do: func() { b.Fail(b.SetKnob("executor", string(scenario.ExecutorModel))) }})
		return
	}
	b.Banner.Clear()
	begin(replay.Run)
}

// Attach makes this machine's card the GPU of each trace that is opened without one.
func Attach(b *bench.Bench) { attach(b, hardware.Local()) }

func attach(b *bench.Bench, machine hardware.Machine) {
	detected := ""
	b.WithLocalGPU = func(s scenario.Scenario) scenario.Scenario {
		if detected == "" || s.GPU.Name != "" || s.UsesServer() {
			return s
		}
		local := s.Clone()
		local.GPU.Name = detected
		if _, err := scenario.Resolve(local); err != nil {
			return s // a card too small for the model would turn a trace that opens into an error
		}
		return local
	}
	adopt := func() {
		if storedRun := b.UpToDate() && b.Current().Entry != nil; b.Trace() != nil && !storedRun && !b.Live() {
			b.SetScenario(b.WithLocalGPU(b.Scenario()))
		}
	}
	b.On(workbench.TraceChanged, adopt)

	detecting := kit.NewTask()
	b.OnClose(detecting.Drop)
	job.Start(detecting, "", func(context.Context, job.Report) (string, error) { return machine.DefaultGPU(), nil }, func(name string, _ error) {
		detected = name
		adopt()
	})
}
