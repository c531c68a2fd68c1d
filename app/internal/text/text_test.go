package text

import (
	"math"
	"testing"
	"time"
)

func TestWriting(t *testing.T) {
	for _, c := range [][2]string{
		{Line("a\x1b[31m\nb\u202e\u009b\xff é"), `a\x1b[31m\nb\u202e\u009b` + "\ufffd é"},
		{Block("a\r\n\tb\rc\a"), "a\n\tb\\rc\\a"},
		{Shorten("ééééé", 3), "éé…"},
		{Shorten("abc", 3), "abc"},
		{Count(-123456), "-123,456"},
		{Count(1234567), "1,234,567"},
		{Plural(1, "run"), "1 run"},
		{Plural(1200, "run"), "1,200 runs"},
		{Number(1166.9), "1,167"},
		{Number(5.3), "5.30"},
		{Number(0.0123), "0.012"},
		{Number(math.NaN()), "–"},
		{Percent(0.00001), "<0.1%"},
		{Percent(0.99999), ">99.9%"},
		{Percent(1), "100%"},
		{Percent(0.125), "12.5%"},
		{Bytes(131072), "128 KiB"},
		{Span(3501 * time.Second), "58 min 21 s"},
		{Span(10 * time.Minute), "10 min"},
		{Span(7 * 24 * time.Hour), "7 d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
