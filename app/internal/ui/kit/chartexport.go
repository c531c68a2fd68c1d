package kit

import (
	"context"
	"io"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
)

func windowOf(o fyne.CanvasObject) fyne.Window {
	c := canvasOf(o)
	for _, w := range fyne.CurrentApp().Driver().AllWindows() {
		if w.Canvas() == c {
			return w
		}
	}
	return nil
}

// dimmed reports whether an object lies under a veil, and so is not of the inputs beside it.
func dimmed(o fyne.CanvasObject) bool {
	path, _ := ancestors(o)
	return slices.ContainsFunc(path, func(ancestor fyne.CanvasObject) bool {
		veil, ok := ancestor.(*Veil)
		return ok && veil.Label() != "" && !veil.Sheer
	})
}

// TappedSecondary opens the chart's menu.
func (v *ChartView) TappedSecondary(e *fyne.PointEvent) {
	w := windowOf(v)
	if w == nil || v.picture == nil {
		return
	}
	size := "Maximise"
	if v.maximised {
		size = "Restore"
	}
	items := []*fyne.MenuItem{fyne.NewMenuItem(size, func() { v.SetMaximised(!v.maximised) })}
	if v.overTime() && v.axis.Zoomed() {
		items = append(items, fyne.NewMenuItem("Show all the time", v.axis.Reset))
	}
	items = append(items, fyne.NewMenuItemSeparator())
	for _, format := range []chart.Format{chart.PNG, chart.SVG, chart.PDF} {
		item := fyne.NewMenuItem("Export as "+strings.ToUpper(string(format))+"…", func() { v.Export(w, format) })
		item.Disabled = dimmed(v)
		items = append(items, item)
	}
	widget.ShowPopUpMenuAtPosition(fyne.NewMenu("", items...), w.Canvas(), e.AbsolutePosition)
}

// Export asks for a file and writes the chart that shows, in the colours for paper.
// A dimmed chart is not exported.
func (v *ChartView) Export(w fyne.Window, format chart.Format) {
	if v.picture == nil || dimmed(v) {
		return
	}
	c := *v.picture.Chart
	c.X.Hidden = false
	name := strings.Join(strings.Fields(strings.ToLower(c.Title)), "-")
	if name == "" {
		name = "chart"
	}
	SaveFile(w, "Export the chart", name+"."+string(format), func(path string) {
		job.Start(NewTask(), "", func(context.Context, job.Report) (chart.Format, error) {
			format, err := chart.FormatOf(path)
			if err != nil {
				return "", err
			}
			return format, atomicfile.Write(path, func(w io.Writer) error { return c.Write(w, format, chart.Style{}) })
		}, func(_ chart.Format, err error) {
			if err != nil {
				ShowDialog(w, "The chart was not exported", fyne.NewSize(460, 0), Paragraph(err.Error()), "Close")
			}
		})
	})
}
