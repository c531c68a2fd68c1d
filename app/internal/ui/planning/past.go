package planning

import (
	"context"
	"errors"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/store"
)

// pastSearch is a stored search, with what it was asked and what it answered.
type pastSearch struct {
	searches.Entry
	question, answer string
}

func when(e *searches.Entry) string { return e.Created.Local().Format("2 Jan 15:04") }

func (s *session) readPast(ctx context.Context, db *store.Store) (past []pastSearch, err error) {
	const most = 20
	entries, err := searches.List(ctx, db)
	entries = slices.DeleteFunc(entries, func(e searches.Entry) bool { return e.Kind != s.kind })
	for _, e := range entries[:min(len(entries), most)] {
		found, err := searches.Load(ctx, db, e)
		if err != nil {
			past = append(past, pastSearch{e, text.Line(e.Name), "It cannot be read: " + err.Error()})
			continue
		}
		question := searches.Question(found)
		if e.Name != found.Outcome().Trace.Name {
			question = "“" + text.Line(e.Name) + "” · " + question
		}
		past = append(past, pastSearch{e, question, searches.Answer(found)})
	}
	return past, err
}

// choosePast lists the newest stored searches, and opens the one that is pressed.
func (s *session) choosePast() {
	bench.WithStore(s.b, s.opening, "", s.readPast, func(past []pastSearch, err error) {
		if s.problem.SetError(err); err != nil {
			return
		}
		var dialog *kit.Dialog
		closing := func(do func()) func() {
			return func() {
				dialog.Close()
				do()
			}
		}
		list := kit.Column(2)
		var buttons []fyne.CanvasObject
		for _, p := range past {
			head := kit.Row(kit.Gap, kit.Grow(1, kit.Strong(p.answer).Wrapped()), kit.Caption(when(&p.Entry)))
			lines := kit.Inset(10, 6, kit.Column(1, head, kit.Note(p.question)))
			row := kit.NewPressable(lines, closing(func() { s.reopen(p.Entry) }))
			if row.Selected = s.entry != nil && s.entry.ID == p.ID; row.Selected {
				buttons = append(buttons, widget.NewButton("Delete the open search", closing(s.remove)))
			}
			list.Add(row)
		}
		if len(past) == 0 {
			list.Add(kit.Paragraph("None is stored yet. Every search is stored when it ends.").In(kit.Muted))
		}
		size := fyne.NewSize(720, 440)
		dialog = kit.ShowDialog(s.b.Window, "Past searches", size, container.NewVScroll(list), "Close", buttons...)
	})
}

func (s *session) reopen(e searches.Entry) {
	open := s.b.Trace()
	bench.WithStore(s.b, s.opening, "", func(ctx context.Context, db *store.Store) (found shown, err error) {
		if found.search, err = searches.Load(ctx, db, e); err != nil {
			return found, err
		}
		if digest := found.search.Outcome().Trace.Digest; open != nil && open.Digest() == digest {
			found.trace = open
		} else if found.trace, err = db.Trace(ctx, digest); errors.Is(err, store.ErrNotFound) {
			err = nil
		}
		return found, err
	}, func(found shown, err error) {
		if s.problem.SetError(err); err == nil {
			found.entry = &e
			s.put(found)
		}
	})
}

func (s *session) remove() {
	e := *s.entry
	bench.WithStore(s.b, s.opening, "", func(ctx context.Context, db *store.Store) (struct{}, error) {
		return struct{}{}, searches.Remove(ctx, db, e)
	}, func(_ struct{}, err error) {
		if s.problem.SetError(err); err == nil {
			s.put(shown{})
			s.b.Announce(workbench.StoreChanged)
		}
	})
}
