package planning

import (
	"context"
	"io"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/report"
	"tailroom/app/internal/ui/kit"
)

// reportItems head the Export menu.
func (s *session) reportItems() []*fyne.MenuItem {
	found, id, database := s.search, "", s.b.DatabasePath()
	if s.entry != nil {
		id = s.entry.ID
	}
	return append(s.b.ReportItems(string(s.kind), func(context.Context) (*report.Document, error) {
		return report.OfSearch(found, id, database), nil
	}), fyne.NewMenuItemSeparator())
}

// exportItem is a menu item that asks for a file and writes it.
func (s *session) exportItem(label, name string, write func(w io.Writer, path string) error) *fyne.MenuItem {
	return fyne.NewMenuItem(label+"…", func() {
		kit.SaveFile(s.b.Window, label, name, func(path string) {
			err := atomicfile.Write(path, func(w io.Writer) error { return write(w, path) })
			if s.problem.SetError(err); err == nil {
				s.b.Notify("Wrote " + path + ".")
			}
		})
	})
}

// encodedItem is exportItem for a file whose content is made at once, from its name.
func (s *session) encodedItem(label, name string, encode func(path string) ([]byte, error)) *fyne.MenuItem {
	return s.exportItem(label, name, func(w io.Writer, path string) error {
		data, err := encode(path)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

func (s *session) scenarioItem() *fyne.MenuItem {
	chosen := s.search.Pick()
	encode := func(path string) ([]byte, error) { return chosen.Encode(path) }
	item := s.encodedItem("Scenario file", string(s.kind)+".yaml", encode)
	item.Disabled = chosen == nil
	return item
}
