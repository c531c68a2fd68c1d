package read

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"tailroom/internal/lazy"
)

// clientLine matches what psql, mysql, DuckDB, sqlcmd, Spark and their like print under a table.
var clientLine = lazy.Regexp(`^[\s|│(]*[\d,]+ rows?` +
	`(\)|(\s+\(\d+ shown\))?\s+\d+ columns| (in set|affected|selected|returned|fetched).*)?[\s|│]*$` +
	`|^\(\d+ [^\d|]+\)\s*$` + // psql in another language
	`|^(Time|Elapsed|Completion time|Run Time): |^\w+(=[#>]|>)\s*$`)

// partialTable matches their ways of saying that they left rows out.
var partialTable = lazy.Regexp(`^only showing top \d+ row|^\s*Showed (first )?\d+|^[\s|│]*(·[\s|│]*)+$`)

// typeName matches the type of a column of counts, which DuckDB, ClickHouse and Polars print under its name.
var typeName = lazy.Regexp(`(?i)^(u?int\d*|bigint|integer|double|float\d*|[iuf](32|64))$`)

// isClientLine spots what a database client prints among the rows.
func (d *decoder) isClientLine(line []byte) bool {
	if d.separator != '|' && d.separator != ' ' && bytes.IndexByte(line, d.separator) >= 0 {
		return false
	}
	if partialTable().Match(line) {
		d.warn("%s: the program that printed the table left rows out; export all of them as CSV", d.base)
		return true
	}
	return clientLine().Match(line)
}

// withoutBoxes turns the lines that a client draws around its cells into bars and spaces.
// ClickHouse writes the header within the top line, so every corner and junction counts as a bar.
func withoutBoxes(line []byte) []byte {
	if !bytes.Contains(line, []byte("\xe2\x94")) && !bytes.Contains(line, []byte("\xe2\x95")) {
		return line
	}
	return bytes.Map(func(r rune) rune {
		switch {
		case r == '─' || r == '━' || r == '═' || r == '╌':
			return ' '
		case r >= '─' && r <= '╿':
			return '|'
		}
		return r
	}, line)
}

var (
	rule   = lazy.Regexp(`^ *-+( +-+)+\s*$`)
	dashes = lazy.Regexp(`-+`)
)

// ruledColumns returns where each column starts, if a line is the rule under the header of a table of fixed widths.
func ruledColumns(line []byte) (starts []int) {
	if rule().Match(line) {
		for _, span := range dashes().FindAllIndex(line, -1) {
			starts = append(starts, span[0])
		}
	}
	return starts
}

// fixedCells cuts a line at s.starts. It fails if a cut would fall inside a word, as where a value outgrew its column.
func (s *splitter) fixedCells(line []byte) ([][]byte, bool) {
	s.out = s.out[:0]
	from, at, position := 0, 0, 0
	for _, start := range s.starts[1:] {
		for ; position < start && at < len(line); position++ {
			_, size := utf8.DecodeRune(line[at:])
			at += size
		}
		if at < len(line) && line[at-1] != ' ' {
			return nil, false
		}
		s.out, from = append(s.out, trim(line[from:at])), at
	}
	s.out = append(s.out, trim(line[from:]))
	return s.out, true
}

// restOfDate matches a word that carries on the date before it: a time of day, AM or PM, or an offset.
var restOfDate = lazy.Regexp(`^(\d\d?:\d\d|[AP]M$|[+-]\d{4}\]?$|UTC$)`)

// joinDates mends a row of a table with spaces between its columns, and within its dates.
func joinDates(cells [][]byte, width int) [][]byte {
	for i := 1; i < len(cells) && len(cells) > width; i++ {
		if restOfDate().Match(cells[i]) && bytes.ContainsAny(cells[i-1], "-/.:") {
			cells[i-1] = slices.Concat(cells[i-1], []byte{' '}, cells[i])
			cells = slices.Delete(cells, i, i+1)
			i--
		}
	}
	return cells
}
