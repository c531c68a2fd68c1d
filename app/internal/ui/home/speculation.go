package home

import (
	"context"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/acceptance"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/result"
)

// restBeforeRange keeps the further replays from starting between the moves of a drag.
const restBeforeRange = 300 * time.Millisecond

// speculationLines sum up a run's drafts, and say how the answer moves with an acceptance length that is assumed.
type speculationLines struct {
	b             *bench.Bench
	content       fyne.CanvasObject
	drafts, moves *kit.Text
	task          *kit.Task
	answered      *result.Run // the run whose range shows
}

func newSpeculation(b *bench.Bench) fyne.CanvasObject {
	s := &speculationLines{b: b, drafts: kit.Label("").Shrinking(), moves: kit.Caption("").Shrinking()}
	s.task = kit.NewTask()
	s.content = kit.NewSurface(kit.Inset(12, 4, kit.Column(1, s.drafts, s.moves)))
	b.On(bench.RunChanged, s.showRun)
	b.On(bench.StatusChanged, s.findRange)
	b.OnClose(s.task.Drop)
	s.showRun()
	return s.content
}

func (s *speculationLines) showRun() {
	line := ""
	if run := s.b.Run(); run != nil {
		line = describe.Speculation(run)
	}
	s.drafts.SetText(line + ".")
	kit.SetVisible(s.moves, s.hasRange())
	kit.SetVisible(s.content, line != "")
	if s.answered != s.b.Run() {
		s.task.Drop()
		s.answered = nil
		s.moves.SetText("Replaying at a lower and a higher acceptance length…")
	}
	s.findRange()
}

func (s *speculationLines) hasRange() bool {
	shown := s.b.Current()
	return shown.Trace != nil && shown.Run != nil && shown.Run.Summary.AcceptanceAssumed
}

// findRange gives way to the workbench's own work, and starts afresh when that is over.
func (s *speculationLines) findRange() {
	shown := s.b.Current()
	if s.b.Busy() {
		s.task.Drop()
		return
	}
	if !s.hasRange() || s.answered == shown.Run || s.task.Busy() {
		return
	}
	kit.Start(s.task, "", func(ctx context.Context, _ kit.Report) (acceptance.Range, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(restBeforeRange):
			return acceptance.Around(ctx, shown.Trace, shown.Run, nil)
		}
	}, func(found acceptance.Range, err error) {
		s.answered = shown.Run
		if err != nil {
			s.moves.SetText("Other acceptance lengths could not be replayed: " + err.Error())
			return
		}
		s.moves.SetText(found.Line())
	})
}
