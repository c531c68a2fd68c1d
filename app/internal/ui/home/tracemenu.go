package home

import (
	"context"
	"errors"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/replay/sample"
	"tailroom/replay/trace"
	"tailroom/store"
)

// traceMenu lists the user's own traces, the last used first, and then the other ways to get one.
type traceMenu struct {
	b       *bench.Bench
	listing *kit.Task
	stored  []store.TraceEntry // newest first
	used    []string           // the digests of those replayed in this window, the latest last
}

const maxListedTraces = 8

func newTraceMenu(b *bench.Bench) *traceMenu {
	m := &traceMenu{b: b, listing: kit.NewTask()}
	b.On(workbench.StoreChanged, m.list)
	b.On(workbench.RunChanged, func() {
		if run := b.Run(); run != nil {
			digest := run.Trace.Digest
			m.used = append(slices.DeleteFunc(m.used, func(d string) bool { return d == digest }), digest)
		}
	})
	b.OnClose(m.listing.Drop)
	m.list()
	return m
}

func (m *traceMenu) list() {
	bench.WithStore(m.b, m.listing, "", func(ctx context.Context, db *store.Store) ([]store.TraceEntry, error) {
		return db.Traces(ctx)
	}, func(entries []store.TraceEntry, _ error) { // the screens that need the database say what is wrong with it
		m.stored = slices.DeleteFunc(entries, func(e store.TraceEntry) bool {
			return !e.Kept && strings.HasPrefix(e.Name, sample.Prefix)
		})
	})
}

func (m *traceMenu) items() (items []*fyne.MenuItem) {
	b, own := m.b, slices.Clone(m.stored)
	slices.SortStableFunc(own, func(x, y store.TraceEntry) int {
		return slices.Index(m.used, y.Digest) - slices.Index(m.used, x.Digest)
	})
	for _, e := range own[:min(len(own), maxListedTraces)] {
		isOpen := b.Trace() != nil && b.Current().Trace == b.Trace() && b.Run().Trace.Digest == e.Digest
		label := text.Shorten(text.Line(e.Name), 60) + "  (" + figure.Plural(e.Requests, "request") + ")"
		open := func() { OpenStoredTrace(b, e.Digest) }
		items = append(items, &fyne.MenuItem{Label: label, Checked: isOpen, Action: open})
	}
	if len(own) > maxListedTraces {
		items = append(items, fyne.NewMenuItem("The whole library…", func() { b.Show("Traffic") }))
	}
	if len(items) > 0 {
		items = append(items, fyne.NewMenuItemSeparator())
	}
	return append(items, fyne.NewMenuItem("Open a file or folder…", b.ChooseTrace),
		&fyne.MenuItem{Label: "Samples", ChildMenu: fyne.NewMenu("", SampleMenu(b)...)})
}

// OpenStoredTrace opens a trace of the database as the user's own.
func OpenStoredTrace(b *bench.Bench, digest string) {
	OpenTraffic(b, func(ctx context.Context, _ job.Report) (*trace.Trace, error) {
		db, err := b.Store(ctx)
		if err != nil {
			return nil, err
		}
		return db.Trace(ctx, digest)
	}, func(tr *trace.Trace) { b.OpenOwn(tr) })
}

// OpenTraffic makes a trace as the workbench's own loading, and says so if that fails.
func OpenTraffic(
	b *bench.Bench, load func(context.Context, job.Report) (*trace.Trace, error), open func(*trace.Trace),
) {
	job.Start(b.Loading, "Reading", load, func(tr *trace.Trace, err error) {
		switch {
		case err == nil:
			open(tr)
		case !errors.Is(err, context.Canceled):
			b.Fail(err)
		}
	})
}

// SampleMenu has an item for each sample.
func SampleMenu(b *bench.Bench) []*fyne.MenuItem {
	samples, err := sample.All()
	b.Fail(err)
	var items []*fyne.MenuItem
	for _, s := range samples {
		items = append(items, fyne.NewMenuItem(s.Title, func() { b.OpenSample(s.Name) }))
	}
	return items
}
