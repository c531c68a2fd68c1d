// Package player steps through a run's iterations, showing the queue, the batch
// and the KV pool of each.
package player

import (
	"context"
	"fmt"
	"math"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/job"
	"tailroom/app/internal/playback"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

const (
	framesPerSecond = 20 // at most; faster play skips steps
	neighbours      = 40 // steps charted on each side of the one shown

	storyHeight = 38 // two lines, so that the cards stay in place as the sentence changes
)

// player is the state of one Tab.
type player struct {
	run     *chart.Run
	replica int
	steps   *playback.Player // nil while there are none to show
	frame   *playback.Frame
	speed   int // steps a second
	playing bool
	waiting bool // for the next tick

	task      *kit.Task
	body      *fyne.Container
	stage     fyne.CanvasObject
	painted   func() // asks for a tick once the screen has caught up
	play      *widget.Button
	speedMenu *kit.Dropdown
	scrubber  *kit.Slider
	stops     []float64
	position  *kit.Text
	story     *kit.Text
	batch     *batchView
	context   *kit.ChartView
}

func newPlayer() *player {
	p := &player{speed: 5, task: kit.NewTask(), scrubber: kit.NewSlider(), position: kit.Caption(""),
		story: kit.Paragraph(""), batch: newBatchView(), context: kit.NewChartView(nil)}
	p.play = kit.Primary("", theme.MediaPlayIcon(), func() { p.setPlaying(!p.playing) })
	p.speedMenu = kit.NewDropdown("", p.speeds)
	p.setSpeed(p.speed)
	jump := kit.NewDropdown("", p.jumps)
	jump.Value.SetText("Jump to")
	p.scrubber.OnChanged = func(step float64, _ bool) { p.seek(int(step)) }
	p.context.OnTapped = func(hit chart.Hit) { p.seek(p.steps.IndexAt(time.Duration(hit.X * float64(time.Second)))) }
	controls := kit.Row(6,
		kit.Quiet("", theme.MediaSkipPreviousIcon(), func() { p.step(-1) }), p.play, kit.Quiet("", theme.MediaSkipNextIcon(), func() { p.step(1) }),
		kit.Width(118, p.speedMenu), kit.Width(96, jump), kit.Grow(1, p.scrubber))
	p.stage, p.painted = kit.WhenSeen(kit.Column(kit.Gap,
		kit.NewSurface(kit.Inset(10, 8, kit.Column(2, controls, p.position, kit.Height(storyHeight, p.story)))),
		kit.Grow(2, p.batch.content), kit.Grow(1, kit.Height(120, kit.ChartCard(p.context)))), p.schedule)
	p.body = container.NewStack()
	p.show(kit.Placeholder("No run yet", "Replay something, and its steps can be played here."))
	return p
}

// Tab is a player that follows the workbench's run. It opens where the user is
// looking: at the selected request, or else in the middle of the zoom.
// It plays the time axis's replica, if that has one.
func Tab(b *bench.Bench) fyne.CanvasObject {
	p, selected := newPlayer(), -1
	tab, stale := kit.WhenSeen(container.NewVScroll(p.body), func() {
		run, at, replica := b.Run(), engine.None, p.replica
		id, hasSelection := b.Selected()
		switch view := b.Time.View(); {
		case run == nil:
			return
		case hasSelection && id != selected:
			at, replica = run.Requests[id].Arrival, int(run.Requests[id].Replica)
		case p.run != nil && p.run.Result().Trace == run.Trace:
			at = p.now()
		case b.Time.Zoomed():
			at = (view.From + view.To) / 2
		}
		selected = id
		if chosen := b.Time.View().Replica; chosen > 0 {
			replica = chosen - 1
		}
		p.setRun(run, replica, at)
	})
	b.On(workbench.RunChanged|workbench.SelectionChanged, stale)
	b.Time.Follow(func() {
		if chosen := b.Time.View().Replica; chosen > 0 && (chosen-1 != p.replica || p.task.Busy()) {
			stale()
		}
	})
	return tab
}

// now is when the step that shows began.
func (p *player) now() time.Duration {
	if p.frame == nil {
		return 0
	}
	return p.frame.Start
}

// setRun shows the step of a run that was in flight at a moment. A negative
// moment is the middle of the longest wait.
func (p *player) setRun(run *result.Run, replica int, at time.Duration) {
	if replica >= len(run.Replicas) {
		replica = 0
	}
	job.Start(p.task, "Indexing", func(context.Context, job.Report) (*playback.Player, error) { return playback.New(run, replica) },
		func(steps *playback.Player, err error) {
			p.run, p.replica, p.steps, p.frame = chart.Of(run), replica, steps, nil
			if err != nil {
				p.setPlaying(false)
				p.showProblem(err)
				return
			}
			const mostStops = 2000
			p.stops = nil
			for i := range min(steps.Len(), mostStops) {
				p.stops = append(p.stops, math.Round(float64(i)*float64(steps.Len()-1)/float64(max(1, min(steps.Len(), mostStops)-1))))
			}
			index := steps.IndexAt(at)
			if at < 0 {
				index, _ = steps.Find(playback.LongestWait, 0)
			}
			p.show(p.stage)
			p.seek(index)
		})
}

func (p *player) showProblem(err error) {
	why := "There are none: " + err.Error() + "."
	if len(p.run.Result().Replicas) > 1 {
		why += " The menu above the figures chooses another replica."
	}
	p.show(kit.Placeholder("No steps to play", why))
}

func (p *player) show(content fyne.CanvasObject) {
	if len(p.body.Objects) == 0 || p.body.Objects[0] != content {
		p.body.Objects = []fyne.CanvasObject{content}
		p.body.Refresh()
	}
}

// seek shows a step, or the nearest that there is.
func (p *player) seek(index int) {
	f := p.steps.Frame(index)
	p.frame = f
	p.scrubber.Set(p.stops, float64(f.Index), 0)
	position := fmt.Sprintf("Step %s of %s, at %s, took %v",
		figure.Count(f.Index+1), figure.Count(p.steps.Len()), figure.Instant(f.Start), result.Latency(f.Duration))
	if p.run.Result().Setup.Deployment.Stages() > 1 {
		position += " a stage"
	}
	if run := p.run.Result(); len(run.Replicas) > 1 {
		position = describe.Replica(run, p.replica) + " · " + position
	}
	p.position.SetText(position)
	p.story.SetText(f.Describe())
	p.batch.set(p.run.Result(), p.replica, f)
	if !p.playing || !p.context.Busy() {
		p.drawContext()
	}
	p.painted()
}

// drawContext charts the steps around the one that shows.
func (p *player) drawContext() {
	run, f, log := p.run, p.frame, p.run.Result().Replicas[p.replica].Steps
	first, _ := log.At(max(0, f.Index-neighbours))
	last, _ := log.At(min(f.Index+neighbours, log.Len()-1))
	replica := p.replica + 1
	p.context.SetSourceOf(run, func(v chart.View) *chart.Chart {
		c := run.Allocation(chart.View{From: first.Start, To: last.End(), Bins: v.Bins, Replica: replica})
		c.Layers = append(c.Layers, chart.Rule{Name: "this step", Color: chart.Ink, At: (f.Start + f.Duration/2).Seconds(), Vertical: true})
		return c
	})
}

func (p *player) step(by int) {
	p.setPlaying(false)
	p.seek(p.frame.Index + by)
}

func (p *player) setPlaying(playing bool) {
	if playing == p.playing {
		return
	}
	p.playing = playing
	p.play.SetIcon(theme.MediaPlayIcon())
	switch {
	case playing && p.frame.Index == p.steps.Len()-1:
		p.seek(0)
		fallthrough
	case playing:
		p.play.SetIcon(theme.MediaPauseIcon())
		p.schedule()
	case p.frame != nil:
		p.drawContext()
	}
}

// schedule runs after each paint, so play keeps pace with the screen and rests while out of sight.
func (p *player) schedule() {
	if p.playing && !p.waiting {
		p.waiting = true
		time.AfterFunc(time.Second/time.Duration(min(p.speed, framesPerSecond)), func() { fyne.Do(p.tick) })
	}
}

func (p *player) tick() {
	if p.waiting = false; !p.playing {
		return
	}
	if p.seek(p.frame.Index + max(1, p.speed/framesPerSecond)); p.frame.Index == p.steps.Len()-1 {
		p.setPlaying(false)
	}
}

func (p *player) setSpeed(speed int) {
	p.speed = speed
	p.speedMenu.Value.SetText(speedName(speed))
}

func speedName(speed int) string { return figure.Plural(speed, "step") + "/s" }

func (p *player) speeds() (items []*fyne.MenuItem) {
	for _, speed := range []int{1, 5, 20, 100, 500} {
		items = append(items, &fyne.MenuItem{Label: speedName(speed), Checked: speed == p.speed, Action: func() { p.setSpeed(speed) }})
	}
	return items
}

func (p *player) jumps() (items []*fyne.MenuItem) {
	for moment, label := range []string{
		playback.NextPrefill: "The next new prompt", playback.NextPreemption: "The next preemption",
		playback.LongestStep: "The longest step", playback.LongestWait: "The longest wait",
	} {
		index, found := p.steps.Find(playback.Moment(moment), p.frame.Index)
		items = append(items, &fyne.MenuItem{Label: label, Disabled: !found, Action: func() { p.step(index - p.frame.Index) }})
	}
	return items
}
