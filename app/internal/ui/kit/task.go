package kit

import (
	"context"
	"sync"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Report tells how far some work has come. It may be called from any goroutine, and often.
type Report func(done, total int64)

// Task runs one piece of work at a time off the UI thread. As a widget it shows
// the work's progress and a Cancel button, once the work has lasted long enough to notice.
type Task struct {
	widget.BaseWidget
	OnChanged func() // when it starts or stops being busy

	label  *Text
	meter  *Meter
	button *widget.Button
	job    *job
	ended  chan struct{} // of the latest job
}

type job struct {
	cancel context.CancelFunc

	mu       sync.Mutex
	reported time.Time
}

const (
	noticeable  = 250 * time.Millisecond
	reportEvery = 100 * time.Millisecond
)

// NewTask returns an idle, hidden task.
func NewTask() *Task {
	t := &Task{label: Caption(""), meter: NewMeter(), ended: make(chan struct{})}
	close(t.ended)
	t.button = Quiet("Cancel", nil, t.Cancel)
	t.Hidden = true
	t.ExtendBaseWidget(t)
	return t
}

// CreateRenderer implements fyne.Widget.
func (t *Task) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(Row(8, t.label, Grow(1, t.meter), t.button))
}

// Start cancels the task's work in flight, whose done is then never called, and
// runs work on another goroutine once that has returned. done gets the result on
// the UI thread; after Cancel its error is whatever work made of the cancelled context.
func Start[T any](t *Task, label string, work func(context.Context, Report) (T, error), done func(T, error)) {
	t.Cancel()
	ctx, cancel := context.WithCancel(context.Background())
	j, before, ended := &job{cancel: cancel}, t.ended, make(chan struct{})
	t.job, t.ended = j, ended
	t.label.SetText(label)
	t.meter.Set(0, Accent)
	reveal := time.AfterFunc(noticeable, func() { t.whileCurrent(j, func() { SetVisible(t, true) }) })
	go func() {
		defer close(ended)
		<-before
		var result T
		err := ctx.Err()
		if err == nil {
			result, err = work(ctx, func(done, total int64) { t.report(j, done, total) })
		}
		reveal.Stop()
		t.whileCurrent(j, func() {
			t.Drop()
			done(result, err)
		})
	}()
	t.changed()
}

func (t *Task) whileCurrent(j *job, f func()) {
	fyne.Do(func() {
		if t.job == j {
			f()
		}
	})
}

func (t *Task) report(j *job, done, total int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if total > 0 && time.Since(j.reported) >= reportEvery {
		j.reported = time.Now()
		t.whileCurrent(j, func() { t.meter.Set(float64(done)/float64(total), Accent) })
	}
}

func (t *Task) changed() {
	if t.OnChanged != nil {
		t.OnChanged()
	}
}

// SetLabel renames the work in flight.
func (t *Task) SetLabel(label string) { t.label.SetText(label) }

// Busy reports whether work is in flight.
func (t *Task) Busy() bool { return t.job != nil }

// Cancel asks the work in flight to stop. Its done is still called.
func (t *Task) Cancel() {
	if t.job != nil {
		t.job.cancel()
	}
}

// Drop cancels the work in flight, and forgets it.
func (t *Task) Drop() {
	if t.job != nil {
		t.Cancel()
		t.job = nil
		SetVisible(t, false)
		t.changed()
	}
}

// Ended is closed when the latest work has returned.
func (t *Task) Ended() <-chan struct{} { return t.ended }

// Meter is a thin bar filled to a share.
type Meter struct {
	widget.BaseWidget
	share float64
	tone  Tone
}

// NewMeter returns an empty bar.
func NewMeter() *Meter {
	m := &Meter{}
	m.ExtendBaseWidget(m)
	return m
}

// Set fills the bar to a share from 0 to 1.
func (m *Meter) Set(share float64, tone Tone) {
	m.share, m.tone = min(max(share, 0), 1), tone
	m.Refresh()
}

// CreateRenderer implements fyne.Widget.
func (m *Meter) CreateRenderer() fyne.WidgetRenderer {
	const thickness = 6
	track, fill := &canvas.Rectangle{CornerRadius: thickness / 2}, &canvas.Rectangle{CornerRadius: thickness / 2}
	d := &drawn{objects: []fyne.CanvasObject{track, fill}, least: func() fyne.Size { return fyne.NewSize(110, thickness) }}
	d.layout = func(size fyne.Size) {
		y := (size.Height - thickness) / 2
		place(track, 0, y, size.Width, thickness)
		place(fill, 0, y, max(thickness, size.Width*float32(m.share)), thickness)
	}
	d.refresh = func() {
		track.FillColor, fill.FillColor = theme.Color(theme.ColorNameButton), m.tone.Color()
		fill.Hidden = m.share == 0
		d.layout(m.Size())
		canvas.Refresh(m)
	}
	d.refresh()
	return d
}
