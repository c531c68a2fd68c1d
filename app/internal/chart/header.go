package chart

import (
	"strings"

	"gonum.org/v1/plot/vg"
)

// Button is what the button in the top right corner of a chart on a screen does.
type Button uint8

// The buttons.
const (
	NoButton Button = iota
	Maximise
	Restore
)

const buttonWidth = 20.0

// spelledOut says what the abbreviation in a title stands for, if it has one.
func spelledOut(title string) string {
	for word := range strings.FieldsSeq(title) {
		switch word {
		case "TTFT":
			return "time to first token"
		case "ITL":
			return "gap between tokens"
		case "TPOT":
			return "time per output token"
		case "E2E":
			return "arrival to last token"
		}
	}
	return ""
}

// subtitles lists what may follow the title, from the fullest to the briefest.
func (c *Chart) subtitles() []string {
	switch term := spelledOut(c.Title); {
	case term == "":
		return []string{c.Y.Label}
	case c.Y.Label == "":
		return []string{term, ""}
	default:
		return []string{term + "; " + c.Y.Label, c.Y.Label}
	}
}

// paintHeader draws the title, the subtitle and the legend above the data, and returns where they end. The legend
// shares the title's line when it fits there. A low chart gives up its subtitle before it gives up a line of its plot.
func (c *Chart) paintHeader(p *painter, page box) float64 {
	const mostLines, lowChart, axisAndPlot = 3, 125.0, 100.0
	u := p.u
	left, right, y := page.left+margin*u, page.right-margin*u, page.top-(margin+4)*u
	legend, subtitles := c.measureLegend(p, right-left), c.subtitles()
	if c.Title == "" && c.Y.Label == "" && len(legend.entries) == 0 {
		return page.top - margin*u/2
	}
	x, end := left, right
	if p.button != NoButton {
		end -= buttonWidth * u
		p.paintButton(right-5*u, y)
	}
	if c.Title != "" {
		shown := p.fit(p.title, c.Title, end-x)
		x += p.text(p.title, p.theme.Text, x, y, alignLeft, shown) + 8*u
		title := Spot{Kind: OnTitle, box: box{left, x, y - lineHeight*u/2, y + lineHeight*u/2}}
		title.Hint.Title = subtitles[0]
		if shown != c.Title {
			title.Hint.Title = c.Title
		}
		p.spots = append(p.spots, title)
	}
	isLow := page.height() < lowChart*u
	if isLow && c.Title != "" {
		subtitles = append(subtitles, "")
	}
	for _, subtitle := range subtitles {
		if x+p.measure(p.small, subtitle)+legend.needs <= end {
			p.text(p.small, p.theme.Faint, x, y, alignLeft, subtitle)
			return legend.paint(p, end-legend.width+keyGap*u, end, y, 1) - lineHeight*u/2
		}
	}
	subtitle := subtitles[0]
	if x+p.measure(p.small, subtitle) > end {
		subtitle = c.Y.Label
	}
	if x > left && x+p.measure(p.small, subtitle) > end && !isLow {
		x, y, end = left, y-lineHeight*u, right
	}
	x += p.text(p.small, p.theme.Faint, x, y, alignLeft, p.fit(p.small, subtitle, end-x))
	switch {
	case x+legend.needs <= end:
		left, right = end-legend.width+keyGap*u, end
	case x > left && len(legend.entries) > 0:
		y -= lineHeight * u
	default:
		right = end
	}
	lines := min(max(int((page.height()/u-axisAndPlot)/lineHeight), 1), mostLines)
	return legend.paint(p, left, right, y, lines) - lineHeight*u/2
}

// paintButton draws four corners, which point outward to maximise and inward to restore.
func (p *painter) paintButton(x, y float64) {
	tip, ends, ink, hint := 4.5*p.u, 1.5*p.u, p.theme.tint(Muted, 0.75), "Maximise (or Tab to it, and M)"
	if p.button == Restore {
		tip, ends, ink, hint = 2*p.u, 5.5*p.u, p.theme.Text, "Restore (Escape)"
	}
	for _, to := range [...]XY{{-1, -1}, {-1, 1}, {1, -1}, {1, 1}} {
		p.stroke(ink, 1.3, false, []vg.Point{
			point(x+to.X*tip, y+to.Y*ends), point(x+to.X*tip, y+to.Y*tip), point(x+to.X*ends, y+to.Y*tip),
		})
	}
	reach := buttonWidth * p.u / 2
	around := box{x - reach, x + reach, y - reach, y + reach}
	p.spots = append(p.spots, Spot{Kind: OnButton, Hint: Reading{Title: hint}, box: around})
}
