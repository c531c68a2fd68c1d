// Package learn is the Learn screen: lessons that set up the workbench, the
// iteration player, and whatever else teaches.
package learn

import (
	"context"
	"errors"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/lesson"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/drills"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/player"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// parts lists the screen's tabs after Lessons.
func parts() []home.Part {
	return []home.Part{
		{Name: "Steps", Build: func(b *bench.Bench) fyne.CanvasObject { return b.Veiled(player.Tab(b)) }},
		{Name: "Drills", Build: drills.New},
	}
}

// New builds the screen.
func New(b *bench.Bench) fyne.CanvasObject {
	c := newCourse(b)
	pages := []kit.Tab{{Name: "Lessons", Build: func() fyne.CanvasObject { return c.body }}}
	for _, part := range parts() {
		pages = append(pages, kit.Tab{Name: part.Name, Build: func() fyne.CanvasObject { return part.Build(b) }})
	}
	tabs := kit.NewTabs(pages...)
	tabs.Select("Lessons")
	open := widget.NewButtonWithIcon("Open a lesson…", theme.FolderOpenIcon(), func() {
		kit.OpenFile(b.Window, "Open a lesson", func(path string) {
			tabs.Select("Lessons")
			c.openFile(path)
		})
	})
	present := widget.NewButtonWithIcon("Large type", theme.ZoomInIcon(), func() {
		look := kit.CurrentLook()
		look.LargeType = !look.LargeType
		look.Apply()
	})
	bar := kit.Row(6, kit.Heading("Learn"), kit.Inset(10, 0, kit.Row(2, tabs.Buttons...)), kit.Grow(1, nil), kit.Width(260, c.starting), open, present)
	return kit.Column(0, kit.Bar(bar), kit.Grow(1, kit.Inset(kit.Gap, kit.Gap, tabs.Body)))
}

// course is the Lessons tab: the list of lessons, or the one that is under way.
type course struct {
	b    *bench.Bench
	body *fyne.Container

	lessons  []*lesson.Lesson
	progress lesson.Progress
	loaded   bool // the stored progress is in progress, so that saving loses nothing

	whyStale string // the workbench's run, or ""
	cures    []kit.Action

	starting, storing *kit.Task
	controls          map[string]*kit.Knob // by knob; each follows the workbench for good
	exercise          *exercise            // or nil
	session           *lesson.Session      // or nil
}

func newCourse(b *bench.Bench) *course {
	c := &course{b: b, body: container.NewStack(), starting: kit.NewTask(), storing: kit.NewTask(), controls: map[string]*kit.Knob{}}
	b.Track("Learn", c.starting)
	var err error
	c.lessons, err = lesson.BuiltIn()
	b.Fail(err)
	b.On(workbench.TraceChanged|workbench.ScenarioChanged|workbench.RunChanged, func() {
		if c.exercise != nil {
			c.exercise.update()
		}
	})
	b.FollowStale(func(label string, actions ...kit.Action) {
		if c.whyStale, c.cures = label, actions; c.exercise != nil {
			c.exercise.update()
		}
	})
	b.OnClose(func() {
		c.starting.Drop()
		<-c.storing.Ended()
	})
	c.show(c.overview())
	c.loadProgress()
	return c
}

func (c *course) show(content fyne.CanvasObject) {
	c.b.Window.Canvas().Unfocus()
	c.body.Objects = []fyne.CanvasObject{content}
	c.body.Refresh()
}

// stored is the learner's progress, with the lesson files that it names and that can still be read.
type stored struct {
	progress lesson.Progress
	own      []*lesson.Lesson
}

func (c *course) loadProgress() {
	bench.WithStore(c.b, c.storing, "", func(ctx context.Context, db *store.Store) (s stored, err error) {
		s.progress, err = lesson.LoadProgress(ctx, db)
		s.own = s.progress.OwnLessons()
		return s, err
	}, func(s stored, err error) {
		if err != nil {
			c.b.Banner.Say(kit.Warn, "Progress in lessons will not be kept: "+err.Error())
			return
		}
		meanwhile := c.progress.Lessons
		c.progress, c.loaded = s.progress, true
		for _, r := range meanwhile {
			c.record(r)
		}
		for _, l := range s.own {
			c.list(l)
		}
		if c.session == nil {
			c.show(c.overview())
		}
	})
}

// record keeps what the learner has done.
func (c *course) record(r lesson.Record) {
	c.progress.Set(r)
	c.save()
}

func (c *course) save() {
	if !c.loaded {
		return
	}
	progress := lesson.Progress{Lessons: slices.Clone(c.progress.Lessons)}
	bench.WithStore(c.b, c.storing, "", func(ctx context.Context, db *store.Store) (struct{}, error) {
		return struct{}{}, progress.Save(ctx, db)
	}, func(_ struct{}, err error) { c.b.Fail(err) })
}

func (c *course) index(id string) int {
	return slices.IndexFunc(c.lessons, func(l *lesson.Lesson) bool { return l.ID == id })
}

// list adds a lesson, or replaces the earlier reading of its file.
func (c *course) list(l *lesson.Lesson) {
	if i := c.index(l.ID); i >= 0 {
		c.lessons[i] = l
		return
	}
	c.lessons = append(c.lessons, l)
}

func (c *course) openFile(path string) {
	c.start(func() (*lesson.Lesson, error) { return lesson.Open(path) })
}

func (c *course) choose(l *lesson.Lesson) {
	if l.IsOwn() {
		c.openFile(l.ID) // its author may be editing it
		return
	}
	c.start(func() (*lesson.Lesson, error) { return l, nil })
}

func (c *course) start(read func() (*lesson.Lesson, error)) {
	job.Start(c.starting, "Replaying", func(ctx context.Context, _ job.Report) (*lesson.Session, error) {
		l, err := read()
		if err != nil {
			return nil, err
		}
		return l.Begin(ctx)
	}, func(s *lesson.Session, err error) {
		if err != nil {
			if !errors.Is(err, context.Canceled) {
				c.b.Fail(err)
			}
			return
		}
		c.b.Banner.Clear()
		c.session, c.exercise = s, nil
		c.list(s.Lesson)
		c.record(c.progress.Of(s.Lesson.ID))
		c.setUp(s.Lesson.Start)
		c.show(c.question())
	})
}

func (c *course) onBench() bool { return c.session != nil && c.b.Trace() == c.session.Trace }

// setUp gives the workbench the lesson's traffic and some knobs, with its start as the baseline.
func (c *course) setUp(knobs scenario.Scenario) {
	c.b.Borrow(c.session.Trace)
	if c.b.Open(c.session.Trace, knobs); c.onBench() {
		c.b.Pin(c.session.Start, nil)
	}
}

// leave goes back to the list, and gives the workbench back unless the learner has put something else on it.
func (c *course) leave() {
	restore := c.onBench()
	c.session, c.exercise = nil, nil
	if restore {
		c.b.GiveBack()
	}
	c.show(c.overview())
}
