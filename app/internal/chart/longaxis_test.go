package chart

import (
	"strings"
	"testing"
)

func TestAnAxisOfLongLatenciesHasRoundMinutesAndHours(t *testing.T) {
	for _, c := range []struct {
		axis      Axis
		low, high float64
		want      string
	}{
		{Axis{Unit: Millis}, 0, 600e3, "0, 2 min, 4 min, 6 min, 8 min, 10 min"},
		{Axis{Unit: Millis}, 0, 140e3, "0, 30 s, 60 s, 90 s, 2 min"},
		{Axis{Unit: Millis, Log: true}, 1e3, 2e7, "1 s, 10 s, 2 min, 15 min, 3 h"},
	} {
		var labels []string
		for _, tick := range (ticker{axis: &c.axis, room: 5}).Ticks(c.low, c.high) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, ", "); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
