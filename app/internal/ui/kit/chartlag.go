package kit

import (
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
)

// chartLag dims a picture that has been of an earlier subject for long enough to notice.
type chartLag struct {
	shade canvas.Rectangle

	run           *chart.Run // the latest subject, if that is a run
	wanted, shown int        // count the subjects
	timer         *time.Timer
}

func (l *chartLag) turnTo(run *chart.Run) {
	if run == nil || run != l.run {
		l.run = run
		l.wanted++
	}
}

// wait starts the clock, if the picture is behind and the clock is not running.
func (l *chartLag) wait() {
	if l.timer != nil || l.shown == l.wanted {
		return
	}
	shown := l.shown
	l.timer = time.AfterFunc(job.NoticeableAfter, func() {
		fyne.Do(func() {
			if l.shown == shown {
				l.shade.FillColor, l.shade.Hidden = veilColor(), false
				repaint(&l.shade)
				l.shade.Refresh()
			}
		})
	})
}

// arrived is told of each new picture. One that was dimmed stays so until it has caught up.
func (l *chartLag) arrived(subject int) {
	if subject == l.shown {
		return
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.shown, l.timer = subject, nil; subject == l.wanted {
		l.shade.Hidden = true
	}
}
