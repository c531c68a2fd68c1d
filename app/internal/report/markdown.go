package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/lazy"
)

// markdownText escapes whatever could become markup, a link or a mention, and keeps text on one line.
func markdownText(s string) string {
	runes := []rune(text.Line(s))
	at := func(i int) rune {
		if i < 0 || i >= len(runes) {
			return ' '
		}
		return runes[i]
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for i, r := range runes {
		switch {
		case r == '<' || r == '>' || r == '&' || r == '|':
			out.WriteString(entity(r))
		case r == '@':
			out.WriteString("@&#8203;")
		case strings.ContainsRune("\\`*[]~#$", r),
			r == '_' && (!inWord(at(i-1)) || !inWord(at(i+1))),
			r == '(' && at(i-1) == ']',
			r == ':' && at(i+1) == '/',
			r == '.' && unicode.ToLower(at(i-1)) == 'w' && unicode.ToLower(at(i-2)) == 'w':
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func entity(r rune) string {
	switch r {
	case '<':
		return "&lt;"
	case '>':
		return "&gt;"
	case '&':
		return "&amp;"
	}
	return fmt.Sprintf("&#%d;", r)
}

// markdown gathers a document's text, and the pictures that follow it.
type markdown struct {
	strings.Builder
	pictures []string // as data URLs
}

func (m *markdown) paragraph(prefix, s string) {
	if s != "" {
		m.WriteString(prefix + markdownLine(s) + "\n\n")
	}
}

var blockStart = lazy.Regexp(`^(\d*)([-+=.)])`)

// markdownLine is markdownText for the start of a line, where spaces, a dash or a number could open a block.
func markdownLine(s string) string {
	return blockStart().ReplaceAllString(markdownText(strings.TrimSpace(text.Line(s))), `$1\$2`)
}

func (m *markdown) table(t *table.Table) {
	m.paragraph("#### ", t.Title)
	line := func(cell func(column int) string) {
		for i := range t.Width() {
			m.WriteString("| " + cell(i) + " ")
		}
		m.WriteString("|\n")
	}
	headings := table.Row{Cells: t.Headings()}
	line(func(i int) string { return markdownText(headings.Cell(i)) })
	line(func(i int) string {
		if t.IsNumeric(i) {
			return "--:"
		}
		return "---"
	})
	for _, row := range t.Rows {
		line(func(i int) string {
			if change := row.Change(i).Text; change != "" {
				return markdownText(row.Cell(i) + " (" + change + ")")
			}
			return markdownText(row.Cell(i))
		})
	}
	m.WriteString("\n")
	m.paragraph("", t.Note)
}

// picture refers to a chart that is kept at the end of the file. A viewer that will not show it shows its words.
func (m *markdown) picture(c *chart.Chart, style chart.Style) error {
	var png bytes.Buffer
	style.Density = 1
	if err := c.Write(&png, chart.PNG, style); err != nil {
		return err
	}
	m.pictures = append(m.pictures, "data:image/png;base64,"+base64.StdEncoding.EncodeToString(png.Bytes()))
	fmt.Fprintf(m, "![%s][chart%d]\n\n", markdownText(c.Title+". "+c.InWords()), len(m.pictures))
	return nil
}

// code writes a block whose fence is longer than any inside it.
func (m *markdown) code(s string) {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	m.WriteString(fence + "sh\n" + text.Block(s) + "\n" + fence + "\n\n")
}

func (m *markdown) block(b Block) {
	switch {
	case b.Table != nil:
		m.table(b.Table)
	case b.Command != "":
		m.paragraph("#### ", b.Label)
		m.code(b.Command)
	case b.Label != "" && b.Text != "":
		m.WriteString("**" + markdownText(b.Label) + ".** " + markdownText(b.Text) + "\n\n")
	case b.Text != "":
		m.paragraph("", b.Text)
	default:
		m.paragraph("#### ", b.Label)
		for _, item := range b.List {
			m.WriteString("- " + markdownLine(item) + "\n")
		}
		for _, d := range b.Terms {
			m.WriteString("- **" + d.Term + ".** " + markdownText(d.Meaning) + "\n")
		}
		m.WriteString("\n")
	}
}

// WriteMarkdown writes one file, with its charts inside it.
func (d *Document) WriteMarkdown(w io.Writer) error {
	var m markdown
	m.WriteString("**" + markdownText(d.Conclusion) + "**\n\n")
	if d.Basis != "" {
		m.paragraph("", fmt.Sprintf("Tailroom %s: %s. %s", d.Kind, d.Subject, d.Basis))
	}
	for _, warning := range d.Warnings {
		m.paragraph("> Warning: ", warning)
	}
	for _, s := range d.Sections {
		blocks := slices.DeleteFunc(slices.Clone(s.Blocks), func(b Block) bool { return d.tablesOnly && b.Chart != nil })
		if len(blocks) > 0 {
			m.paragraph("### ", s.Title)
		}
		for _, b := range blocks {
			if b.Chart == nil {
				m.block(b)
			} else if err := m.picture(b.Chart, d.chartStyle(b)); err != nil {
				return err
			}
		}
	}
	for i, picture := range m.pictures {
		fmt.Fprintf(&m, "[chart%d]: %s\n", i+1, picture)
	}
	_, err := io.WriteString(w, m.String())
	return err
}
