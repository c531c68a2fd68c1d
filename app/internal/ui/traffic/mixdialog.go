package traffic

import (
	"cmp"
	"context"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/trace"
)

// askToMix asks how another trace joins the workbench's.
func askToMix(b *bench.Bench, other *trace.Trace, isSample bool) {
	traces := [2]*trace.Trace{b.Trace(), other}
	ratio, offset, problem := kit.NewEntry("all of both"), kit.NewEntry("0:00"), kit.Note(" ")
	accounts := [2]*kit.Text{kit.Caption("").Shrinking(), kit.Caption("").Shrinking()}
	var chosen blend
	var dialog *kit.Dialog
	confirm := kit.Primary("Mix", nil, func() {
		dialog.Close()
		seed := uint64(b.Scenario().Seed)
		home.OpenTraffic(b, func(context.Context, job.Report) (*trace.Trace, error) { return chosen.mix(traces, seed) },
			func(mixed *trace.Trace) {
				remember(mixed, derivation{isMix: true})
				if b.OnExample() && !isSample {
					b.OpenOwn(mixed) // a sample's knobs are not for the user's traffic
				} else {
					b.SetTrace(mixed, nil)
				}
			})
	})
	update := func(string) {
		var err error
		chosen.ratio, err = parseRatio(ratio.Text)
		err = cmp.Or(err, parseDuration(offset.Text, &chosen.offset))
		lines, fault := chosen.account(traces), " " // a space keeps a line's room
		if err != nil {
			lines, fault = [2]string{" ", " "}, text.Sentence(err.Error())
		}
		accounts[0].SetText(lines[0])
		accounts[1].SetText(lines[1])
		problem.Set(fault, kit.Warn)
		kit.SetEnabled(confirm, err == nil)
	}
	for _, field := range []*kit.Entry{ratio, offset} {
		field.OnChanged, field.OnSubmitted = update, func(string) { confirm.OnTapped() }
	}
	update("")
	about := func(i int, place string) fyne.CanvasObject {
		return kit.Column(1, kit.Label(place+": "+text.Line(traces[i].Name)).Shrinking(), accounts[i])
	}
	content := kit.Column(10, about(0, "First"), about(1, "Second"),
		kit.Row(kit.Gap, labelled("Ratio of requests, first to second, as 3:1", ratio),
			labelled("The second starts at", offset)),
		kit.Note("A ratio leaves out requests of the trace that has too many. The rest keep their times."), problem)
	dialog = kit.ShowDialog(b.Window, "Mix two traces", fyne.NewSize(560, 0), content, "Cancel", confirm)
	b.Window.Canvas().Focus(ratio)
}
