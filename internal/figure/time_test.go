package figure

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func TestADurationAndALatencyAreWrittenAlikeAndReadBack(t *testing.T) {
	for _, c := range []struct {
		d     time.Duration
		text  string
		reads time.Duration
	}{
		{5300 * time.Microsecond, "5.3 ms", 5300 * time.Microsecond},
		{21540 * ms, "21.5 s", 21500 * ms},
		{time.Minute, "1 min", time.Minute},
		{97 * time.Second, "97.0 s", 97 * time.Second},
		{99960 * ms, "1 min 40 s", 100 * time.Second},
		{2003 * time.Second, "33 min 23 s", 2003 * time.Second},
		{time.Hour - 100*ms, "1 h", time.Hour},
		{10468 * time.Second, "2 h 54 min", 174 * time.Minute},
		{32460 * time.Second, "9 h 1 min", 32460 * time.Second},
		{51 * time.Hour, "2 d 3 h", 51 * time.Hour},
	} {
		if span, latency := Span(c.d), Millis(c.d.Seconds()*1000); span != c.text || latency != c.text {
			t.Errorf("%v is %q, and %q as a latency, want %q", c.d, span, latency, c.text)
		}
		if got, err := ParseTime(c.text); got != c.reads || err != nil {
			t.Errorf("%q reads as %v, %v", c.text, got, err)
		}
	}
}

func TestMomentsAreWrittenAsAClockAndReadBack(t *testing.T) {
	for _, c := range [][2]string{
		{Moment(1883955 * ms), "31:23"},
		{Moment(26*time.Hour + 5*time.Second), "26:00:05"},
		{Instant(1883055 * ms), "31:23.055"},
		{Between(1207200*ms, 1289100*ms), "20:07 to 21:30"},
		{Between(time.Second, 2*time.Second), "0:01 to 0:02"},
		{Between(1200*ms, 1700*ms), "0:01.200 to 0:01.700"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	for _, at := range []time.Duration{0, 1883055 * ms, 26*time.Hour + 5*ms} {
		for _, text := range []string{Instant(at), Duration(at)} {
			if got, err := ParseTime(text); got != at || err != nil {
				t.Errorf("%q reads as %v, %v", text, got, err)
			}
		}
	}
}

func TestMinsAreNotMilliseconds(t *testing.T) {
	for text, want := range map[string]time.Duration{"2 mins": 2 * time.Minute, "1h 30mins": 90 * time.Minute} {
		if got, err := ParseTime(text); got != want || err != nil {
			t.Errorf("%q reads as %v, %v", text, got, err)
		}
	}
}

func TestWhatIsNoTimeIsRefused(t *testing.T) {
	for _, text := range []string{"", "500", "1,5 s", ":", "1:", "1:2:3:4", "1m:30", "soon", "d", "999999d"} {
		if got, err := ParseTime(text); err == nil {
			t.Errorf("%q reads as %v", text, got)
		}
	}
}
