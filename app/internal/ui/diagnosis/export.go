package diagnosis

import (
	"context"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/report"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
)

func (p *panel) exportButton() fyne.CanvasObject {
	button := kit.Quiet("Export", theme.DocumentSaveIcon(), nil)
	button.OnTapped = func() { kit.ShowMenu(button, p.exports()) }
	return button
}

// exports offers the diagnosis that is shown, once no replay is still adding to it.
func (p *panel) exports() []*fyne.MenuItem {
	if p.shown.Report == nil || p.task.Busy() || p.b.Live() {
		return []*fyne.MenuItem{{Label: "There is no finished diagnosis yet", Disabled: true}}
	}
	if !p.b.UpToDate() {
		return []*fyne.MenuItem{{Label: "This diagnosis is not of the present knobs", Disabled: true}}
	}
	x := p.shown
	x.Database = p.b.DatabasePath()
	for _, held := range []workbench.Shown{p.b.Baseline(), p.b.Current()} {
		if held.Run == x.Case.Run {
			x.Entry = held.Entry
		}
		if held.Run == x.Case.Baseline {
			x.BaselineEntry = held.Entry
		}
	}
	return p.b.ReportItems("diagnosis", func(context.Context) (*report.Document, error) {
		return report.OfDiagnosis(x), nil
	})
}

// exportable is the diagnosis that is shown, with what it was asked.
type exportable = report.Diagnosis
