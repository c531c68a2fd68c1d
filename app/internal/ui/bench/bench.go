// Package bench joins the workbench to a window: it shows the workbench's messages and asks its
// questions. Every screen takes a Bench, changes the workbench through it, and follows it with On.
// Use it on the UI thread, except for Store.
package bench

import (
	"errors"
	"fmt"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/excerpt"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Gate asks the user whether to begin a measured run of the workbench's trace
// and knobs. If so, it calls begin with replay.Run or a function that wraps it.
type Gate func(b *Bench, begin func(workbench.Runner))

// Options are what the program and its list of features give a Bench.
type Options struct {
	Database string // "" for the default

	// Gates ask the user before a measured run begins.
	Gates map[scenario.Executor]Gate
	// Openers are offered each file that is dropped or opened, before it is read
	// as a trace. One that takes the file returns true.
	Openers []func(b *Bench, path string) bool
	// ReadFailed may offer a way past an error in reading a trace, and then returns true.
	ReadFailed func(b *Bench, sources []string, reading read.Options, err error) bool
	// Welcome asks for the knobs of the user's own traffic, as workbench.Front's does. Without it s is taken.
	Welcome func(b *Bench, tr *trace.Trace, s scenario.Scenario, open func(scenario.Scenario))
}

// Bench is the workbench of one window, with the parts of the window that all screens share.
type Bench struct {
	*workbench.Workbench

	Window fyne.Window
	Banner *kit.Banner   // above every screen
	Time   *kit.TimeAxis // of the charts of the current run
	Status *kit.Text     // the line at the foot of the window

	// Figures is what the headline figures and the tails are of: the whole run, or the range that Time is zoomed to.
	Figures *excerpt.Follower

	// Show brings up a screen, and ShowTab a tab of the Replay screen, by name.
	Show, ShowTab func(name string)

	// WithLocalGPU gives knobs without a GPU the one that they get when a trace opens, if there is one.
	WithLocalGPU func(scenario.Scenario) scenario.Scenario

	options Options
	jobs    map[string]Job // by screen
	notice  string
}

// New returns a workbench without a trace.
func New(w fyne.Window, options Options) *Bench {
	b := &Bench{
		Window: w, Banner: kit.NewBanner(), Time: &kit.TimeAxis{}, Status: kit.Caption("").Shrinking(),
		Show: func(string) {}, ShowTab: func(string) {},
		WithLocalGPU: func(s scenario.Scenario) scenario.Scenario { return s },
		options:      options, jobs: map[string]Job{},
	}
	b.Workbench = workbench.New(options.Database, workbench.Front{
		Post: fyne.Do, Notify: b.Notify, Fail: b.showError, Confirm: b.confirm, Welcome: b.welcome,
	})
	b.OnClose(kit.SpareDatabase(w, b.DatabasePath))
	b.On(workbench.TraceChanged, b.Time.Reset)
	b.On(workbench.RunChanged, b.fitTime)
	b.followZoom()
	return b
}

// fitTime fits the time axis to the run that shows. A look at the pinned run keeps the zoom and the replica.
func (b *Bench) fitTime() {
	isPeeking := b.Standing() == workbench.Peeking
	if s := b.Current(); s.Run != nil && (!isPeeking || !b.Time.Zoomed()) {
		b.Time.SetSpan(s.Charts.Span())
		if !isPeeking && b.Time.View().Replica > len(s.Run.Replicas) {
			b.Time.SetReplica(0)
		}
	}
}

// showError shows an error of the workbench's, with the ways past it.
func (b *Bench) showError(err error) {
	var unsaved *workbench.UnsavedError
	var unread *workbench.ReadError
	switch {
	case errors.As(err, &unsaved):
		b.OfferOtherPlaces(unsaved.Shown, unsaved.Label, unsaved.Cause)
	case errors.As(err, &unread):
		b.ReadFailed(unread.Sources, unread.Reading, unread.Cause)
	case errors.Is(err, workbench.ErrMeasuring):
		b.Fail(err, kit.Action{Label: "Stop", Do: b.Stop})
	default:
		b.Fail(err)
	}
}

func (b *Bench) confirm(begin func(workbench.Runner)) {
	if gate := b.options.Gates[b.Setup().Used.Executor]; gate != nil {
		gate(b, begin)
		return
	}
	message := fmt.Sprintf("This runs %s, and takes real time.", figure.Plural(len(b.Trace().Requests), "request"))
	kit.Confirm(b.Window, "Start a measured run?", message, kit.Action{Label: "Start", Do: func() { begin(replay.Run) }})
}

func (b *Bench) welcome(tr *trace.Trace, s scenario.Scenario, open func(scenario.Scenario)) {
	if b.options.Welcome == nil {
		open(s)
		return
	}
	b.options.Welcome(b, tr, s, open)
}

// Start is the workbench's, once whatever is being typed has been taken.
func (b *Bench) Start() {
	kit.CommitTyping(b.Window)
	b.Workbench.Start()
}

// Job is what the Run menu starts and stops.
type Job struct{ Start, Stop func() }

// SetJob gives a screen a job of its own, in place of the replay.
func (b *Bench) SetJob(screen string, job Job) { b.jobs[screen] = job }

// JobOf is a screen's job. Stopping it stops the workbench's own work too.
func (b *Bench) JobOf(screen string) Job {
	own, has := b.jobs[screen]
	if !has {
		own = Job{Start: b.Start, Stop: func() {}}
	}
	return Job{Start: own.Start, Stop: func() {
		own.Stop()
		b.Loading.Cancel()
		b.Stop()
	}}
}

// Track shows a screen's long task in the status bar while other screens show. Call it once for a task.
func (b *Bench) Track(screen string, task *kit.Task) { b.TrackSlot(screen, task.Slot) }

// Watch wraps content so that update runs when it first shows and after each of
// some changes, but only once the content is on screen. Use it for what is dear.
func (b *Bench) Watch(changes workbench.Change, content fyne.CanvasObject, update func()) fyne.CanvasObject {
	wrapped, stale := kit.WhenSeen(content, update)
	b.On(changes, stale)
	return wrapped
}

// Fail shows an error above the screen. It does nothing for nil.
func (b *Bench) Fail(err error, actions ...kit.Action) {
	if err != nil {
		b.Banner.SetError(err, actions...)
	}
}

// Notify puts a message in the status bar.
func (b *Bench) Notify(message string) {
	b.notice = message
	b.Help("")
}

// Help explains a control in the status bar; "" brings back the last message.
func (b *Bench) Help(help string) {
	if help != "" {
		b.Status.Set(help, kit.Plain)
		return
	}
	b.Status.Set(b.notice, kit.Muted)
}

// HelpOn returns a handler of a control's hover or focus, which gives some help for as long as that lasts.
func (b *Bench) HelpOn(help func() string) func(on bool) {
	return func(on bool) {
		if on {
			b.Help(help())
		} else {
			b.Help("")
		}
	}
}

// Explain is HelpOn for help that never changes.
func (b *Bench) Explain(help string) func(on bool) { return b.HelpOn(func() string { return help }) }
