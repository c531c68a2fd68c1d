package chart

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

const sloKey = "SLO"

// sloMark is the limit of one SLO on a tail chart.
type sloMark struct {
	class string
	at    XY
	color Color // Met, Missed, or Ink where there is no one verdict
	label string
	about Reading
}

// sloMarks draws each limit as a dotted line that ends at its percentile, in a tick or a cross with the verdict in
// words. A curve meets an SLO by passing under its mark.
type sloMarks []sloMark

// markSLOs adds the first run's SLOs on a metric, of the classes that the chart shows. A mark has a verdict only if
// all the runs agree on it.
func (c *Chart) markSLOs(metric scenario.Metric, shows func(class string) bool, runs ...Named) {
	if c.Empty != "" || len(runs) == 0 {
		return
	}
	var marks sloMarks
	for _, v := range runs[0].Run.Summary.SLOs {
		if v.SLO.Metric == metric && shows(v.SLO.Class) {
			mark := markOf(v.SLO, runs)
			mark.at = XY{min(NinesOf(v.SLO.Percentile), c.X.Max-0.1), millis(v.SLO.Limit)}
			marks = append(marks, mark)
		}
	}
	if len(marks) > 0 {
		c.Layers = append(c.Layers, marks)
	}
}

func markOf(slo scenario.SLO, runs []Named) sloMark {
	mark, verdict := sloMark{class: slo.Class, about: Reading{Title: "SLO " + slo.String()}}, ""
	for i, r := range runs {
		color, words, observed := verdictOn(slo, r.Run)
		mark.about.Rows = append(mark.about.Rows, Row{color, strings.TrimSpace(r.Name + " " + words), observed})
		switch {
		case i == 0:
			mark.color, verdict = color, words
		case color != mark.color:
			mark.color, verdict = Ink, "limit"
		case words != verdict && color == Missed:
			verdict = "missed"
		}
	}
	percentile := "p" + figure.Trimmed(slo.Percentile, 8)
	if slo.Percentile >= 100 {
		percentile = "max"
	}
	mark.label = cmp.Or(slo.Class, "all") + " " + percentile + " " + verdict
	return mark
}

func verdictOn(slo scenario.SLO, run *result.Run) (color Color, words, observed string) {
	verdicts := run.Summary.SLOs
	i := slices.IndexFunc(verdicts, func(v result.Verdict) bool { return v.SLO == slo })
	switch {
	case i < 0 || (verdicts[i].Met && verdicts[i].Value == nil):
		return Ink, "not judged", figure.Absent
	case verdicts[i].Met:
		return Met, "met", verdicts[i].Observed()
	case verdicts[i].Window != nil: // the whole run's curve may well pass under the mark
		return Missed, "missed in a window", verdicts[i].Observed()
	}
	return Missed, "missed", verdicts[i].Observed()
}

func (s sloMarks) extend(x, y *extent) {
	for _, m := range s {
		x.add(m.at.X)
		y.add(m.at.Y)
	}
}

func (sloMarks) keys(Color) []key { return keyIf(sloKey, ruleSwatch(Ink)) }

func (s sloMarks) without(h Hidden) Layer {
	if h[sloKey] {
		return sloMarks{}
	}
	return s
}

const markRadius = 5.5

func (s sloMarks) draw(f *frame, _ Color) {
	r := markRadius * f.u
	var taken []box
	for _, m := range s {
		x, y := f.x.place(m.at.X), f.y.place(m.at.Y)
		f.dotted(f.theme.Of(m.color), point(f.area.left, y), point(x, y))
		taken = append(taken, box{x - r, x + r, y - r, y + r})
	}
	for _, m := range s {
		x, y := f.x.place(m.at.X), f.y.place(m.at.Y)
		m.paintSign(f, x, y)
		taken = m.paintLabel(f, x, y, taken)
	}
}

func (m sloMark) paintSign(f *frame, x, y float64) {
	switch ink, u := f.theme.Of(m.color), f.u; m.color {
	case Met:
		f.mark(Dot, ink, x, y, markRadius)
		tick := []vg.Point{point(x-2.8*u, y), point(x-0.8*u, y-2.2*u), point(x+2.8*u, y+2.2*u)}
		f.stroke(f.theme.Background, 1.4, false, tick)
	case Missed:
		f.mark(Dot, ink, x, y, markRadius)
		f.mark(Cross, f.theme.Background, x, y, 2.4)
	default:
		f.mark(Triangle, ink, x, y, 4.5)
	}
}

// paintLabel writes the verdict beside its mark, in the first place that is free. In a crowd it is left to the hover.
func (m sloMark) paintLabel(f *frame, x, y float64, taken []box) []box {
	text := f.fit(f.small, m.label, f.area.width()/2)
	width, gap, half := f.measure(f.small, text), (markRadius+3)*f.u, 6.5*f.u
	right, left := x+gap, x-gap-width
	// A curve rises, and passes under a mark that it meets and over one that it misses. That leaves one corner empty.
	above, below := y+1.3*half, y-1.3*half
	places := [...]XY{{left, above}, {right, above}, {right, y}, {right, below}, {left, below}}
	if m.color == Missed {
		places = [...]XY{{right, below}, {right, y}, {right, above}, {left, below}, {left, above}}
	}
	for _, at := range places {
		b := box{at.X - f.u, at.X + width + f.u, at.Y - half, at.Y + half}
		fits := b.left >= f.area.left && b.right <= f.area.right && b.bottom >= f.area.bottom && b.top <= f.y.to+half
		if fits && !slices.ContainsFunc(taken, b.overlaps) {
			backing := f.theme.Background
			backing.A = 0xc8
			f.fill(backing, b)
			f.text(f.small, f.theme.Of(m.color), at.X, at.Y, alignLeft, text)
			return append(taken, b)
		}
	}
	return taken
}

func (s sloMarks) probe(f *frame, x, y float64, _ Color) (probed, bool) {
	for i, m := range s {
		if distance := math.Hypot(f.x.place(m.at.X)-x, f.y.place(m.at.Y)-y); distance < 8*f.u {
			return probed{Reading: m.about, index: i, distance: distance, alone: true}, true
		}
	}
	return probed{}, false
}
