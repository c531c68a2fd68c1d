package report

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/internal/lazy"
)

// jsonVersion changes only when a key changes its meaning or goes.
const jsonVersion = 1

func writeIndented(w io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, text.EscapeJSON(string(data))+"\n")
	}
	return err
}

type jsonBlock struct {
	Label   string       `json:"label,omitempty"`
	Text    string       `json:"text,omitempty"`
	List    []string     `json:"list,omitempty"`
	Terms   []Definition `json:"definitions,omitempty"`
	Table   *jsonTable   `json:"table,omitempty"`
	Chart   *jsonChart   `json:"chart,omitempty"`
	Command string       `json:"command,omitempty"`
}

type jsonTable struct {
	Title   string     `json:"title,omitempty"`
	Columns []string   `json:"columns,omitempty"`
	Rows    [][]string `json:"rows"`
	Note    string     `json:"note,omitempty"`
}

type jsonChart struct {
	Title string `json:"title"`
	Shows string `json:"shows"`
}

func (b Block) forJSON() jsonBlock {
	out := jsonBlock{Label: b.Label, Text: b.Text, List: b.List, Terms: b.Terms, Command: b.Command}
	if t := b.Table; t != nil {
		out.Table = &jsonTable{Title: t.Title, Columns: t.Headings(), Note: t.Note}
		for _, row := range t.Rows {
			out.Table.Rows = append(out.Table.Rows, row.Cells)
		}
	}
	if b.Chart != nil {
		out.Chart = &jsonChart{b.Chart.Title, b.Chart.InWords()}
	}
	return out
}

// WriteJSON writes the document as it reads, and then its Data.
func (d *Document) WriteJSON(w io.Writer) error {
	if d.json != nil {
		return d.json(w)
	}
	type section struct {
		Title  string      `json:"title"`
		Blocks []jsonBlock `json:"blocks"`
	}
	var sections []section
	var command string
	for _, s := range d.Sections {
		var blocks []jsonBlock
		for _, b := range s.Blocks {
			blocks = append(blocks, b.forJSON())
			command = cmp.Or(b.Command, command)
		}
		sections = append(sections, section{s.Title, blocks})
	}
	return writeIndented(w, struct {
		Version    int       `json:"version"`
		Kind       string    `json:"kind"`
		Subject    string    `json:"subject"`
		Conclusion string    `json:"conclusion"`
		Basis      string    `json:"basis"`
		Warnings   []string  `json:"warnings"`
		Sections   []section `json:"sections"`
		Command    string    `json:"command"`
		Data       any       `json:"data"`
	}{jsonVersion, d.Kind, d.Subject, d.Conclusion, d.Basis, append([]string{}, d.Warnings...), sections, command, d.Data})
}

// csvLines gathers the lines of a document's CSV.
type csvLines struct {
	section string
	lines   [][]string
}

func (c *csvLines) add(table, row, column, words, value, unit string) {
	c.lines = append(c.lines, []string{
		text.CSV(c.section), text.CSV(table), text.CSV(row), text.CSV(column), text.CSVBlock(words), value, unit,
	})
}

func (c *csvLines) addText(row, words string) {
	if words != "" {
		c.add("", row, "", words, "", "")
	}
}

// addTable names a row by the words before its first figure, or by its number if there are none.
func (c *csvLines) addTable(t *table.Table) {
	first := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Numeric })
	if first < 0 {
		first = 1
	}
	headings := table.Row{Cells: t.Headings()}
	for n, row := range t.Rows {
		name := cmp.Or(strings.Join(row.Cells[:min(first, len(row.Cells))], ", "), strconv.Itoa(n+1))
		for i := first; i < len(row.Cells); i++ {
			column := headings.Cell(i)
			if column == "" && i > first {
				column = headings.Cell(i-1) + ", verdict"
			}
			var value, unit string
			if t.IsNumeric(i) {
				value, unit = figureIn(row.Cells[i])
			}
			if row.Cells[i] != "" {
				c.add(t.Title, name, column, text.Line(row.Cells[i]), value, unit)
			}
		}
	}
	if t.Note != "" {
		c.add(t.Title, "Note", "", t.Note, "", "")
	}
}

var (
	figurePattern = lazy.Regexp(`^(\$?)\+?(-?\d[\d,]*(?:\.\d+)?) ?(µs|ms|s|min|h|%|×|)\*?$`)
	spanPattern   = lazy.Regexp(`^(\d+ (?:min \d+ s|h \d+ min|d \d+ h|d))\*?$`)
)

// figureIn returns the number in a cell that holds nothing else, with any time in milliseconds.
func figureIn(cell string) (value, unit string) {
	if parts := spanPattern().FindStringSubmatch(cell); parts != nil {
		value = parts[1]
	} else if parts := figurePattern().FindStringSubmatch(cell); parts != nil {
		value, unit = strings.ReplaceAll(parts[2], ",", ""), parts[1]+parts[3]
	}
	duration, err := figure.ParseTime(value + unit)
	if err != nil || value+unit == "0" {
		return value, unit
	}
	return csvNumber(new(float64(duration) / float64(time.Millisecond))), "ms"
}

// WriteCSV writes a line for each sentence and each cell, in the order of the page.
func (d *Document) WriteCSV(w io.Writer) error {
	if d.csv != nil {
		return d.csv(w)
	}
	c := csvLines{"Summary", [][]string{{"section", "table", "row", "column", "text", "value", "unit"}}}
	c.addText("Conclusion", text.Line(d.Conclusion))
	c.addText("Subject", text.Line(d.Subject))
	c.addText("Basis", text.Line(d.Basis))
	for _, warning := range d.Warnings {
		c.addText("Warning", text.Line(warning))
	}
	for _, s := range d.Sections {
		c.section = s.Title
		for _, b := range s.Blocks {
			c.addText(b.Label, text.Line(b.Text))
			c.addText("Command", b.Command)
			for _, item := range b.List {
				c.addText(b.Label, text.Line(item))
			}
			for _, term := range b.Terms {
				c.addText(term.Term, term.Meaning)
			}
			if b.Chart != nil {
				c.add(b.Chart.Title, "Chart", "", b.Chart.InWords(), "", "")
			}
			if b.Table != nil {
				c.addTable(b.Table)
			}
		}
	}
	return csv.NewWriter(w).WriteAll(c.lines)
}
