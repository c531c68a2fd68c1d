package read

import (
	"slices"

	"tailroom/replay/read/internal/scalar"
	"tailroom/replay/read/internal/stream"
	"tailroom/replay/trace"
)

// plainFields returns the field in each column of a table that has only a date
// and the two lengths, as the largest public traces do, or nil.
func (d *decoder) plainFields(header []*column) []field {
	if len(header) != 3 || !d.clock.dated || d.layout.format.screen != nil {
		return nil
	}
	var fields []field
	for _, c := range header {
		if !c.bound || c.holdsMap || c.binding.field > outputTokens || slices.Contains(fields, c.binding.field) {
			return nil
		}
		fields = append(fields, c.binding.field)
	}
	return fields
}

// readPlainRows is a short cut through such a table. It takes the buffered rows
// that are spelled plainly, and stops at any other for the general path to read.
func (d *decoder) readPlainRows(in *stream.Text, fields []field) {
	if !d.clock.epoch || d.dates.example != nil {
		return
	}
	text, used := in.Buffered(), 0
	r := trace.NewRequest(0, 0, 0)
	for {
		n := d.plainRow(text[used:], fields, in.Newline(), &r)
		if n == 0 || d.builder.Add(r, trace.Extra{}) != nil {
			in.Discard(used)
			return
		}
		used += n
		d.file.Requests++
	}
}

// plainRow returns the length of the row with its line end, or 0.
func (d *decoder) plainRow(text []byte, fields []field, newline byte, r *trace.Request) int {
	at := 0
	for i, f := range fields {
		var n int
		switch f {
		case inputTokens:
			r.Input, n = scalar.Digits(text[at:])
		case outputTokens:
			r.Output, n = scalar.Digits(text[at:])
		default:
			r.Arrival, n = d.clock.iso.Parse(text[at:])
		}
		end := d.separator
		if at += n; i == len(fields)-1 {
			if end = newline; end == '\n' && at < len(text) && text[at] == '\r' {
				at++
			}
		}
		if n == 0 || at >= len(text) || text[at] != end || end == ' ' {
			return 0
		}
		at++
	}
	return at
}
