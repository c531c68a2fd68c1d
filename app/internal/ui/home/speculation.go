package home

import (
	"cmp"
	"context"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/acceptance"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/result"
)

// restBeforeRange keeps the further replays from starting between the moves of a drag.
const restBeforeRange = 300 * time.Millisecond

// speculationLines sum up a run's drafts, and say how the answer moves with an acceptance length that is assumed.
// Only the current run decides whether they are there, so that a look at the pinned one moves nothing.
type speculationLines struct {
	b             *bench.Bench
	content       fyne.CanvasObject
	drafts, moves *kit.Text
	movesRoom     fyne.CanvasObject // as high as the width needs, whatever the words
	task          *kit.Task
	answered      *result.Run // the run that answer is for
	answer        string
}

func newSpeculation(b *bench.Bench) fyne.CanvasObject {
	s := &speculationLines{b: b, drafts: kit.Label("").Shrinking(), moves: kit.Note("")}
	s.drafts.Squeeze = true
	s.task = kit.NewTask()
	secondLine := twoLines()
	s.movesRoom = container.New(onWidth(func(width float32) {
		const roomForOneLine = 900
		wraps := width < kit.Scaled(roomForOneLine)
		s.moves.MaxLines = 1
		if wraps {
			s.moves.MaxLines = 2
		}
		kit.SetVisible(secondLine, wraps)
	}), container.NewStack(secondLine, s.moves))
	s.content = kit.NewSurface(kit.Inset(12, 3, kit.Column(0, s.drafts, s.movesRoom)))
	b.On(workbench.RunChanged, s.showRun)
	b.On(workbench.StatusChanged, s.findRange)
	b.Time.Follow(s.write)
	b.OnClose(s.task.Drop)
	s.showRun()
	return s.content
}

func (s *speculationLines) showRun() {
	if s.b.Standing() != workbench.Peeking {
		run := s.b.Run()
		kit.SetVisible(s.movesRoom, s.hasRange())
		kit.SetVisible(s.content, run != nil && describe.Speculation(run) != "")
	}
	if s.answered != s.b.Run() {
		s.task.Drop()
		s.answered, s.answer = nil, ""
	}
	s.write()
	s.findRange()
}

func (s *speculationLines) write() {
	run, drafts, moves := s.b.Run(), "", ""
	if run != nil {
		drafts = describe.Speculation(run)
	}
	switch {
	case s.answered == run:
		moves = ofWholeRun(s.b, s.answer)
	case s.hasRange():
		moves = "Replaying at a lower and a higher acceptance length…"
	}
	s.drafts.SetText(ofWholeRun(s.b, cmp.Or(drafts, "No drafts")+"."))
	s.moves.SetText(moves)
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
	job.Start(s.task, "", func(ctx context.Context, _ job.Report) (acceptance.Range, error) {
		if err := job.Rest(ctx, restBeforeRange); err != nil {
			return nil, err
		}
		return acceptance.Around(ctx, shown.Trace, shown.Run, nil)
	}, func(found acceptance.Range, err error) {
		s.answered = shown.Run
		if err != nil {
			s.answer = "Other acceptance lengths could not be replayed: " + kit.KnobWords(err.Error())
		} else {
			s.answer = found.Line()
		}
		s.write()
	})
}
