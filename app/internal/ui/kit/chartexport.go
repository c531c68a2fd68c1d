package kit

import (
	"context"
	"io"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/chart"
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

// TappedSecondary opens the chart's menu.
func (v *ChartView) TappedSecondary(e *fyne.PointEvent) {
	w := windowOf(v)
	if w == nil || v.picture == nil {
		return
	}
	var items []*fyne.MenuItem
	if v.overTime() && v.axis.Zoomed() {
		items = append(items, fyne.NewMenuItem("Show all the time", v.axis.Reset), fyne.NewMenuItemSeparator())
	}
	for _, format := range []chart.Format{chart.PNG, chart.SVG, chart.PDF} {
		items = append(items, fyne.NewMenuItem("Export as "+strings.ToUpper(string(format))+"…", func() { v.Export(w, format) }))
	}
	widget.ShowPopUpMenuAtPosition(fyne.NewMenu("", items...), w.Canvas(), e.AbsolutePosition)
}

// Export asks for a file and writes the chart that shows, in the colours for paper.
func (v *ChartView) Export(w fyne.Window, format chart.Format) {
	if v.picture == nil {
		return
	}
	c := *v.picture.Chart
	c.X.Hidden = false
	name := strings.Join(strings.Fields(strings.ToLower(c.Title)), "-")
	if name == "" {
		name = "chart"
	}
	SaveFile(w, "Export the chart", name+"."+string(format), func(path string) {
		Start(NewTask(), "", func(context.Context, Report) (chart.Format, error) {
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
