package traffic

import (
	"errors"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/read"
)

// showAssumptions opens the dialog for what aggregates do not say. fault is why they could not be read, or nil.
func showAssumptions(b *bench.Bench, sources []string, reading read.Options, fault *read.Error) {
	var dialog *kit.Dialog
	confirm := kit.Primary("Make traffic", nil, func() {
		dialog.Close()
		b.OpenSources(sources, reading)
	})
	problem, assume := kit.Note(" "), &reading.Assume
	var parsers []func() error
	update := func() {
		var err error
		for _, parse := range parsers {
			if bad := parse(); bad != nil {
				err = bad
			}
		}
		if err == nil && fault != nil && reading.Rate == 0 && assume.ScrapeInterval == 0 {
			err = errors.New("give a rate, or for several scrapes the time between them")
		}
		if problem.Set(" ", kit.Warn); err != nil { // a space keeps the line's room
			problem.Set(text.Sentence(err.Error()), kit.Warn)
		}
		kit.SetEnabled(confirm, err == nil)
	}
	field := func(caption, placeholder, shown string, parse func(typed string) error) fyne.CanvasObject {
		entry := kit.NewEntry(placeholder)
		entry.Display(shown)
		entry.OnChanged = func(string) { update() }
		parsers = append(parsers, func() error { return parse(entry.Text) })
		return labelled(caption, entry)
	}
	optional := func(caption, placeholder string, value **float64) fyne.CanvasObject {
		shown := ""
		if *value != nil {
			shown = fmt.Sprint(**value)
		}
		return field(caption, placeholder, shown, func(typed string) error {
			if *value = nil; strings.TrimSpace(typed) == "" {
				return nil
			}
			*value = new(float64)
			return parseNumber(typed, *value)
		})
	}
	content := kit.Column(kit.Gap,
		kit.Note("Aggregates give counts and lengths, and the rest is assumed. Burstiness and spread are standard "+
			"deviations over the mean: of the gaps between arrivals, and of lengths that have no histogram."),
		kit.Row(kit.Gap,
			optional("Burstiness", "1, Poisson", &assume.Burstiness),
			optional("Spread of lengths", "1", &assume.LengthSpread),
			optional("Prefix reuse, 0 to 1", "as counted, or 0", &assume.PrefixReuse)),
		kit.Row(kit.Gap,
			field("Requests a second, for one scrape", "none", writeNumber(reading.Rate),
				func(typed string) error { return parseNumber(typed, &reading.Rate) }),
			field("Time between several scrapes", "by the files' times", writeDuration(assume.ScrapeInterval),
				func(typed string) error { return parseDuration(typed, &assume.ScrapeInterval) })),
		problem)
	update()
	dialog = kit.ShowDialog(b.Window, "Traffic from aggregates", fyne.NewSize(620, 280), content, "Cancel", confirm)
}
