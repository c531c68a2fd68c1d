package diagnosis

import (
	"cmp"
	"context"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/planner/diagnose"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// finding is the card under the knobs. Its height never changes, so that a drag moves no slider.
type finding struct {
	b           *bench.Bench
	task        *kit.Task
	surface     *kit.Surface
	title, line *kit.Text

	gist  gist         // of the run that shows, or of the one before it on the same trace
	trace *trace.Trace // of that run
	stale bool
}

const (
	findingLines      = 3
	findingLineHeight = 16
)

// NewFinding builds the card under the knobs. It replays nothing, and opens the tab when pressed.
func NewFinding(b *bench.Bench) fyne.CanvasObject {
	f := &finding{b: b, task: kit.NewTask(), title: kit.Strong("").Shrinking(), line: kit.Note("")}
	f.gist = gist{"No run yet", "What slows a run down is named here.", kit.Muted}
	f.title.Squeeze, f.line.MaxLines = true, findingLines
	head := kit.Row(6, kit.Grow(1, f.title), kit.Caption("Diagnose ›").In(kit.Accent))
	content := kit.Inset(10, 5, kit.Column(0, head, kit.Height(findingLines*findingLineHeight, f.line)))
	button := kit.NewPressable(content, func() { b.ShowTab(Tab) })
	button.OnHover = f.explain
	f.surface = kit.NewSurface(button)
	b.On(workbench.RunChanged, f.update)
	b.FollowStale(func(label string, _ ...kit.Action) {
		f.stale = label != ""
		f.show()
	})
	f.task.Follow(f.show)
	b.OnClose(f.task.Drop)
	f.update()
	return f.surface
}

func (f *finding) update() {
	shown := f.b.Current()
	if shown.Run == nil {
		return
	}
	if shown.Trace != f.trace {
		f.trace, f.gist = shown.Trace, examining
		f.show()
	}
	job.Start(f.task, "", func(context.Context, job.Report) (*diagnose.Report, error) {
		return diagnose.Glance(shown.Run, shown.Trace)
	}, func(report *diagnose.Report, err error) {
		defer f.show()
		if err != nil {
			f.gist = gist{"Nothing to diagnose", text.Sentence(err.Error()), kit.Muted}
			return
		}
		f.gist = gistOf(report, shown.Run)
		f.gist.words = strings.Join(append(report.Notes, f.gist.words), " ")
		if hasLog(shown) {
			f.gist.title += " in the replay"
		}
	})
}

// current is what the card says. A finding of other knobs than those above it is not shown.
func (f *finding) current() gist {
	switch {
	case !f.stale && f.task.Progress().Noticeable:
		return examining
	case !f.stale || f.b.Run() == nil:
		return f.gist
	case f.b.Standing() == workbench.Peeking:
		return gist{"The pinned run", "Its figures are showing, in place of those of these knobs.", kit.Muted}
	}
	return gist{"Not diagnosed", "These knobs have no run yet, so there is no finding for them.", kit.Muted}
}

func (f *finding) show() {
	g := f.current()
	f.title.Set(g.title, g.tone)
	f.line.Set(g.words, kit.Plain)
	if f.surface.Tone != g.tone {
		f.surface.Tone = g.tone
		f.surface.Refresh()
	}
}

// explain puts the whole sentence in the status bar, since the card may hold only its start.
func (f *finding) explain(inside bool) {
	words := ""
	if inside {
		words = f.current().words
	}
	f.b.Help(words)
}

// gist is a report's first finding in a few words.
type gist struct {
	title, words string
	tone         kit.Tone
}

var examining = gist{"Examining…", "The finding for this run is on its way.", kit.Muted}

func gistOf(report *diagnose.Report, run *result.Run) gist {
	if len(report.Findings) == 0 {
		title, words, _ := strings.Cut(report.Headline, ": ")
		g := gist{title, kit.KnobWords(text.Sentence(words)), kit.Accent}
		if met := run.Summary.SLOMet; met != nil && *met && strings.HasPrefix(words, "every SLO is met") {
			g.tone = kit.Met
		}
		return g
	}
	f := &report.Findings[0]
	return gist{f.Cause.Title(), kit.KnobWords(f.Symptoms[0].Brief() + " " + cmp.Or(report.Floor, f.Summary)), kit.Warn}
}
