package gpus

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/hardware"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/calibration"
	"tailroom/app/internal/ui/deployment"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/serverdialog"
)

const (
	noGPU        = "No NVIDIA GPU here"
	worksWithout = "Tailroom does not need one. Replay, Tune, Capacity and the lessons run on the processor, " +
		"and estimate the times of whichever GPU you choose. Only measuring on this machine's own card is out of reach."
)

// withoutGPU says what a machine without a GPU can do, and what the survey found missing.
func withoutGPU(b *bench.Bench, problems []string) fyne.CanvasObject {
	instead := kit.Column(12, kit.Heading(noGPU), kit.Paragraph(worksWithout), kit.Strong("What you can do instead"))
	for _, way := range []struct {
		label, about string
		do           func(*bench.Bench)
	}{
		{"Choose a GPU…", "Estimate any card in the catalogue, and see whether your model fits.", deployment.Show},
		{"Validate…", "See how close the estimates come to the latencies in a log of your own.", calibration.Validate},
		{"Calibrate…", "Fit the estimates to your own GPUs, from a log or a running server.", calibration.Show},
		{"Use a server…", "Measure a server on another machine, by sending it the open trace.", serverdialog.AskURL},
	} {
		button := widget.NewButton(way.label, func() { way.do(b) })
		instead.Add(kit.Row(12, kit.Width(130, kit.Column(0, button)), kit.Grow(1, kit.Paragraph(way.about))))
	}

	missing := kit.Column(6, kit.Paragraph("With an NVIDIA card, Tailroom's own engine can run each batch "+
		"on it and time it. Here it cannot:"))
	for _, problem := range problems {
		missing.Add(kit.Note(problem))
	}
	missing.Add(kit.Note(hardware.Unproven))
	engines := newEngineList(b)
	engines.look()
	return container.NewVScroll(kit.Column(0, kit.Row(kit.Gap,
		kit.Grow(1, kit.Card("", instead)),
		kit.Grow(1, kit.Column(kit.Gap, kit.Card("GPU engine", missing), kit.Grow(1, engines.content))))))
}
