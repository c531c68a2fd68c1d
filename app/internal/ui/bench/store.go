package bench

import (
	"context"
	"strings"

	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/store"
)

// WithStore is workbench.WithStore.
func WithStore[T any](b *Bench, task job.Holder, label string,
	work func(context.Context, *store.Store) (T, error), done func(T, error)) {
	workbench.WithStore(b.Workbench, task, label, work, done)
}

// ChooseDatabase asks for another database file, which need not exist, and works in it from then on.
func (b *Bench) ChooseDatabase() { b.chooseDatabase(func() {}) }

func (b *Bench) chooseDatabase(then func()) {
	kit.ChooseFile(b.Window, "Use another database", "Use", "tailroom.db", func(path string) {
		b.UseDatabase(path, func(err error) {
			if err != nil {
				b.Fail(err, kit.Action{Label: "Choose another…", Do: func() { b.chooseDatabase(then) }})
				return
			}
			then()
		})
	})
}

// AskToSave asks for a name and saves the run of the present trace and knobs.
func (b *Bench) AskToSave() {
	kit.CommitTyping(b.Window)
	switch {
	case b.Run() == nil || b.Live():
		return
	case !b.CanSave():
		b.Fail(workbench.ErrStale)
		return
	}
	const about = "It is kept with its trace and knobs, and listed under Runs."
	kit.Ask(b.Window, "Save the run", about, b.SuggestedName(), "Save", func(name string) error {
		label := store.Label{Name: strings.TrimSpace(name)}
		if err := label.Check(); err != nil {
			return err
		}
		b.Save(label)
		return nil
	})
}

// OfferOtherPlaces holds on to a run that was not saved, through the banner's actions, whatever is replayed meanwhile.
func (b *Bench) OfferOtherPlaces(s workbench.Shown, label store.Label, cause error) {
	offerAgain := func() { b.OfferOtherPlaces(s, label, cause) } // so that it stays up if a choice is cancelled
	b.Fail(&workbench.UnsavedError{Shown: s, Label: label, Cause: cause},
		kit.Action{Label: "Try again", Do: func() { b.SaveShown(s, label) }},
		kit.Action{Label: "Another database…", Do: func() {
			offerAgain()
			b.chooseDatabase(func() {
				b.Banner.Clear()
				b.SaveShown(s, label)
			})
		}},
		kit.Action{Label: "Write to a file…", Do: func() {
			offerAgain()
			kit.SaveFile(b.Window, "Write the run to a file", "run.tailroom", func(path string) {
				b.WriteUnsaved(s, label, path, b.Banner.Clear)
			})
		}})
}

// OpenStored shows a stored run on the Replay screen, as it was saved.
func (b *Bench) OpenStored(id int64) {
	b.LoadStored(id, func(err error) {
		if err != nil {
			b.showError(err)
			return
		}
		b.Show("Replay")
	})
}
