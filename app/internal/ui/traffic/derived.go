package traffic

import (
	"cmp"
	"maps"
	"weak"

	"tailroom/app/internal/ui/bench"
	"tailroom/replay/read"
	"tailroom/replay/trace"
)

// derivation is how a trace came from a whole one, so that the screen can show that again after an undo.
type derivation struct {
	whole     *trace.Trace
	labelled  *trace.Trace // the whole with the selection's labels, before its times are cut
	selection trace.Selection
	isMix     bool // the whole is

	report  *read.Report // these say how the whole was read
	sources []string
	reading read.Options
}

// derivations lasts as long as each trace does. Only the UI thread uses it.
var derivations = map[weak.Pointer[trace.Trace]]derivation{}

func remember(tr *trace.Trace, d derivation) {
	maps.DeleteFunc(derivations, func(key weak.Pointer[trace.Trace], _ derivation) bool { return key.Value() == nil })
	for _, held := range []**trace.Trace{&d.whole, &d.labelled} {
		if *held == tr {
			*held = nil // or the entry would keep its own key alive
		}
	}
	derivations[weak.Make(tr)] = d
}

// derivationOf is that of the workbench's trace. One that was opened as it is, is its own whole.
func derivationOf(b *bench.Bench) derivation {
	tr := b.Trace()
	d, isKnown := derivations[weak.Make(tr)]
	if !isKnown {
		d.report = b.Report()
		d.sources, d.reading = b.Sources()
	}
	d.whole, d.labelled = cmp.Or(d.whole, tr), cmp.Or(d.labelled, tr)
	return d
}

// handiwork names what the user has made of the traffic, or is "".
func (d *derivation) handiwork() string {
	switch isCut := !d.selection.IsZero(); {
	case isCut && d.isMix:
		return "a cut of a mix"
	case isCut:
		return "a cut"
	case d.isMix:
		return "a mix"
	}
	return ""
}
