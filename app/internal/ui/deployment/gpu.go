package deployment

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/kit"
	"tailroom/engine/deploy"
	"tailroom/replay/scenario"
)

// gpuField is one figure of a GPU file.
type gpuField struct {
	key, label, unit string
	value            float64
}

func gpuFields(g deploy.GPU) []gpuField {
	return []gpuField{
		{"memory_gib", "Memory", "GiB, as CUDA reports it", float64(g.MemoryBytes) / (1 << 30)},
		{"bandwidth_gb_s", "Bandwidth", "GB/s", g.BandwidthGBs},
		{"tflops", "16-bit rate", "TFLOPS, dense", g.TFLOPS},
		{"fp8_tflops", "FP8 rate", "TFLOPS, or 0 for none", g.FP8TFLOPS},
		{"fp4_tflops", "FP4 rate", "TFLOPS, or 0 for none", g.FP4TFLOPS},
		{"watts", "Power limit", "W", g.Watts},
		{"link_gb_s", "Link to peers", "GB/s in one direction", g.LinkGBs},
		{"capability", "Compute capability", "such as 8.9", g.Capability},
		{"cdna", "CDNA generation", "of an AMD Instinct, or 0", float64(g.CDNA)},
		{"price_per_hour", "Price", "dollars an hour", g.PricePerHour},
	}
}

// askForGPU edits a copy of the present GPU's datasheet.
func (d *dialog) askForGPU() {
	var g deploy.GPU
	if d.setup != nil {
		g = d.setup.Deployment.GPU
	}
	row := func(label string, entry *kit.Entry, unit string) fyne.CanvasObject {
		return kit.Row(kit.Gap, kit.Width(140, kit.Label(label)), kit.Width(130, entry), kit.Caption(unit))
	}
	name, problem := kit.NewEntry("my-gpu"), kit.Paragraph("")
	nvlink := widget.NewCheck("The link is NVLink or Infinity Fabric, not PCIe", nil)
	nvlink.Checked, problem.Hidden = g.NVLink, true
	form, fields := kit.Column(4, row("Name", name, "")), gpuFields(g)
	entries := make([]*kit.Entry, len(fields))
	for i, f := range fields {
		entries[i] = kit.NewEntry("0")
		entries[i].Display(strconv.FormatFloat(f.value, 'g', 6, 64))
		form.Add(row(f.label, entries[i], f.unit))
	}
	form.Add(nvlink)
	form.Add(problem)

	var ask *kit.Dialog
	ask = kit.ShowDialog(d.b.Window, "Describe a GPU", fyne.NewSize(500, 0), form, "Cancel", kit.Primary("Use it", nil, func() {
		source := scenario.Source{Name: cmp.Or(strings.TrimSpace(name.Text), name.PlaceHolder), Data: fmt.Sprintf("nvlink: %t\n", nvlink.Checked)}
		for i, f := range fields {
			value, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(entries[i].Text), "0"), 64)
			if err != nil {
				problem.Say(f.label+" must be a number.", kit.Warn)
				return
			}
			source.Data += fmt.Sprintf("%s: %g\n", f.key, value)
		}
		if _, err := deploy.ParseGPU(source.Name, []byte(source.Data)); err != nil {
			problem.Say(err.Error(), kit.Warn)
			return
		}
		ask.Close()
		d.draft.GPU = source
		d.update()
	}))
	kit.Focus(name)
}
