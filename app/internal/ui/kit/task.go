package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
)

// Task is a slot for work off the UI thread. As a widget it shows the work's
// progress and a Cancel button, once the work has lasted long enough to notice.
type Task struct {
	widget.BaseWidget
	*job.Slot

	body fyne.CanvasObject
}

// NewTask returns an idle, hidden task.
func NewTask() *Task { return TaskOf(job.NewSlot(fyne.Do), "") }

// TaskOf shows the work of a slot, with a prefix before its label.
func TaskOf(slot *job.Slot, prefix string) *Task {
	label, meter := Caption(""), NewMeter()
	t := &Task{Slot: slot, body: Row(8, label, Grow(1, meter), Quiet("Cancel", nil, slot.Cancel))}
	t.Hidden = true
	t.ExtendBaseWidget(t)
	show := func() {
		p := slot.Progress()
		if label.Text != prefix+p.Label {
			label.SetText(prefix + p.Label)
			t.body.Refresh() // the meter makes way for a longer label
		}
		meter.Set(p.Share, Accent)
		SetVisible(t, p.Noticeable)
	}
	slot.Follow(show)
	show()
	return t
}

// CreateRenderer implements fyne.Widget.
func (t *Task) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(t.body) }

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
