package home

import (
	"cmp"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/sweep"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// trackTip shows the figures of the stop that the user looks at. It floats over the panel, and so moves nothing.
type trackTip struct {
	layer *fyne.Container
	box   *kit.Surface
	lines *fyne.Container

	tracks *tracks
	stop   sweep.Stop
}

func newTrackTip(t *tracks) *trackTip {
	tip := &trackTip{tracks: t, lines: kit.Column(1), stop: sweep.Stop{Index: kit.NoStop}}
	tip.box = kit.NewSurface(kit.Inset(8, 5, tip.lines))
	tip.box.Tone, tip.box.Hidden = kit.Muted, true
	tip.layer = container.New(tip, tip.box)
	return tip
}

func (tip *trackTip) look(stop sweep.Stop) {
	if stop.Index == kit.NoStop && stop.Track != tip.stop.Track {
		return
	}
	tip.stop = stop
	tip.update()
}

func (tip *trackTip) update() {
	s := tip.tracks.sliders[tip.stop.Track]
	isShown := tip.stop.Index != kit.NoStop && tip.stop.Index < len(s.track.Values)
	if isShown {
		tip.tracks.ask(tip.stop)
		tip.lines.Objects = tip.describe(s, tip.stop.Index)
		tip.Layout(nil, tip.layer.Size())
		tip.box.Refresh()
	}
	kit.SetVisible(tip.box, isShown)
}

func (tip *trackTip) describe(s *slider, stop int) []fyne.CanvasObject {
	b, knob, value := tip.tracks.b, Knob(s.track.Knob), s.track.Values[stop]
	var answer sweep.Answer
	if s.track.Answers != nil && !s.outOfDate {
		answer = s.track.Answers[stop]
	} else if err := refusalAt(b, knob.Name, value); err != nil {
		answer = sweep.Answer{Verdict: sweep.Refused, Refusal: err}
	}
	verdict := kit.Caption("not replayed")
	var lines []fyne.CanvasObject
	switch answer.Verdict {
	case sweep.Met:
		verdict.Set("SLOs met", kit.Met)
	case sweep.Missed:
		verdict.Set("SLOs missed", kit.Missed)
	case sweep.Refused:
		verdict.Set("refused", kit.Warn)
		why := kit.Note(kit.KnobWords(answer.Refusal.Error())).In(kit.Plain)
		why.MaxLines = 6
		lines = append(lines, why)
	case sweep.NotReplayed:
		if tip.tracks.replays() && tip.tracks.slot.Busy() {
			verdict.SetText("replaying…")
		}
	}
	title := kit.Caption(stopName(knob.Label, value, knob.Unit)).In(kit.Plain).Shrinking()
	title.Style.Bold, verdict.Style.Bold = true, true
	lines = append(lines, verdictLines(answer.SLOs)...)
	if note := sliderNote(b, knob.Name, value); note != "" {
		lines = append(lines, kit.Note(note))
	}
	return slices.Insert(lines, 0, fyne.CanvasObject(kit.Row(6, kit.Grow(1, title), verdict)))
}

func stopName(label string, value float64, unit string) string {
	if unit == "×" {
		return label + " " + figure.Trimmed(value, 2) + unit
	}
	return label + " " + figure.Count(int(value))
}

// verdictLines has a line for each of the tightest SLOs.
func verdictLines(slos []result.Verdict) (lines []fyne.CanvasObject) {
	const maxLines = 5
	if len(slos) > maxLines {
		slos = slices.SortedStableFunc(slices.Values(slos), func(x, y result.Verdict) int {
			return cmp.Compare(y.Usage(), x.Usage())
		})
	}
	for _, v := range slos[:min(len(slos), maxLines)] {
		word := kit.Caption("missed").In(kit.Missed)
		if v.Met {
			word.Set("met", kit.Met)
		}
		name, value := kit.Caption(v.SLO.String()).Shrinking(), kit.Caption(v.Observed()).In(kit.Plain)
		if lacksService(&v) {
			value.Text = unserved + ", so"
		}
		lines = append(lines, kit.Row(6, kit.Grow(1, name), value, kit.Width(38, word)))
	}
	var notes []string
	if len(slos) > maxLines {
		notes = append(notes, "These are the tightest of "+figure.Plural(len(slos), "SLO")+".")
	}
	if slices.ContainsFunc(slos, func(v result.Verdict) bool { return v.Window != nil }) {
		notes = append(notes, "An SLO that is judged by window shows its worst.")
	}
	if notes != nil {
		lines = append(lines, kit.Note(strings.Join(notes, " ")))
	}
	return lines
}

// MinSize implements fyne.Layout.
func (*trackTip) MinSize([]fyne.CanvasObject) fyne.Size { return fyne.Size{} }

// Layout implements fyne.Layout. The tip goes under its slider, or over its label where there is no room below.
func (tip *trackTip) Layout(_ []fyne.CanvasObject, size fyne.Size) {
	const margin = 6
	if tip.stop.Index == kit.NoStop {
		return
	}
	width := size.Width - 2*margin
	tip.box.Resize(fyne.NewSize(width, 0)) // so that its text wraps before its height is taken
	height := tip.box.MinSize().Height
	driver, slider := fyne.CurrentApp().Driver(), tip.tracks.sliders[tip.stop.Track].control.Slider
	top := driver.AbsolutePositionForObject(slider).Y - driver.AbsolutePositionForObject(tip.layer).Y
	y := top + slider.Size().Height + 2
	if y+height > size.Height {
		y = max(0, top-height-2)
	}
	tip.box.Move(fyne.NewPos(margin, y))
	tip.box.Resize(fyne.NewSize(width, height))
}
