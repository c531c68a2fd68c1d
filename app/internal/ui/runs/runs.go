// Package runs is the Runs screen: the stored runs, to search, label, reopen,
// delete, export and import, and the comparison of those that are ticked.
package runs

import (
	"context"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/report"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/store"
)

type screen struct {
	bench *bench.Bench
	root  *fyne.Container // holds the list or a comparison
	page  fyne.CanvasObject

	entries []store.Entry // all that are stored, newest first
	ticked  []int64       // in the order they were ticked: the first is the baseline

	list       *list
	details    *details
	comparison *comparison // while it shows

	body, empty                  fyne.CanvasObject
	hint                         *kit.Text
	compare, export, remove, all *widget.Button

	listing, loading *kit.Task
	comparing        *kit.Task // shown on the comparison's page
	changing         *kit.Task // the last of a queue of changes to the database
}

// New builds the screen.
func New(b *bench.Bench) fyne.CanvasObject { return newScreen(b).root }

func newScreen(b *bench.Bench) *screen {
	s := &screen{bench: b, listing: kit.NewTask(), loading: kit.NewTask(), changing: kit.NewTask(), hint: kit.Note("")}
	s.hint.MaxLines = 2
	s.comparing = kit.NewTask()
	b.Track("Runs", s.loading)
	b.Track("Runs", s.comparing)
	s.list, s.details = newList(s), newDetails(s)
	s.compare = kit.Primary("Compare", nil, func() { s.openComparison(s.tickedEntries()) })
	s.export = widget.NewButtonWithIcon("Export…", theme.UploadIcon(), func() { s.exportRuns(s.tickedEntries()) })
	s.remove = widget.NewButtonWithIcon("Delete…", theme.DeleteIcon(), func() { s.askToDelete(s.tickedEntries()) })
	s.all = kit.Quiet("", nil, s.toggleAll)
	chooseArchive := func() {
		kit.OpenFile(b.Window, "Import exported runs or a vLLM step log", func(path string) {
			if !OpenStepLog(b, path) {
				importArchive(b, path)
			}
		})
	}

	hint := kit.Column(0, kit.Grow(1, nil), s.hint, kit.Grow(1, nil))
	foot := kit.Row(6, s.all, kit.Grow(1, hint), s.remove, s.export, s.compare)
	left := kit.Card("", kit.Column(6, s.list.search, kit.Grow(1, s.list.content), widget.NewSeparator(), foot))
	s.body = kit.Row(kit.Gap, kit.Grow(1, left), kit.Width(270, s.details.card))
	s.empty = kit.Placeholder("No runs are stored yet", "Save a run on the Replay screen, or store one with tailroom replay, and it is listed here to reopen and compare.",
		kit.Primary("Go to Replay", nil, func() { b.Show("Replay") }))
	s.body.Hide()
	s.empty.Hide()
	s.page = b.Watch(workbench.StoreChanged, kit.Page("Runs", "Reopen a stored run, or tick several to compare them.", container.NewStack(s.body, s.empty),
		s.loading, kit.Quiet("Refresh", theme.ViewRefreshIcon(), s.reload), widget.NewButtonWithIcon("Import…", theme.DownloadIcon(), chooseArchive)), s.reload)
	s.root = container.NewStack(s.page)

	// Commands in a terminal may have stored runs meanwhile.
	fyne.CurrentApp().Lifecycle().SetOnEnteredForeground(s.reload)
	b.OnClose(func() {
		s.details.commit()
		<-s.changing.Ended()
	})
	return s
}

// show puts a comparison's content in place of the list, or the list's page for nil.
func (s *screen) show(c *comparison, content fyne.CanvasObject) {
	s.comparison = c
	s.bench.Window.Canvas().Unfocus()
	s.root.Objects = []fyne.CanvasObject{content}
	s.root.Refresh()
}

func (s *screen) reload() {
	var path string
	bench.WithStore(s.bench, s.listing, "", func(ctx context.Context, db *store.Store) ([]store.Entry, error) {
		path = db.Path()
		return db.List(ctx)
	}, func(entries []store.Entry, err error) {
		if err != nil {
			s.bench.Fail(err, kit.Action{Label: "Another database…", Do: s.bench.ChooseDatabase})
			return
		}
		if s.list.database != path { // ids mean other runs there
			s.list.database, s.ticked = path, nil
			s.details.show(nil)
		}
		s.entries = entries
		s.ticked = slices.DeleteFunc(s.ticked, func(id int64) bool { return s.entry(id) == nil })
		kit.SetVisible(s.body, len(entries) > 0)
		kit.SetVisible(s.empty, len(entries) == 0)
		s.list.arrange()
		s.page.Refresh()
	})
}

// entry returns a stored run's entry, or nil.
func (s *screen) entry(id int64) *store.Entry {
	if i := slices.IndexFunc(s.entries, func(e store.Entry) bool { return e.ID == id }); i >= 0 {
		return &s.entries[i]
	}
	return nil
}

func (s *screen) tickedEntries() (entries []store.Entry) {
	for _, id := range s.ticked {
		entries = append(entries, *s.entry(id))
	}
	return entries
}

func (s *screen) tick(id int64, on bool) {
	if s.ticked = slices.DeleteFunc(s.ticked, func(t int64) bool { return t == id }); on {
		s.ticked = append(s.ticked, id)
	}
	s.showTicks()
}

// toggleAll clears the ticks, or ticks every run that is listed, the oldest first.
func (s *screen) toggleAll() {
	if len(s.ticked) > 0 {
		s.ticked = nil
	} else {
		s.ticked = store.IDs(s.list.rows)
		slices.Sort(s.ticked)
	}
	s.list.table.Refresh()
	s.showTicks()
}

func (s *screen) showTicks() {
	n, all, hint := len(s.ticked), "Clear", ""
	switch {
	case n == 0:
		all = "Tick all"
		hint = figure.Plural(len(s.list.rows), "run") + " listed. The first that you tick is the baseline."
	case n < report.FewestRuns:
		hint = "The baseline is " + text.Line(s.entry(s.ticked[0]).Name) + ". Tick another run to compare."
	case n > report.MostRuns:
		hint = figure.Count(n) + " ticked; a comparison takes at most eight."
	default:
		hint = figure.Count(n) + " ticked; the baseline is " + text.Line(s.entry(s.ticked[0]).Name) + "."
	}
	s.all.SetText(all)
	s.hint.SetText(hint)
	kit.SetEnabled(s.compare, n >= report.FewestRuns && n <= report.MostRuns)
	kit.SetEnabled(s.export, n > 0)
	kit.SetEnabled(s.remove, n > 0)
}

// change runs work after the changes before it, none of which it may cancel.
func (s *screen) change(work func(context.Context, *store.Store) error, done func()) {
	before := s.changing.Ended()
	s.changing = kit.NewTask()
	bench.WithStore(s.bench, s.changing, "", func(ctx context.Context, db *store.Store) (struct{}, error) {
		<-before
		return struct{}{}, work(ctx, db)
	}, func(_ struct{}, err error) {
		if s.bench.Fail(err); err == nil {
			done()
		}
		s.bench.Announce(workbench.StoreChanged)
	})
}

func (s *screen) askToDelete(entries []store.Entry) {
	what := figure.Plural(len(entries), "run")
	if len(entries) == 1 {
		what = "“" + text.Shorten(text.Line(entries[0].Name), 60) + "”"
	}
	kit.Confirm(s.bench.Window, "Delete "+what+"?", "This cannot be undone. Export first to keep a copy.", kit.Action{Label: "Delete", Do: func() {
		s.change(func(ctx context.Context, db *store.Store) error { return db.Delete(ctx, store.IDs(entries)...) }, func() {
			for _, e := range entries {
				s.bench.EntryChanged(e.ID, nil)
			}
			s.bench.Notify("Deleted " + what + ".")
		})
	}})
}
