package figure

import (
	"math"
	"testing"
	"time"
)

func TestWriting(t *testing.T) {
	for _, c := range [][2]string{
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
		{Duration(time.Hour), "1h"},
		{Duration(90 * time.Minute), "1h30m"},
		{Duration(time.Hour + 10*time.Second), "1h0m10s"},
		{Compact(-1234.5), "-1,234"},
		{Compact(5.3), "5.3"},
		{Times(1.2345), "1.23×"},
		{Millis(999.5), "1.00 s"},
		{Millis(math.Inf(1)), "never"},
		{Millis(math.NaN()), "–"},
		{CSV(math.Inf(1)) + "," + CSV(math.NaN()) + "," + CSV(0.125), "never,,0.125"},
		{string(AppendJSON(nil, math.Inf(1))), "null"},
		{string(AppendJSON(nil, math.NaN())), "null"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
