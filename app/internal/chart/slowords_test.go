package chart

import (
	"strings"
	"testing"
)

func TestAChartInWordsGivesItsSLOsLimits(t *testing.T) {
	c := &Chart{X: Axis{Unit: Millis}, Y: Axis{Unit: Millis}, Layers: []Layer{
		sloMarks{{at: XY{2, 2000}, color: Missed, label: "long p99 missed"}},
		Rule{Name: "SLO", At: 30, Vertical: true},
	}}
	if words := c.InWords(); !strings.HasSuffix(words, "SLO (2.00 s, long p99 missed), SLO (30.0 ms).") {
		t.Error(words)
	}
}
