package ui

import (
	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/calibration"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/diagnosis"
	"tailroom/app/internal/ui/gpus"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/launchdialog"
	"tailroom/app/internal/ui/learn"
	"tailroom/app/internal/ui/opening"
	"tailroom/app/internal/ui/planning"
	"tailroom/app/internal/ui/player"
	"tailroom/app/internal/ui/requests"
	"tailroom/app/internal/ui/runs"
	"tailroom/app/internal/ui/serverdialog"
	"tailroom/app/internal/ui/traffic"
	"tailroom/app/internal/ui/tryengine"
	"tailroom/replay/scenario"
)

// screen is an entry of the rail. It is built when it is first shown.
type screen struct {
	name  string
	icon  fyne.Resource
	build func(*bench.Bench) fyne.CanvasObject
}

// screens lists those that follow Replay on the rail.
func screens() []screen {
	return []screen{
		{"Traffic", kit.Icons().Traffic, traffic.New},
		{"Tune", kit.Icons().Tune, planning.NewTune},
		{"Capacity", kit.Icons().Capacity, planning.NewCapacity},
		{"Runs", kit.Icons().Runs, runs.New},
		{"Hardware", kit.Icons().Hardware, gpus.New},
		{"Learn", kit.Icons().Learn, learn.New},
	}
}

// replaySlots lists what other features add to the Replay screen. The tools are in the Tools menu too.
func replaySlots() home.Slots {
	return home.Slots{
		Tabs: []home.Part{
			{Name: requests.Tab, Build: requests.New},
			{Name: diagnosis.Tab, Build: diagnosis.New},
			{Name: "Steps", Build: player.Tab},
			{Name: "GPU", Build: gpus.NewTelemetry, MeasuredOnly: true},
		},
		Finding: []func(*bench.Bench) fyne.CanvasObject{
			diagnosis.NewFinding,
			tryengine.NewButton,
		},
		Tools: []home.Command{
			{Label: "Deployment…", Do: deployment.Show},
			{Label: "Calibrate…", Do: calibration.Show},
			{Label: "Validate…", Do: calibration.Validate},
			{Label: "Copy launch command…", Do: launchdialog.Show},
			{Label: "Replay against a server…", Do: serverdialog.AskURL},
			{Label: tryengine.Label, Do: tryengine.Show},
		},
	}
}

// Options lists the features that the workbench calls on.
func Options(database string) bench.Options {
	return bench.Options{
		Database: database,
		Gates: map[scenario.Executor]bench.Gate{
			scenario.ExecutorCUDA:   gpus.Gate,
			scenario.ExecutorServer: serverdialog.Gate,
			scenario.ExecutorLocal:  tryengine.Gate,
		},
		Openers: []func(*bench.Bench, string) bool{
			opening.TakeFile,
			runs.OpenArchive,
			runs.OpenStepLog,
			traffic.OpenRecipe,
			deployment.OpenLog,
			calibration.OpenProfile,
		},
		ReadFailed: traffic.OfferMapping,
		Welcome:    opening.Welcome,
	}
}

// attachments lists what follows the workbench from the start, whichever screen shows.
func attachments() []func(*bench.Bench) {
	return []func(*bench.Bench){
		traffic.Attach,
		requests.Attach,
		gpus.Attach,
		calibration.Attach,
	}
}
