package traffic

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"weak"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/trace"
	"tailroom/store"
)

// item is a stored trace or a sample.
type item struct {
	stored store.TraceEntry
	sample *sample.Sample
}

func (i item) load(ctx context.Context, b *bench.Bench) (*trace.Trace, error) {
	if i.sample != nil {
		return i.sample.Trace(ctx)
	}
	db, err := b.Store(ctx)
	if err != nil {
		return nil, err
	}
	return db.Trace(ctx, i.stored.Digest)
}

// library lists the kept traces, and then the samples.
type library struct {
	s                 *screen
	listing, changing *kit.Task
	items             []item
	selected          int

	table             *kit.Table
	open, mix, forget *widget.Button
}

func newLibrary(s *screen) *library {
	l := &library{s: s, listing: kit.NewTask(), changing: kit.NewTask(), selected: -1}
	l.table = kit.NewTable([]kit.TableColumn{{Title: "Trace"}, {Title: "Requests", Width: 76, Numeric: true}},
		func() int { return len(l.items) },
		func(row, column int) kit.Cell {
			switch it := l.items[row]; {
			case it.sample != nil:
				return [...]kit.Cell{{Text: it.sample.Title}, {Text: "sample", Tone: kit.Muted}}[column]
			case column == 0:
				return kit.Cell{Text: text.Line(it.stored.Name)}
			default:
				return kit.Cell{Text: figure.Count(it.stored.Requests)}
			}
		})
	l.table.OnSelected = l.choose
	l.open = widget.NewButton("Open", l.openSelected)
	l.mix = widget.NewButton("Mix in…", l.mixSelected)
	l.forget = widget.NewButton("Forget", l.askToForget)
	l.choose(-1)
	return l
}

func (l *library) content() fyne.CanvasObject {
	buttons := kit.Row(6, kit.Grow(1, l.open), kit.Grow(1, l.mix), kit.Grow(1, l.forget))
	card := kit.Card("Library", kit.Column(6, kit.Grow(1, l.table), buttons), kit.Quiet("Keep this…", theme.DocumentSaveIcon(), l.askToKeep))
	return l.s.b.Watch(workbench.StoreChanged, card, l.list)
}

func (l *library) choose(row int) {
	l.selected = row
	kit.SetEnabled(l.open, row >= 0)
	kit.SetEnabled(l.mix, row >= 0)
	kit.SetEnabled(l.forget, row >= 0 && l.items[row].sample == nil)
}

func (l *library) list() {
	b := l.s.b
	bench.WithStore(b, l.listing, "", func(ctx context.Context, db *store.Store) ([]store.TraceEntry, error) {
		return db.Traces(ctx)
	}, func(entries []store.TraceEntry, err error) {
		samples, sampleErr := sample.All()
		b.Fail(cmp.Or(err, sampleErr))
		var was item
		if l.selected >= 0 {
			was = l.items[l.selected]
		}
		l.items = nil
		for _, e := range entries {
			if e.Kept {
				l.items = append(l.items, item{stored: e})
			}
		}
		for _, s := range samples {
			l.items = append(l.items, item{sample: s})
		}
		l.table.List.UnselectAll()
		l.choose(-1)
		l.table.Refresh()
		if row := slices.IndexFunc(l.items, func(it item) bool { return it.key() == was.key() }); row >= 0 {
			l.table.List.Select(row)
		}
	})
}

func (i item) key() string {
	if i.sample != nil {
		return i.sample.Source()
	}
	return i.stored.Digest
}

func (l *library) openSelected() {
	b, it := l.s.b, l.items[l.selected]
	if it.sample != nil {
		b.OpenSample(it.sample.Name)
		return
	}
	home.OpenStoredTrace(b, it.stored.Digest)
}

func (l *library) mixSelected() {
	b, it := l.s.b, l.items[l.selected]
	if b.Trace() == nil {
		l.openSelected()
		return
	}
	home.OpenTraffic(b, func(ctx context.Context, _ job.Report) (*trace.Trace, error) {
		other, err := it.load(ctx, b)
		if err == nil && len(other.Requests) == 0 {
			err = errors.New("that trace holds no requests")
		}
		return other, err
	}, func(other *trace.Trace) { askToMix(b, other, it.sample != nil) })
}

func (l *library) askToKeep() {
	b := l.s.b
	if b.Trace() == nil {
		return
	}
	named := *b.Trace()
	kit.Ask(b.Window, "Keep this traffic", "It goes in the library, and the command line finds it as trace:NAME.", named.Name, "Keep", func(name string) error {
		if named.Name = strings.TrimSpace(name); named.Name == "" {
			return errors.New("it needs a name")
		}
		l.change(func(ctx context.Context, db *store.Store) (string, error) { return db.KeepTrace(ctx, &named) })
		return nil
	})
}

func (l *library) askToForget() {
	e := l.items[l.selected].stored
	kit.Confirm(l.s.b.Window, "Forget "+text.Shorten(text.Line(e.Name), 50)+"?", "It leaves the library. Its file is not touched, and saved runs of it keep their copy.",
		kit.Action{Label: "Forget it", Do: func() {
			l.change(func(ctx context.Context, db *store.Store) (string, error) {
				return e.Digest, db.ForgetTrace(ctx, e.Digest)
			})
		}})
}

func (l *library) change(work func(context.Context, *store.Store) (digest string, err error)) {
	b := l.s.b
	bench.WithStore(b, l.changing, "", work, func(_ string, err error) {
		b.Fail(err)
		b.Announce(workbench.StoreChanged)
	})
}

// Attach keeps each file that is opened in the library, and says when reading it took an assumption.
func Attach(b *bench.Bench) {
	var keeping []*kit.Task // one each, since starting a task cancels its work in flight
	b.OnClose(func() {
		for _, task := range keeping {
			<-task.Ended()
		}
	})
	seen := map[weak.Pointer[read.Report]]bool{}
	b.On(workbench.TraceChanged, func() {
		tr, report := b.Trace(), b.Report()
		if report == nil || seen[weak.Make(report)] { // it comes again with a part of the file, and after an undo
			return
		}
		seen[weak.Make(report)] = true
		if sources, reading := b.Sources(); len(report.Assumed) > 0 && len(sources) > 0 {
			b.Banner.Say(kit.Warn, text.Sentence(report.Assumed[0]),
				kit.Action{Label: "Change…", Do: func() { showMapping(b, sources, reading, nil) }})
		}
		task := kit.NewTask()
		keeping = append(slices.DeleteFunc(keeping, func(t *kit.Task) bool { return !t.Busy() }), task)
		bench.WithStore(b, task, "", func(ctx context.Context, db *store.Store) (string, error) {
			// One that is kept already keeps the name it was given.
			digest := tr.Digest()
			entries, err := db.Traces(ctx)
			if err != nil || slices.ContainsFunc(entries, func(e store.TraceEntry) bool { return e.Kept && e.Digest == digest }) {
				return digest, err
			}
			return db.KeepTrace(ctx, tr)
		}, func(_ string, err error) {
			if err != nil {
				b.Notify("The trace was not added to the library: " + err.Error())
			}
			b.Announce(workbench.StoreChanged)
		})
	})
}

func sampleNamed(source string) (*sample.Sample, error) {
	if !strings.HasPrefix(source, sample.Prefix) {
		return nil, errors.New("not a sample")
	}
	return sample.Get(source)
}
