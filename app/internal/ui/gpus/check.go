package gpus

import (
	"context"
	"errors"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/hardware"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine/deploy"
)

func (s *screen) runCheck() {
	job.Start(s.work, "Checking", func(ctx context.Context, _ job.Report) (*hardware.Check, error) {
		model, err := deploy.LookupModel(hardware.CheckModel)
		if err != nil {
			return nil, err
		}
		return s.machine.Check(ctx, model, func(stage string) { fyne.Do(func() { s.work.SetLabel(stage) }) })
	}, func(check *hardware.Check, err error) {
		switch {
		case err == nil:
			s.showResults(checkView(check))
		case !errors.Is(err, context.Canceled):
			s.b.Fail(err)
		}
	})
}

func (s *screen) showResults(content fyne.CanvasObject) {
	s.results.Objects = []fyne.CanvasObject{content}
	s.results.Refresh()
}

func checkView(c *hardware.Check) fyne.CanvasObject {
	tone := kit.Plain
	if len(c.Failures()) > 0 {
		tone = kit.Warn
	}
	view := kit.Column(kit.Gap, kit.Paragraph(c.NumericsLine()).In(tone))
	if c.Ceilings != nil {
		view.Add(kit.Note(c.CeilingsLine()))
	}
	if c.NotTimed != "" {
		view.Add(kit.Note("Nothing was timed. " + c.NotTimed))
		return kit.Inset(12, 10, view)
	}

	header, rows := c.SpeedRows()
	columns := []kit.TableColumn{{Title: header[0] + " of " + c.Model}}
	for i, width := range []float32{80, 130, 110, 90} {
		columns = append(columns, kit.TableColumn{Title: header[i+1], Width: width, Numeric: true})
	}
	view.Add(kit.Grow(1, kit.NewTable(columns, func() int { return len(rows) }, func(row, column int) kit.Cell {
		cell := kit.Cell{Text: rows[row][column]}
		if column == len(columns)-1 && c.Speeds[row].Missed() {
			cell.Tone = kit.Warn
		}
		return cell
	})))
	return kit.Inset(12, 10, view)
}
