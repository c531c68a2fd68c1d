package bench

import "tailroom/store"

// EntryChanged tells the workbench that a stored run has a new entry, or none
// because it was deleted. A run that shows stays on the charts, and can be saved again.
func (b *Bench) EntryChanged(id int64, entry *store.Entry) {
	for _, held := range []*Shown{&b.current, &b.pinned} {
		if held.Entry != nil && held.Entry.ID == id {
			held.Entry = entry
		}
	}
}
