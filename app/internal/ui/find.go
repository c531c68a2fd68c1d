package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// finder is a dialog that narrows a list as the user types. Return takes the first that is left.
type finder[T any] struct {
	title, hint string
	columns     []kit.TableColumn
	cells       func(T) []string
	chosen      func(T)

	match     func(query string) []T // nil until the list has been read
	found     []T
	submitted bool // before it had
	query     *kit.Entry
	table     *kit.Table
}

func (f *finder[T]) show(w fyne.Window) {
	f.table = kit.NewTable(f.columns, func() int { return len(f.found) }, func(row, column int) kit.Cell {
		return kit.Cell{Text: f.cells(f.found[row])[column], Bold: row == 0 && column == 0}
	})
	f.query = kit.NewEntry(f.hint + "; Return takes the first")
	dialog := kit.ShowDialog(w, f.title, fyne.NewSize(1000, 500), kit.Column(6, f.query, kit.Grow(1, f.table)), "Close")
	f.table.OnSelected = func(row int) {
		if f.submitted = f.match == nil; row < len(f.found) {
			dialog.Close()
			f.chosen(f.found[row])
		}
	}
	f.query.OnChanged = func(string) { f.list(f.match) }
	f.query.OnSubmitted = func(string) { f.table.OnSelected(0) }
	w.Canvas().Focus(f.query)
}

func (f *finder[T]) list(match func(query string) []T) {
	if f.match = match; match == nil {
		return
	}
	f.found = match(f.query.Text)
	f.table.List.ScrollToTop()
	f.table.Refresh()
	if f.submitted {
		f.table.OnSelected(0)
	}
}

// matchingKnobs lists the knobs with a text in their name or label, and then those with it in their help.
func matchingKnobs(query string) []*scenario.Knob {
	plain := strings.NewReplacer("-", " ", "_", " ")
	query = strings.TrimSpace(plain.Replace(strings.ToLower(query)))
	has := func(text string) bool { return strings.Contains(plain.Replace(strings.ToLower(text)), query) }
	var named, described []*scenario.Knob
	for _, k := range scenario.Knobs() {
		switch {
		case strings.EqualFold(query, k.Label) || query == plain.Replace(k.Name):
			named = slices.Insert(named, 0, k)
		case has(k.Name) || has(k.Label):
			named = append(named, k)
		case has(k.Help):
			described = append(described, k)
		}
	}
	return append(named, described...)
}

func (s *Shell) findKnob() {
	f := &finder[*scenario.Knob]{
		title: "Find a knob", hint: "a name, a flag or a word",
		columns: []kit.TableColumn{{Title: "Knob", Width: 170}, {Title: "Flag", Width: 250}, {Title: "What it does"}},
		cells:   func(k *scenario.Knob) []string { return []string{k.Label, "--" + k.Flag(), k.Help} },
		chosen:  func(k *scenario.Knob) { s.goToKnob(k.Name) },
	}
	f.show(s.b.Window)
	f.list(matchingKnobs)
}

func (s *Shell) findRun() {
	f := &finder[store.Entry]{
		title: "Open a saved run", hint: "a name, a tag, a trace or a knob",
		columns: []kit.TableColumn{{Title: "Name", Width: 240}, {Title: "Run", Width: 56}, {Title: "Saved", Width: 130}, {Title: "Trace", Width: 190}, {Title: "Knobs"}},
		cells: func(e store.Entry) []string {
			return []string{e.Name, fmt.Sprint(e.ID), e.Created.Local().Format("2 Jan 2006 15:04"), e.Trace.Name, e.Settings}
		},
		chosen: func(e store.Entry) { s.b.OpenStored(e.ID) },
	}
	f.show(s.b.Window)
	bench.WithStore(s.b, kit.NewTask(), "", func(ctx context.Context, db *store.Store) ([]store.Entry, error) {
		return db.List(ctx)
	}, func(entries []store.Entry, err error) {
		s.b.Fail(err)
		f.list(func(query string) []store.Entry {
			return slices.DeleteFunc(slices.Clone(entries), func(e store.Entry) bool { return !e.Matches(query) })
		})
	})
}
