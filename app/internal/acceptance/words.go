package acceptance

import (
	"fmt"
	"strings"

	"tailroom/app/internal/table"
)

func (p *Point) verdict() string {
	switch {
	case p.SLOMet == nil:
		return "none"
	case *p.SLOMet:
		return "met"
	}
	return "missed"
}

// Table has a row for each acceptance length.
func (r Range) Table() *table.Table {
	t := table.New("acceptance length", ">TTFT p99", ">TPOT p50", ">TPOT p99", "SLOs")
	for _, p := range r {
		length, verdict := fmt.Sprintf("%.2f", p.Length), p.verdict()
		if p.ThisRun {
			length += " (this run)"
		}
		if len(p.Missed) > 0 {
			verdict = "MISSED " + strings.Join(p.Missed, ", ")
		}
		t.Add(length, p.TTFTP99.String(), p.TPOTP50.String(), p.TPOTP99.String(), verdict)
	}
	return t.Titled("How the answer moves with acceptance")
}

// Line is the gist of the table.
func (r Range) Line() string {
	each := func(write func(*Point) string) string {
		words := make([]string, len(r))
		for i := range r {
			words[i] = write(&r[i])
		}
		return strings.Join(words, " / ")
	}
	line := fmt.Sprintf("At acceptance length %s: TTFT p99 %s; TPOT p50 %s",
		each(func(p *Point) string { return fmt.Sprintf("%.2f", p.Length) }),
		each(func(p *Point) string { return p.TTFTP99.String() }),
		each(func(p *Point) string { return p.TPOTP50.String() }))
	if r[0].SLOMet != nil {
		line += "; SLOs " + each((*Point).verdict)
	}
	return line + "."
}
