package result

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// stepLogVersion is the first byte of a written StepLog. Each page follows as
// signed varints (the values of page.numbers, then the length of its data) and its data.
// Format 1 lacks the drafts among those numbers.
const stepLogVersion = 2

var errDamagedSteps = errors.New("the step log is damaged")

// numbers lists the fields of a page's header in their stored order.
func (p *page) numbers(version byte) (wide []*int64, narrow [10]*int32) {
	b := &p.summary
	asNumber := func(d *time.Duration) *int64 { return (*int64)(d) }
	wide = []*int64{
		asNumber(&p.start), asNumber(&p.end), &b.Steps, asNumber(&b.Busy), &b.PrefillTokens, &b.DecodeTokens,
		&b.Preemptions, asNumber(&b.Longest), &b.Drafts, &b.AcceptedDrafts,
	}
	if version == 1 {
		wide = wide[:len(wide)-2]
	}
	return wide, [...]*int32{
		&b.MinTokens, &b.MaxTokens, &b.MinPrefill, &b.MaxPrefill, &b.MinDecodes, &b.MaxDecodes,
		&b.MinFree, &b.MaxFree, &b.MaxRunning, &b.MaxWaiting,
	}
}

// Encode writes the log, uncompressed, for UnmarshalBinary to read.
func (l *StepLog) Encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	header := []byte{stepLogVersion}
	for i := range l.pages {
		p := &l.pages[i]
		wide, narrow := p.numbers(stepLogVersion)
		for _, v := range wide {
			header = binary.AppendVarint(header, *v)
		}
		for _, v := range narrow {
			header = binary.AppendVarint(header, int64(*v))
		}
		if _, err := out.Write(binary.AppendVarint(header, int64(len(p.data)))); err != nil {
			return err
		}
		if _, err := out.Write(p.data); err != nil {
			return err
		}
		header = header[:0]
	}
	_, err := out.Write(header)
	return errors.Join(err, out.Flush())
}

// UnmarshalBinary reads what Encode wrote, and keeps data. It checks the pages'
// headers only, which makes it fast; reading damaged steps gives wrong values but is safe.
func (l *StepLog) UnmarshalBinary(data []byte) error {
	r := varints{data: data}
	version := r.byte()
	if version < 1 || version > stepLogVersion {
		return errors.New("the step log is damaged, or in a newer format")
	}
	var pages []page
	for len(r.data) > 0 {
		var p page
		wide, narrow := p.numbers(version)
		for _, v := range wide {
			*v = r.signed()
		}
		for _, v := range narrow {
			*v = int32(r.signed())
		}
		size := r.signed()
		if r.damaged || size < 1 || size > int64(len(r.data)) || p.start < 0 || p.end < p.start || p.summary.Steps < 1 || p.summary.Steps > pageSteps {
			return errDamagedSteps
		}
		if n := len(pages); n > 0 && (pages[n-1].summary.Steps != pageSteps || pages[n-1].end > p.start) {
			return errDamagedSteps
		}
		p.data, r.data = r.data[:size:size], r.data[size:]
		pages = append(pages, p)
	}
	*l = StepLog{pages: pages}
	if len(pages) > 0 {
		for last := (varints{data: pages[len(pages)-1].data}); len(last.data) > 0; {
			l.coder.next(&last)
		}
	}
	return nil
}
