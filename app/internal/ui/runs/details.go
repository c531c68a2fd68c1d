package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// details shows the selected run, and edits its label.
type details struct {
	screen *screen
	entry  *store.Entry // or nil

	name, tags, note *kit.Entry
	title, problem   *kit.Text
	facts            *fyne.Container
	content, card    fyne.CanvasObject
}

func newDetails(s *screen) *details {
	d := &details{screen: s, title: kit.Strong(""), problem: kit.Note(""), facts: kit.Column(6)}
	d.name = d.field("a name", func(l *store.Label, typed string) { l.Name = typed })
	d.tags = d.field("words, as prod peak", func(l *store.Label, typed string) { l.Tags = store.SplitTags(typed) })
	d.note = d.field("what this run shows", func(l *store.Label, typed string) { l.Note = typed })
	d.note.MultiLine, d.note.Wrapping = true, fyne.TextWrapWord
	d.problem.Hide()

	var more *widget.Button
	more = widget.NewButtonWithIcon("", theme.MoreHorizontalIcon(), func() {
		e := *d.entry
		kit.ShowMenu(more, append(s.reportItems(e),
			fyne.NewMenuItemSeparator(),
			fyne.NewMenuItem("Export for a colleague…", func() { s.exportRuns([]store.Entry{e}) }),
			fyne.NewMenuItem("Export a Perfetto trace…", func() { s.exportPerfetto(e) }),
			fyne.NewMenuItemSeparator(),
			fyne.NewMenuItem("Delete…", func() { s.askToDelete([]store.Entry{e}) }),
		))
	})
	open := kit.Primary("Open", nil, func() { s.bench.OpenStored(d.entry.ID) })
	pin := widget.NewButtonWithIcon("Pin", kit.Icons().Pin, d.pin)
	form := kit.Column(4, kit.Caption("Name"), d.name, kit.Caption("Tags"), d.tags, kit.Caption("Note"), d.note, d.problem, kit.Inset(0, 6, d.facts))
	d.content = kit.Column(6, kit.Row(6, kit.Grow(1, d.title), open, pin, more), kit.Grow(1, container.NewVScroll(form)))
	d.card = kit.Card("", d.content)
	return d
}

// field is an entry that stores its part of the label on Return, or when it is left.
func (d *details) field(placeholder string, set func(*store.Label, string)) *kit.Entry {
	field := kit.NewEntry(placeholder)
	field.OnCommit = func(typed string) {
		if d.entry == nil {
			return
		}
		edited := *d.entry
		set(&edited.Label, typed)
		if err := edited.Check(); err != nil {
			d.problem.Say("Not stored: "+err.Error()+".", kit.Warn)
			return
		}
		d.problem.Say("", kit.Warn)
		d.screen.change(func(ctx context.Context, db *store.Store) error {
			return db.Relabel(ctx, func(l *store.Label) { set(l, typed) }, edited.ID)
		}, func() { d.screen.bench.EntryChanged(edited.ID, &edited) })
	}
	return field
}

func (d *details) commit() {
	for _, field := range []*kit.Entry{d.name, d.tags, d.note} {
		field.Commit()
	}
}

// show changes the run, or brings it up to date without disturbing what is being typed.
func (d *details) show(e *store.Entry) {
	another := e == nil || d.entry == nil || e.ID != d.entry.ID
	if another {
		d.commit()
		d.problem.Say("", kit.Warn)
	}
	d.entry = e
	if kit.SetVisible(d.content, e != nil); e == nil {
		return
	}
	for field, value := range map[*kit.Entry]string{d.name: e.Name, d.tags: strings.Join(e.Tags, " "), d.note: e.Note} {
		if another || (!field.Edited() && field.Text != value && !d.screen.changing.Busy()) {
			field.Display(value)
		}
	}
	d.title.SetText(fmt.Sprintf("Run %d", e.ID))
	d.facts.Objects = nil
	for _, fact := range [][2]string{
		{"Trace", e.Trace.Name},
		{"Requests", fmt.Sprintf("%s of %s completed; goodput %s a second",
			figure.Count(e.Completed), figure.Count(e.Offered), figure.Number(e.GoodputPerS))},
		{"Timing", string(e.Timing)},
		{"Deployment", describe.StoredLine(e.Deployment, e.Settings)},
		{"Knobs", cmp.Or(knobLines(e.Settings), "the defaults")},
		{"Saved", e.Created.Local().Format("2 January 2006, 15:04") + ", by Tailroom " + e.Version},
	} {
		d.facts.Add(kit.Column(0, kit.Caption(fact[0]), kit.Paragraph(fact[1])))
	}
	d.content.Refresh()
}

// knobLines turns an entry's key=value words into a line for each knob, under the window's name for it.
func knobLines(settings string) string {
	var lines []string
	for word := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(word, "=")
		if knob, err := scenario.Lookup(key); err == nil && strings.HasPrefix(word, knob.Name+"=") {
			lines = append(lines, kit.KnobName(knob)+": "+kit.KnobText(knob, value))
		} else if last := len(lines) - 1; last >= 0 {
			lines[last] += " " + word // the rest of a value with spaces
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

// pin makes the run the baseline of the Replay screen.
func (d *details) pin() {
	b, e := d.screen.bench, *d.entry
	bench.WithStore(b, d.screen.loading, "Opening", func(ctx context.Context, db *store.Store) (*result.Run, error) {
		return db.Load(ctx, e.ID)
	}, func(run *result.Run, err error) {
		if succeeded(b, err) {
			b.Pin(run, &e)
			b.Notify("Pinned " + text.Line(e.Name) + " as the baseline of the Replay screen.")
		}
	})
}

// succeeded shows an error, unless the user asked for it by cancelling.
func succeeded(b *bench.Bench, err error) bool {
	if !errors.Is(err, context.Canceled) {
		b.Fail(err)
	}
	return err == nil
}
