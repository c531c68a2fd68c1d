package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
)

func (a *app) printDiagnosis(title string, report *diagnose.Report, apply applier) {
	a.printWrapped("", fmt.Sprintf("%s (%s), held to %s.", title, report.Timing, report.Standard))
	if len(report.Findings) == 0 {
		a.printf("\n%s\n", report.Headline)
	}
	for i := range report.Findings {
		f := &report.Findings[i]
		a.printf("\n%d. %s%s\n", i+1, f.Cause.Title(), when(f.Phase != "", ", in the "+string(f.Phase)+" phase"))
		var symptoms []string
		for _, s := range f.Symptoms[:min(len(f.Symptoms), 3)] {
			symptoms = append(symptoms, s.Sentence())
		}
		a.printStep("Confirm", symptoms...)
		a.printStep("Locate", f.Location())
		a.printStep("Explain", append([]string{f.Summary}, f.Evidence...)...)
		a.printFix(f, apply)
	}
	promises := table.New("CLASS", ">ADMITTED", "FIRST TOKEN THAT CAN BE PROMISED")
	for _, p := range report.Promises {
		promises.Add(diagnose.Group{Class: p.Class}.String(), figure.Count(p.Admitted), p.Summary)
	}
	a.printPart(promises)
	if report.Floor != "" {
		a.printNotes([]string{report.Floor})
	}
	a.printNotes(report.Notes)
}

const stepIndent = 12

// printStep prints paragraphs beside a label.
func (a *app) printStep(label string, paragraphs ...string) {
	for _, paragraph := range paragraphs {
		a.printWrapped(fmt.Sprintf("   %-*s", stepIndent-3, label), paragraph)
		label = ""
	}
}

// printWrapped prints a paragraph after a lead, with further lines indented as far.
func (a *app) printWrapped(lead, paragraph string) {
	const width = 116
	line, empty := lead, true
	for word := range strings.FieldsSeq(text.Line(paragraph)) {
		if !empty && utf8.RuneCountInString(line+word) >= width {
			a.print(line + "\n")
			line, empty = strings.Repeat(" ", len(lead)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	a.print(line + "\n")
}
