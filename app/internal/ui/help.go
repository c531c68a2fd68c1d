package ui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/ui/kit"
	"tailroom/assets/icon"
	"tailroom/internal/version"
)

// Icon is the program's icon.
func Icon() fyne.Resource { return fyne.NewStaticResource("tailroom.png", icon.PNG) }

func (s *Shell) showAbout() {
	logo := canvas.NewImageFromResource(Icon())
	logo.FillMode = canvas.ImageFillContain
	about := kit.Column(6, kit.Paragraph("Replays LLM traffic through a continuous-batching engine, to show who waited and why, which settings fix it, and how many GPUs it takes."),
		kit.Caption("Version "+version.String()+", under the MIT licence."))
	kit.ShowDialog(s.b.Window, "Tailroom", fyne.NewSize(480, 0), kit.Row(14, kit.Width(72, kit.Height(72, logo)), kit.Grow(1, about)), "Close")
}

func (s *Shell) showShortcuts() {
	if s.b.Window.Canvas().Overlays().Top() != nil {
		return
	}
	list := kit.Column(5)
	for _, line := range [][2]string{
		{"Ctrl+O, or drop a file", "Open a trace, a scenario or a model's config.json"},
		{"Ctrl+S, Ctrl+P", "Save the run; pin it as the baseline"},
		{"Hold P", "Show the pinned run in place of this one"},
		{"Ctrl+Z, Ctrl+Y", "Undo and redo a change of the knobs, the trace or the pin"},
		{"Ctrl+B, F, M, L", "Go to the Budget, Floor, Max seqs or Load slider; the arrows move it"},
		{"[ and ] on a slider", "Read the figures along its track; Return goes there"},
		{"Double click a slider", "Reset it, as Delete does"},
		{"Ctrl+K, Ctrl+E", "Find any knob; open a saved run"},
		{"Ctrl+Shift+E", "Export a report of the run"},
		{"Ctrl+R, Ctrl+.", "Start a search or a measured run; stop the work in flight"},
		{"Ctrl+Shift+R", "Try the knobs on your own vLLM, SGLang or llama.cpp"},
		{"Ctrl+1 to 7, Ctrl+[ and ]", "Go to a screen; go through the Replay screen's tabs"},
		{"Drag, or the wheel", "Zoom the time axis, down to single steps"},
		{"Shift+drag", "Pan the time axis"},
		{"Double click, Ctrl+0", "Show all the time again"},
		{"Click on a tail", "Open the request at that percentile"},
		{"Click in a legend, 1 to 9", "Hide or show a series"},
		{"A chart's corner, M", "Maximise the chart; Escape restores it"},
		{"Right click on a chart", "Export it as PNG, SVG or PDF"},
		{"Tab to a chart", "Arrows read values, + and − zoom, Page Up and Down pan, Return clicks"},
		{"Escape, F11", "Close a dialog or restore a chart; fill the display"},
	} {
		list.Add(kit.Row(10, kit.Width(180, kit.Strong(line[0])), kit.Grow(1, kit.Label(line[1]).Shrinking())))
	}
	kit.ShowDialog(s.b.Window, "Keyboard and mouse", fyne.NewSize(690, 560), container.NewVScroll(list), "Close")
}
