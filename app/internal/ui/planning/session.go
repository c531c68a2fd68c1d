// Package planning is the Tune and Capacity screens. Each searches with the
// workbench's trace and knobs, shows results as they arrive, stores them, and
// sends any setting that it shows to Replay on a click.
package planning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/launchdialog"
	"tailroom/app/internal/ui/tryengine"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// session is what both screens do: run a search, keep it, and hand its scenarios on.
type session struct {
	b    *bench.Bench
	kind searches.Kind
	form *form
	shown

	run      func()                                      // starts a search from the form
	show     func()                                      // draws search
	remedies func(given *scenario.Scenario) []kit.Action // for a refusal that the screen's own fields bring on
	adopted  func(given *scenario.Scenario)              // told of a past search's knobs that were taken; may be nil

	task, opening *kit.Task
	started       int // counts searches, so that one that was replaced shows nothing more

	headline, question, detail, notes, pastLabel, loosened *kit.Text

	problem              *kit.Banner
	timing               *home.TimingBadge
	veil                 *kit.Veil
	actions              *fyne.Container
	needPick             []fyne.CanvasObject // the actions that have nothing to act on when no scenario was found
	past, results, empty fyne.CanvasObject
}

func newSession(b *bench.Bench, kind searches.Kind) *session {
	s := &session{
		b: b, kind: kind, form: &form{b: b, changed: func() {}}, task: kit.NewTask(), opening: kit.NewTask(),
		headline: kit.Strong("").Wrapped(), question: kit.Note("").In(kit.Plain), detail: kit.Note(""),
		notes: kit.Paragraph(""), pastLabel: kit.Paragraph(""), problem: kit.NewBanner(),
		timing: home.NewTimingBadge(b),
	}
	s.headline.MaxLines, s.question.MaxLines, s.detail.MaxLines = 4, 3, 3
	b.OnClose(func() {
		s.task.Cancel()
		<-s.task.Ended()
	})
	return s
}

// parts are what sets one screen apart.
type parts struct {
	title, about, verb   string
	form, results, empty fyne.CanvasObject
	exports              func() []*fyne.MenuItem
}

// page lays a screen out: its form on the left, and its results under their headline.
func (s *session) page(p parts) fyne.CanvasObject {
	adopt := widget.NewButton("Use its trace and knobs", s.adoptPast)
	past := kit.NewSurface(kit.Inset(12, 4, kit.Row(kit.Gap, kit.Grow(1, centred(s.pastLabel)), adopt)))
	past.Tone, s.past = kit.Accent, past
	// On a small display the results scroll, so that long warnings cannot crush the charts.
	s.veil = kit.NewVeil(container.NewVScroll(kit.Column(kit.Gap, s.head(p.exports), kit.Grow(1, p.results))))
	s.results, s.empty = kit.Grow(1, s.veil), kit.Grow(1, kit.Column(0, s.subject(), kit.Grow(1, p.empty)))

	start := kit.Primary(p.verb, theme.SearchIcon(), s.run)
	choose := kit.Quiet("Past searches", theme.HistoryIcon(), s.choosePast)
	s.b.SetJob(p.title, bench.Job{Start: func() { start.Tapped(nil) }, Stop: s.task.Cancel})
	s.b.Track(p.title, s.task)
	s.task.OnChanged = func() {
		kit.SetEnabled(start, !s.task.Busy())
		kit.SetEnabled(choose, !s.task.Busy())
	}
	s.form.changed = s.showStanding
	s.b.On(workbench.TraceChanged|workbench.ScenarioChanged|workbench.RunChanged, s.showStanding)
	s.b.On(workbench.TraceChanged|workbench.ScenarioChanged, s.problem.Clear) // its remedies were for the earlier knobs
	s.refresh()

	right := kit.Column(kit.Gap, s.problem, s.task, s.past, s.results, s.empty)
	content := kit.Row(kit.Gap, kit.Width(formWidth, p.form), kit.Grow(1, right))
	return kit.Page(p.title, p.about, content, s.timing.Pressable, choose, start)
}

// subject names what a search would be of, until there is one.
func (s *session) subject() fyne.CanvasObject {
	line := kit.Paragraph("")
	return s.b.Watch(workbench.TraceChanged|workbench.ScenarioChanged, kit.Card("", line), func() {
		traffic := "no trace is open"
		if tr := s.b.Trace(); tr != nil {
			traffic = text.Line(tr.Name)
		}
		line.SetText(searches.Served(s.b.Scenario(), s.kind) + " · " + traffic)
	})
}

// head is the card of the answer, what was asked, and what can be done with it.
func (s *session) head(exports func() []*fyne.MenuItem) fyne.CanvasObject {
	export := kit.Quiet("Export", theme.DocumentSaveIcon(), nil)
	export.OnTapped = s.ifUsable(func() { kit.ShowMenu(export, slices.Concat(s.reportItems(), exports())) })
	open := widget.NewButton("Open in Replay", func() { s.open(s.search.Pick()) })
	launch := kit.Quiet("Launch…", nil, s.ifUsable(func() { launchdialog.For(s.b, *s.search.Pick(), s.trace) }))
	s.actions, s.needPick = kit.Row(4, open, launch, export), []fyne.CanvasObject{open, launch}
	if s.kind == searches.Tune {
		try := tryengine.Button(s.ifUsable(s.tryOnEngine))
		s.actions, s.needPick = kit.Column(4, s.actions, try), append(s.needPick, try)
	}
	s.loosened = kit.Note("The SLOs on the left are the looser ones that came with its answer.").In(kit.Warn)
	answer := kit.Row(kit.Gap, kit.Grow(1, centred(s.headline)), s.actions)
	return kit.NewSurface(kit.Inset(12, 7, kit.Column(2, answer, s.question, s.loosened, s.detail)))
}

// tryOnEngine offers to measure the knobs that a tuning started from, and those that it proposes.
func (s *session) tryOnEngine() {
	present := s.b.Scenario()
	if start := s.search.Tune.Start; start != nil {
		present = start.Scenario
	}
	tryengine.Propose(s.b, cmp.Or(s.trace, s.b.Trace()), present, *s.search.Pick())
}

func (s *session) put(found shown) {
	s.shown = found
	s.refresh()
}

func (s *session) refresh() {
	o := s.search.Outcome()
	s.showStanding()
	kit.SetVisible(s.empty, o == nil && !s.task.Busy())
	if kit.SetVisible(s.results, o != nil); o == nil {
		s.timing.Set("", nil)
		return
	}
	s.timing.Set(o.Timing, o.ExpectedError)
	for _, action := range s.needPick {
		kit.SetVisible(action, s.search.Pick() != nil)
	}
	s.show()
}

// say sets the headline, and under it the question and the first of the warnings and notes.
// The Notes tab has them all, and more.
func (s *session) say(headline string, warnings []string, more ...string) {
	o, tone := s.search.Outcome(), kit.Plain
	if o.Best == nil && !s.running && !o.Stopped {
		tone = kit.Missed
	}
	s.headline.Set(headline, tone)
	s.question.SetText(searches.Question(s.search))
	notes, first := slices.Concat(o.Why, warnings, o.Notes), ""
	if len(notes) > 0 {
		first = searches.WithLabels(notes[0])
	}
	took := "The search took " + figure.Plural(o.Replays, "replay") + "."
	all := paragraphs(slices.Concat(notes, more, []string{took})...)
	if len(notes) > 1 {
		first += fmt.Sprintf(" The Notes tab has %d more.", strings.Count(all, "\n"))
	}
	s.detail.Say(first, kit.Muted)
	s.notes.SetText(all)
}

// begin searches, once whatever is being typed has been taken.
func (s *session) begin() {
	kit.CommitTyping(s.b.Window)
	s.run()
}

// start runs a search on the workbench's trace. Cancelling it keeps what it has found.
func (s *session) start(run func(context.Context, *trace.Trace, searches.Watcher) (searches.Search, error)) {
	tr, inputs := s.b.Trace(), s.present()
	if tr == nil {
		open := kit.Action{Label: "Open a trace…", Do: s.b.ChooseTrace}
		s.problem.Say(kit.Warn, "There is no traffic to search with.", open)
		return
	}
	s.problem.Clear()
	s.opening.Drop()
	s.started++
	mine := s.started
	if s.running {
		s.shown = shown{} // it will never end
	}
	// A setting may be sent to Replay while the search still runs.
	put := func(found shown) {
		if found.trace, found.inputs = tr, &inputs; s.inputs == &inputs {
			found.applied = s.applied
		}
		s.put(found)
	}
	type ending struct {
		search  searches.Search
		entry   searches.Entry
		saveErr error
	}
	job.Start(s.task, "Searching", func(ctx context.Context, report job.Report) (end ending, err error) {
		var last time.Time
		end.search, err = run(ctx, tr, func(so searches.Search, p trial.Progress) {
			const whole, every = 1000, 400 * time.Millisecond
			if report(int64(p.Share*whole), whole); time.Since(last) < every {
				return
			}
			last = time.Now()
			fyne.Do(func() {
				if s.started == mine && s.task.Busy() {
					s.task.SetLabel(p.Stage)
					put(shown{search: so, running: true})
				}
			})
		})
		if !end.search.IsEmpty() {
			end.entry, end.saveErr = s.save(context.WithoutCancel(ctx), end.search, tr)
		}
		return end, err
	}, func(end ending, err error) {
		switch {
		case end.search.Outcome() != nil:
			put(shown{search: end.search, entry: &end.entry})
			s.b.Announce(workbench.StoreChanged)
		case s.running: // it failed halfway
			s.put(shown{})
		default:
			s.refresh()
		}
		if end.saveErr != nil {
			s.problem.SetError(fmt.Errorf("the search was not stored: %w", end.saveErr))
		} else if err != nil && !errors.Is(err, context.Canceled) {
			s.refuse(err)
		}
	})
	s.refresh()
}

func (s *session) save(ctx context.Context, found searches.Search, tr *trace.Trace) (searches.Entry, error) {
	db, err := s.b.Store(ctx)
	if err != nil {
		return searches.Entry{}, err
	}
	return searches.Save(ctx, db, found, tr, "")
}
