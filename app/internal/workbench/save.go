package workbench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/job"
	"tailroom/store"
)

// ErrStale refuses to save or export a run that is not of the present trace and knobs.
var ErrStale = errors.New("the dimmed run is of other knobs or another trace, so it cannot be saved or exported")

// UnsavedError holds on to a run that was not saved, whatever is replayed meanwhile.
type UnsavedError struct {
	Shown Shown
	Label store.Label
	Cause error
}

func (e *UnsavedError) Error() string {
	return "the run was not saved, and is still here: " + e.Cause.Error()
}

func (e *UnsavedError) Unwrap() error { return e.Cause }

// Save stores the run of the present trace and knobs, once it is ready.
func (w *Workbench) Save(label store.Label) {
	switch {
	case !w.CanSave():
		w.front.Fail(ErrStale)
	case w.isOfInputs():
		w.SaveShown(w.current, label)
	default:
		w.saveNext = &label
	}
}

func (w *Workbench) abandonSave() {
	if w.saveNext != nil {
		w.saveNext = nil
		w.front.Fail(errors.New("the run was not saved, as its replay did not end"))
	}
}

// SaveShown stores a run. If that fails, the front end gets an *UnsavedError.
func (w *Workbench) SaveShown(s Shown, label store.Label) {
	if w.refuseWhileSaving(s, label) {
		return
	}
	changes := w.databaseChanges
	WithStore(w, w.Saving, "Saving", func(ctx context.Context, db *store.Store) (store.Entry, error) {
		return db.Save(ctx, s.Run, s.Trace, label)
	}, func(entry store.Entry, err error) {
		if err != nil {
			w.front.Fail(&UnsavedError{s, label, err})
			return
		}
		w.eachHeld(func(held *Shown) {
			if held.Run == s.Run && changes == w.databaseChanges {
				held.Entry = &entry
			}
		})
		w.front.Notify(fmt.Sprintf("Saved as run %d, %s.", entry.ID, entry.Name))
		w.Announce(StoreChanged)
	})
}

// refuseWhileSaving keeps a second save from cancelling the first.
func (w *Workbench) refuseWhileSaving(s Shown, label store.Label) bool {
	if w.Saving.Busy() {
		w.front.Fail(&UnsavedError{s, label, errors.New("another run is still being saved")})
	}
	return w.Saving.Busy()
}

// WriteUnsaved writes a run to a file that any Tailroom can import, and then calls written.
func (w *Workbench) WriteUnsaved(s Shown, label store.Label, path string, written func()) {
	if w.refuseWhileSaving(s, label) {
		return
	}
	job.Start(w.Saving, "Writing", func(context.Context, job.Report) (string, error) {
		return path, atomicfile.Write(path, func(to io.Writer) error {
			return store.ExportUnsaved(to, s.Run, s.Trace, label)
		})
	}, func(path string, err error) {
		if err != nil {
			w.front.Fail(&UnsavedError{s, label, err})
			return
		}
		written()
		w.front.Notify("Wrote " + path + "; any Tailroom can import it.")
	})
}
